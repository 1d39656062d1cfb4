-- Marks a tenant as deleted and removes it from the indexes. The sweeper removes its data later.
--
-- ARGV: token, tenant name, tenant hash
-- Returns: {}
local commit = require('commit')
local keys = require('keys')
local reject = require('reject')
local runOnce = require('run_once')
local tenantSettings = require('tenant_settings')
local tenants = require('tenants')
local tombstones = require('tombstones')

local readCreatedAt = ListEntry.reader('createdAt')

return runOnce(function()
  local tenant = tenants.findByName(ARGV[2])
  if not tenant then
    return reject('tenant_not_found')
  end
  local newestSubscription = redis.call('ZRANGE', keys.subscriptionListPrefix .. tenant.uid, -1, -1)[1] or ListEntry.EMPTY
  tombstones.add('tenant', tenant.name, '', ARGV[3],
    math.max(tenant.lastAcceptedAt, readCreatedAt(newestSubscription), tenantSettings.getUpdatedAt(tenant)))
  tenantSettings.remove(tenant)
  tenant.deleted = 1
  redis.call('HDEL', keys.tenantUids, tenant.name)
  redis.call('ZREM', keys.tenantList, tenants.getListEntry(tenant))
  redis.call('SADD', keys.deletedTenants, tenant.uid)
  commit.flushAll()
  return {}
end)
