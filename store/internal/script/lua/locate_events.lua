-- Resolves event ids among the events in Redis.
--
-- ARGV: tenant name, packed event id...
-- Returns: {tenant uid ('' if it does not exist), the highest seq that may be in the archive, {seq...}}
local events = require('events')
local tenants = require('tenants')

local tenant, seqs = tenants.findByName(ARGV[1]), {}
if not tenant then
  return {'', 0, seqs}
end
for i = 2, #ARGV do
  local event, seq = events.findById(tenant, ARGV[i])
  seqs[#seqs + 1] = event and seq or nil
end
return {tenant.uid, tenants.getArchivedThrough(tenant), seqs}
