-- Reads what Go needs to route a tenant's events, and creates the tenant if it does not exist.
--
-- ARGV: token, tenant name, may create it (0 or 1)
-- Returns: {tenant uid, tenant version, {the uid and version of each subscription, concatenated}}
local keys = require('keys')
local reject = require('reject')
local tenants = require('tenants')

if ARGV[3] == '0' and not tenants.findByName(ARGV[2]) then
  return reject('memory_exhausted')
end
local tenant = tenants.getOrCreate(ARGV[2], ARGV[1])
tenants.flush()
return {tenant.uid, tenant.version, redis.call('HVALS', keys.subscriptionIndexPrefix .. tenant.uid)}
