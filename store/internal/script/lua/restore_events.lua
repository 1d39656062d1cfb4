-- Imports events and their deliveries into one tenant. Idempotent: existing records are not changed.
--
-- ARGV: token, tenant name, restore a deleted tenant's events (0 or 1), the fields of the existing events with these ids,
--   then for each event: RestoreHeader, payload,
--   delivery count, and for each delivery a DeliveryRecord and the creation time of its subscription in the export
-- Returns: {events added, deliveries added, deliveries skipped, events skipped because of a tombstone}
local commit = require('commit')
local deliveries = require('deliveries')
local events = require('events')
local lifecycle = require('lifecycle')
local now = require('clock')
local reject = require('reject')
local runOnce = require('run_once')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local tombstones = require('tombstones')

local readId = EventMetadata.reader('id')

local token, tenantName, restoresDeleted = ARGV[1], ARGV[2], ARGV[3] == '1'
local counts = {events = 0, deliveries = 0, skipped = 0, deleted = 0}

-- Returns whether the export has data of an event that this store has erased.
local function isErasedHere(header, payload)
  return payload ~= '' and header.acceptedAt <= tombstones.getDeletedAt('event', tenantName, readId(header.metadata))
end

-- Records that the tenant's next event is backdated, and returns its metadata with its original acceptance time.
local function backdate(tenant, header)
  local range = tenant.backdatedRange ~= '' and BackdatedRange.decode(tenant.backdatedRange)
    or {firstSeq = tenant.headSeq + 1, oldestAcceptedAt = header.acceptedAt}
  range.lastSeq, range.oldestAcceptedAt = tenant.headSeq + 1, math.min(range.oldestAcceptedAt, header.acceptedAt)
  tenant.backdatedRange = BackdatedRange.encode(range)
  return events.replaceOptions(header.metadata, {originalAcceptedAt = struct.pack('>I6', header.acceptedAt)})
end

-- Returns the event, or false if its id belongs to an event with different content; and its seq.
local function restoreEvent(tenant, header, payload)
  local idField, idempotencyField = events.getIdFields(tenant.uid, header.metadata)
  local event, seq = events.findById(tenant, string.sub(idField, Size.UID + 1))
  if event then
    local isSame = payload == '' or events.hasSameContent(events.ids.get(idField), header.receipt)
    return isSame and event, seq
  end
  local tags = select(4, events.decodeOptions(header.metadata))
  local metadata = header.acceptedAt < tenant.lastAcceptedAt and backdate(tenant, header) or header.metadata
  local field, packed
  seq, field, packed = events.append(tenant, header.acceptedAt, metadata, tags, payload, '')
  events.put(field, EventRecord.decode(packed))
  events.ids.put(idField, seq .. header.receipt)
  if idempotencyField and not events.ids.get(idempotencyField) then
    events.ids.put(idempotencyField, seq .. header.receipt)
  end
  counts.events = counts.events + 1
  return events.get(field), seq
end

local function copyDeliveryState(sub, tenant, delivery, source, event)
  deliveries.setHistory(tenant, delivery, source.history)
  if event.erased == 1 then
    deliveries.eraseResponses(tenant, delivery)
  end
  if source.status == DeliveryStatus.PENDING then
    lifecycle.start(sub, tenant, delivery, math.max(source.at, now), (select(3, events.decodeOptions(event.metadata))))
  elseif source.status == DeliveryStatus.DEAD then
    lifecycle.indexDeadLetter(sub, tenant, delivery, source.deadReason, source.at)
  else
    delivery.status, delivery.at = source.status, source.at
  end
  delivery.attemptCount, delivery.failureCount, delivery.lastError = source.attemptCount, source.failureCount, source.lastError
end

-- Returns whether the export's subscription was deleted, and sub is a different one with the same id.
local function isReplacement(sub, exportedCreatedAt)
  return sub.createdAt ~= exportedCreatedAt and exportedCreatedAt <= tombstones.getSubscriptionDeletedAt(tenantName, sub.id)
end

-- Returns whether the delivery was added.
local function restoreDelivery(tenant, event, seq, source, subscriptionCreatedAt)
  local sub = subscriptions.findById(tenant, source.subscriptionId)
  if not event or not sub or DeliveryStatus.isOpen(source.status) and event.erased == 1
    or string.find(events.getTargets(tenant.uid .. seq), sub.uid, 1, true) or isReplacement(sub, subscriptionCreatedAt) then
    return false
  end
  events.addTarget(tenant.uid .. seq, sub.uid)
  deliveries.create(sub, tenant, seq, copyDeliveryState, source, event)
  lifecycle.unpinForArchive(tenant, seq)
  return true
end

return runOnce(function()
  if events.loadRequired(ARGV[4]) then
    return reject('event_evicted')
  end
  local tenant, firstArg = nil, 5
  local tenantDeletedAt = restoresDeleted and -1 or tombstones.getDeletedAt('tenant', tenantName, '')
  while ARGV[firstArg] do
    local header, payload = RestoreHeader.decode(ARGV[firstArg]), ARGV[firstArg + 1]
    local lastArg = firstArg + 2 + 2 * tonumber(ARGV[firstArg + 2])
    if header.acceptedAt <= tenantDeletedAt or isErasedHere(header, payload) then
      counts.deleted = counts.deleted + 1
    else
      tenant = tenant or tenants.getOrCreate(tenantName, token)
      local event, seq = restoreEvent(tenant, header, payload)
      for i = firstArg + 3, lastArg, 2 do
        local isAdded = restoreDelivery(tenant, event, seq, DeliveryRecord.decode(ARGV[i]), tonumber(ARGV[i + 1]))
        local counter = isAdded and 'deliveries' or 'skipped'
        counts[counter] = counts[counter] + 1
      end
    end
    firstArg = lastArg + 1
  end
  commit.flushAll()
  return {counts.events, counts.deliveries, counts.skipped, counts.deleted}
end)
