-- Returns a tenant as {ListEntry, name, createdAt, subscription count, pendingCount, deadCount, bytes, trimmedUntil,
--   its settings' updatedAt or 0, their JSON or '', their hasStaleWakeups (0 or 1)}.
local keys = require('keys')
local tenantSettings = require('tenant_settings')
local tenants = require('tenants')

return function(tenant)
  local settings = tenantSettings.find(tenant)
  return {
    tenants.getListEntry(tenant), tenant.name, tenant.createdAt, redis.call('HLEN', keys.subscriptionIndexPrefix .. tenant.uid),
    tenant.pendingCount, tenant.deadCount, tenant.bytes, tenant.trimmedUntil,
    settings and settings.updatedAt or 0, settings and redis.call('HGET', keys.tenantDocuments, tenant.uid) or '',
    settings and settings.hasStaleWakeups or 0,
  }
end
