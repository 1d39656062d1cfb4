-- Resolves delivery ids.
--
-- ARGV: tenant name or '' for any, then a packed event id and a subscription uid for each delivery
-- Returns: for each delivery, a DeliveryRef; or its tenant's uid if its event may be in the archive; or ''
local events = require('events')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local packRef = DeliveryRef.writer('tenantUid', 'subscriptionUid', 'seq')

local requestedTenant = ARGV[1] ~= '' and tenants.findByName(ARGV[1])
local refs = {}
for i = 2, #ARGV, 2 do
  local sub = subscriptions.get(ARGV[i + 1])
  local tenant = requestedTenant or ARGV[1] == '' and sub and tenants.get(sub.tenantUid)
  local event, seq = events.findById(tenant, ARGV[i])
  -- A seq is unique only within a tenant, so the subscription must belong to the event's tenant.
  if not sub or not tenant or sub.tenantUid ~= tenant.uid then
    refs[i / 2] = ''
  else
    refs[i / 2] = event and packRef(tenant.uid, sub.uid, seq) or tenants.getArchivedThrough(tenant) > 0 and tenant.uid or ''
  end
end
return refs
