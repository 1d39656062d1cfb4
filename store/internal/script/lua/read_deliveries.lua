-- Reads deliveries with their events.
--
-- ARGV: include history (0 or 1), DeliveryRef...
-- Returns: five values for each: DeliveryRecord ('' if it does not exist), EventRecord, tenant name,
--   subscription exists (0 or 1), the time before which the subscription makes no attempt.
--   A tenant name without an EventRecord means that the event may be in the archive.
local deliveries = require('deliveries')
local events = require('events')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local readRef = DeliveryRef.reader('tenantUid', 'subscriptionUid', 'seq')
local includesHistory = ARGV[1] == '1'

local tenantUids, uids, deliveryFields, eventFields = {}, {}, {}, {}
for i = 1, #ARGV - 1 do
  local tenantUid, uid, seq = readRef(ARGV[i + 1])
  tenantUids[i], uids[i], deliveryFields[i], eventFields[i] = tenantUid, uid, uid .. seq, tenantUid .. seq
end
tenants.load(tenantUids)
subscriptions.load(uids)
local packedEvents = events.readPacked(eventFields)

local rows = {}
for i, packed in ipairs(deliveries.readPacked(deliveryFields)) do
  local tenant, packedEvent = tenants.loaded[tenantUids[i]], packedEvents[i]
  local last = i * 5
  local isVisible = tenant and tenant.deleted == 0
  local mayBeArchived = isVisible and not packedEvent and tenants.mayBeArchived(tenant, string.sub(eventFields[i], Size.UID + 1))
  if mayBeArchived or isVisible and packed and packedEvent then
    local sub = subscriptions.getUndeleted(uids[i])
    rows[last - 4], rows[last - 3], rows[last - 2] =
      packedEvent and (includesHistory and packed or deliveries.stripHistory(packed)) or '', packedEvent or '', tenant.name
    rows[last - 1], rows[last] = sub and 1 or 0, sub and math.max(sub.holdUntil, sub.probeAt) or 0
  else
    rows[last - 4], rows[last - 3], rows[last - 2], rows[last - 1], rows[last] = '', '', '', 0, 0
  end
end
return rows
