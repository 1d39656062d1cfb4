-- Moves an event with all its deliveries out of Redis and back. Counters include the deliveries in the archive, so
-- neither direction changes them; indexes hold only what is in Redis.
local backlog = require('backlog')
local deliveries = require('deliveries')
local events = require('events')
local keys = require('keys')
local lifecycle = require('lifecycle')
local queue = require('queue')
local subscriptions = require('subscriptions')

local readState = DeliveryRecord.reader('status', 'at', 'orderingEntry')
local readTargets = EventRecord.reader('targets')

local residency = {}

-- A delivery stays in Redis if it will be attempted soon, or if cleanup is about to finish it.
function residency.isEvictable(packedDelivery, uid)
  local status, at, orderingEntry = readState(packedDelivery)
  if not DeliveryStatus.isOpen(status) then
    return orderingEntry == '' -- otherwise it was cancelled in flight, and still blocks its ordering key
  end
  local sub = subscriptions.get(uid)
  if status == DeliveryStatus.DEAD then
    return sub.status ~= SubscriptionStatus.DELETED
  elseif queue.isBacklogEntry(orderingEntry) then
    return queue.getOrderIndex(orderingEntry) > backlog.getResidentEnd(sub)
  end
  return orderingEntry == '' and backlog.isFarOff(at)
    and (sub.status == SubscriptionStatus.ACTIVE or sub.status == SubscriptionStatus.PAUSED)
end

-- Reads the events of seqs, which must be in Redis, until about `budget` deliveries are reached. Returns the amount
-- of work done, and for each event read: {seq, field, stored, packed (with all targets), deliveryFields,
-- packedDeliveries, isEvictable, isRestored, digest}. The digest changes with any of its records.
function residency.inspect(tenant, seqs, budget)
  local fields = {}
  for i = 1, #seqs do
    fields[i] = tenant.uid .. seqs[i]
  end
  local packedEvents, items, allFields, work = events.readPacked(fields), {}, {}, 0
  while work < budget and seqs[#items + 1] do
    local i = #items + 1
    local packed = events.expandTargets(fields[i], packedEvents[i])
    local deliveryFields = events.splitTargets(readTargets(packed))
    for j = 1, #deliveryFields do
      deliveryFields[j] = deliveryFields[j] .. seqs[i]
      allFields[#allFields + 1] = deliveryFields[j]
    end
    items[i] = {seq = seqs[i], field = fields[i], packed = packed, stored = packedEvents[i], deliveryFields = deliveryFields}
    work = work + math.max(#deliveryFields, 1)
  end

  local allDeliveries, offset = deliveries.readPacked(allFields), 0
  local restoredFlags = items[1] and redis.call('SMISMEMBER', keys.restoredEvents, unpack(fields, 1, #items))
  for i, item in ipairs(items) do
    local packedDeliveries, canEvict = {}, true
    for j, field in ipairs(item.deliveryFields) do
      packedDeliveries[j] = allDeliveries[offset + j]
      canEvict = canEvict and residency.isEvictable(packedDeliveries[j], string.sub(field, 1, Size.UID))
    end
    offset = offset + #packedDeliveries
    item.packedDeliveries, item.isEvictable, item.isRestored = packedDeliveries, canEvict, restoredFlags[i] == 1
    item.digest = redis.sha1hex(item.packed .. table.concat(packedDeliveries))
  end
  return work, items
end

local function addToCount(sub, name, delta)
  local extra = subscriptions.getExtraFields(sub)
  local count = (extra[name] or 0) + delta
  extra[name] = count > 0 and count or nil
end

local function unindexDelivery(sub, tenant, delivery)
  if delivery.status == DeliveryStatus.DEAD then
    lifecycle.setDeadLetterIndexed(sub, tenant, delivery, false)
    addToCount(sub, 'archivedDead', 1)
  elseif delivery.orderingEntry == '' then
    queue.remove(sub, delivery)
    addToCount(sub, 'archivedScheduled', 1)
  else
    local extra = subscriptions.getExtraFields(sub)
    redis.call('ZREM', keys.orderingQueuePrefix .. sub.uid, delivery.orderingEntry)
    extra.archivedFrom = math.min(extra.archivedFrom or math.huge, queue.getOrderIndex(delivery.orderingEntry))
  end
end

local function reindexDelivery(sub, tenant, delivery)
  if delivery.status == DeliveryStatus.DEAD then
    lifecycle.setDeadLetterIndexed(sub, tenant, delivery, true)
    addToCount(sub, 'archivedDead', -1)
  elseif delivery.orderingEntry == '' then
    addToCount(sub, 'archivedScheduled', -1)
    lifecycle.enqueue(sub, tenant, delivery, '')
  else
    redis.call('ZADD', keys.orderingQueuePrefix .. sub.uid, '0', delivery.orderingEntry)
  end
end

-- Removes the deliveries of an evictable item from inspect. The caller deletes the event.
function residency.evictDeliveries(tenant, item)
  for i, field in ipairs(item.deliveryFields) do
    local delivery = deliveries.adopt(field, item.packedDeliveries[i])
    if DeliveryStatus.isOpen(delivery.status) then
      unindexDelivery(subscriptions.get(string.sub(field, 1, Size.UID)), tenant, delivery)
    end
    deliveries.delete(tenant, field)
  end
end

function residency.restoreDelivery(tenant, uid, seq, packed)
  local delivery = deliveries.restore(tenant, uid .. seq, packed)
  if DeliveryStatus.isOpen(delivery.status) then
    reindexDelivery(subscriptions.get(uid), tenant, delivery)
  end
end

return residency
