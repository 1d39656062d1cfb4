-- Reads what Go needs to route a tenant's events. Unlike open_tenant, it never creates the tenant.
--
-- ARGV: tenant name
-- Returns: {tenant uid, tenant version, {the uid and version of each subscription, concatenated}},
--   or {} if there is no such tenant
local keys = require('keys')
local tenants = require('tenants')

local tenant = tenants.findByName(ARGV[1])
if not tenant then
  return {}
end
return {tenant.uid, tenant.version, redis.call('HVALS', keys.subscriptionIndexPrefix .. tenant.uid)}
