-- Erases an event's data, tags and ordering key and the response bodies of its attempts, and cancels its open deliveries.
--
-- ARGV: token, tenant name, packed event id, tenant hash, the concatenated fields of the events with that id
-- Returns: {}
local backlogScan = require('backlog_scan')
local commit = require('commit')
local deliveries = require('deliveries')
local events = require('events')
local keys = require('keys')
local lifecycle = require('lifecycle')
local reject = require('reject')
local runOnce = require('run_once')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local tombstones = require('tombstones')

local readId = EventMetadata.reader('id')

local function eraseEvent(tenant, event, seq)
  local orderingKey = select(3, events.decodeOptions(event.metadata))
  events.erase(tenant, event, seq)
  for _, uid in ipairs(events.splitTargets(events.getTargets(tenant.uid .. seq))) do
    local delivery = deliveries.get(uid .. seq)
    if DeliveryStatus.isOpen(delivery.status) then
      backlogScan.forgetKey(subscriptions.get(uid), orderingKey)
      lifecycle.cancel(subscriptions.get(uid), tenant, delivery)
    end
    deliveries.eraseResponses(tenant, delivery)
  end
  lifecycle.unpinForArchive(tenant, seq)
end

return runOnce(function()
  local tenant = tenants.findByName(ARGV[2])
  local isAnyMissing, fields = events.loadRequired(ARGV[5])
  if not tenant or not fields[1] or string.sub(fields[1], 1, Size.UID) ~= tenant.uid then
    return reject('event_not_found')
  elseif isAnyMissing then
    return reject('event_evicted')
  end
  local acceptedAt = 0
  for _, field in ipairs(fields) do
    local event = events.loaded[field]
    if readId(event.metadata) == ARGV[3] then -- after a lossy failover, the archive can name a seq that was reused
      acceptedAt = math.max(acceptedAt, event.acceptedAt)
      eraseEvent(tenant, event, string.sub(field, Size.UID + 1))
    end
  end
  if acceptedAt == 0 then
    return reject('event_not_found')
  end
  tombstones.add('event', tenant.name, ARGV[3], ARGV[4], acceptedAt)
  redis.call('INCR', keys.erasureCount)
  commit.flushAll()
  return {}
end)
