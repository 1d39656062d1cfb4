-- Reads and writes TenantSettingsRecords. Publishing and delivering never read them; see tenant_limits.lua.
local keys = require('keys')

local tenantSettings = {}

-- Returns nil if the tenant's settings were never saved.
function tenantSettings.find(tenant)
  local packed = redis.call('HGET', keys.tenantSettings, tenant.uid)
  return packed and TenantSettingsRecord.decode(packed) or nil
end

-- Returns 0 if the tenant's settings were never saved.
function tenantSettings.getUpdatedAt(tenant)
  local settings = tenantSettings.find(tenant)
  return settings and settings.updatedAt or 0
end

function tenantSettings.save(tenant, settings)
  redis.call('HSET', keys.tenantSettings, tenant.uid, TenantSettingsRecord.encode(settings))
end

function tenantSettings.remove(tenant)
  redis.call('HDEL', keys.tenantSettings, tenant.uid)
  redis.call('HDEL', keys.tenantDocuments, tenant.uid)
end

return tenantSettings
