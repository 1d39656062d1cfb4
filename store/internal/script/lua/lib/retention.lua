-- Trims finished events, oldest first. An event with an open delivery is pinned instead. When one of its deliveries
-- finishes, it is marked as unpinned and checked again.
local bulk = require('bulk')
local deliveries = require('deliveries')
local eventLog = require('event_log')
local events = require('events')
local idempotency = require('idempotency')
local keys = require('keys')
local partition = require('partition')
local tenants = require('tenants')

local retention = {}

-- A delivery that was cancelled in flight also pins its event, until it leaves its ordering queue.
local function pinsEvent(deliveryFields)
  for i = 1, #deliveryFields do
    local delivery = deliveries.loaded[deliveryFields[i]]
    if DeliveryStatus.isOpen(delivery.status) or delivery.orderingEntry ~= '' then
      return true
    end
  end
  return false
end

-- Records that the event with this seq number and acceptance time is no longer stored anywhere.
function retention.raiseFloor(tenant, seqNumber, acceptedAt)
  tenant.floorSeq, tenant.trimmedUntil = math.max(tenant.floorSeq, seqNumber), math.max(tenant.trimmedUntil, acceptedAt)
  if tenant.deleted == 0 and tenant.name ~= tenants.AUDIT_NAME then
    partition.trimmedUntil = math.max(partition.trimmedUntil, acceptedAt)
  end
end

local function trimEvent(tenant, event, seq, deliveryFields, idempotencyWindow)
  idempotency.retireIds(tenant, event, seq, idempotencyWindow)
  for i = 1, #deliveryFields do
    deliveries.delete(tenant, deliveryFields[i])
  end
  events.delete(tenant, event, seq)
  retention.raiseFloor(tenant, (struct.unpack('>I6', seq)), event.acceptedAt)
  if partition.backlogThreshold > 0 then -- the tenant has been deleted
    redis.call('SREM', keys.restoredEvents, tenant.uid .. seq)
  end
end

-- Loads up to count events, oldest first: the unpinned ones, then those after trimCursor. Returns their seqs and fields.
local function loadCandidates(tenant, count)
  local seqs = tenant.unpinnedCount > 0 and redis.call('ZRANGE', keys.unpinnedPrefix .. tenant.uid, 0, count - 1) or {}
  local fields = {}
  for _, seq in ipairs(eventLog.listAscending(tenant, tenant.trimCursor + 1, tenant.headSeq, count - #seqs)) do
    seqs[#seqs + 1] = seq
  end
  for i = 1, #seqs do
    fields[i] = tenant.uid .. seqs[i]
  end
  events.load(fields)
  return seqs, fields
end

-- Trims events accepted before cutoff, checking about `budget` deliveries. An id or idempotency key that the caller
-- chose is kept for idempotencyWindow after acceptance. Returns the amount of work done.
function retention.trimEvents(tenant, cutoff, idempotencyWindow, budget)
  local oldestField = select(2, loadCandidates(tenant, 1))[1]
  local seqs, eventFields = {}, {oldestField}
  if oldestField and events.loaded[oldestField].acceptedAt < cutoff then
    seqs, eventFields = loadCandidates(tenant, budget + 1)
  end

  local fieldsByEvent, allFields, checkedCount, work = {}, {}, 0, 0 -- of deliveries
  while work < budget and seqs[checkedCount + 1] and events.loaded[eventFields[checkedCount + 1]].acceptedAt < cutoff do
    checkedCount = checkedCount + 1
    local fields = events.splitTargets(events.getTargets(eventFields[checkedCount]))
    for j = 1, #fields do
      fields[j] = fields[j] .. seqs[checkedCount]
      allFields[#allFields + 1] = fields[j]
    end
    fieldsByEvent[checkedCount], work = fields, work + math.max(#fields, 1)
  end
  deliveries.load(allFields)

  local recheckedCount, pinArgs, seqsToUnpin = math.min(tenant.unpinnedCount, checkedCount), {}, {}
  for i, fields in ipairs(fieldsByEvent) do
    if not pinsEvent(fields) then
      trimEvent(tenant, events.loaded[eventFields[i]], seqs[i], fields, idempotencyWindow)
      seqsToUnpin[#seqsToUnpin + 1] = i <= recheckedCount and seqs[i] or nil
    elseif i > recheckedCount then
      pinArgs[#pinArgs + 1] = '0'
      pinArgs[#pinArgs + 1] = seqs[i]
    end
  end
  bulk.write('ZADD', keys.pinnedPrefix .. tenant.uid, pinArgs)
  bulk.write('ZREM', keys.pinnedPrefix .. tenant.uid, seqsToUnpin)
  if recheckedCount > 0 then
    redis.call('ZREMRANGEBYRANK', keys.unpinnedPrefix .. tenant.uid, 0, recheckedCount - 1)
  end
  tenant.unpinnedCount = tenant.unpinnedCount - recheckedCount
  tenant.trimCursor, tenant.needsReindex = tenant.trimCursor + checkedCount - recheckedCount, true

  local nextField = eventFields[checkedCount + 1]
  if nextField then
    redis.call('ZADD', keys.retentionSchedule, events.loaded[nextField].acceptedAt, tenant.uid)
  else
    redis.call('ZREM', keys.retentionSchedule, tenant.uid)
  end
  return work
end

return retention
