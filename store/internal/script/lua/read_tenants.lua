-- Reads one tenant by name, or several by their list entries.
--
-- ARGV: tenant name; or '', ListEntry...
-- Returns: those that exist, in any order (see describe_tenant.lua)
local describeTenant = require('describe_tenant')
local keys = require('keys')
local tenants = require('tenants')

local readListedUid = ListEntry.reader('uid')

local uids = {ARGV[1] ~= '' and redis.call('HGET', keys.tenantUids, ARGV[1]) or nil}
for i = 2, #ARGV do
  uids[i - 1] = readListedUid(ARGV[i])
end
tenants.load(uids)

local rows = {}
for _, tenant in pairs(tenants.loaded) do
  if tenant and tenant.deleted == 0 then
    rows[#rows + 1] = describeTenant(tenant)
  end
end
return rows
