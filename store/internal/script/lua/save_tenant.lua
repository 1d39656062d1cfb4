-- Replaces a tenant's settings if it is as the caller read it, and creates the tenant if it does not exist.
--
-- ARGV: token, tenant name, JSON of the settings, SaveTenantOptions
-- Returns: the tenant (see describe_tenant.lua)
local describeTenant = require('describe_tenant')
local keys = require('keys')
local now = require('clock')
local reject = require('reject')
local runOnce = require('run_once')
local tenantLimits = require('tenant_limits')
local tenantSettings = require('tenant_settings')
local tenants = require('tenants')
local tombstones = require('tombstones')

local token, name, document = unpack(ARGV)
local options = SaveTenantOptions.decode(ARGV[4])

return runOnce(function()
  local tenant, deletedAt = tenants.findByName(name), tombstones.getDeletedAt('tenant', name, '')
  local settings = tenant and tenantSettings.find(tenant) or TenantSettingsRecord.decode(TenantSettingsRecord.EMPTY)
  local listEntry = tenant and tenants.getListEntry(tenant) or ''
  if listEntry ~= options.expectedEntry or settings.updatedAt ~= options.expectedUpdatedAt then
    return reject('tenant_changed_meanwhile')
  elseif options.exportedUpdatedAt > 0 and options.exportedUpdatedAt <= deletedAt then
    return reject(string.format('covered_by_tombstone %d', deletedAt))
  end
  tenant = tenant or tenants.getOrCreate(name, token)
  if redis.call('HGET', keys.tenantDocuments, tenant.uid) ~= document then
    settings.updatedAt = math.max(now, settings.updatedAt + 1, deletedAt + 1) -- it is also their version
    settings.maxSubscriptions, settings.searchText = options.maxSubscriptions, options.searchText
    settings.hasStaleWakeups = tenantLimits.configure(tenant, options) and 1 or settings.hasStaleWakeups
    tenantSettings.save(tenant, settings)
    redis.call('HSET', keys.tenantDocuments, tenant.uid, document)
    tenants.flush()
  end
  return describeTenant(tenant)
end)
