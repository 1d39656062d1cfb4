-- The step of check_store.lua that walks a tenant's log, and verifies that each delivery is where its status says.
-- A repair here changes no counter: check_counters.lua sets those from a recount.
local deliveries = require('deliveries')
local eventLog = require('event_log')
local events = require('events')
local faults = require('faults')
local keys = require('keys')
local lifecycle = require('lifecycle')
local now = require('clock')
local queue = require('queue')
local reconcile = require('reconcile')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local RECORDS_PER_CALL = 300

local packDeadLetterEntry = DeadLetterEntry.writer('deadAt', 'tenantUid', 'subscriptionUid', 'seq')

local function addFault(kind, tenant, delivery, problem)
  return faults.add(kind, tenant, 'the delivery of event %d to subscription %s %s',
    faults.decodeSeq(delivery.seq), delivery.subscriptionId, problem)
end

local function checkDeadLetter(sub, tenant, delivery)
  local entry = packDeadLetterEntry(delivery.at, tenant.uid, sub.uid, delivery.seq)
  for _, key in ipairs({keys.deadLetters, keys.deadLettersPrefix .. tenant.uid, keys.deadLettersPrefix .. sub.uid}) do
    if not redis.call('ZSCORE', key, entry) and addFault('dead_letter_index', tenant, delivery, 'is not in ' .. key) then
      lifecycle.setDeadLetterIndexed(sub, tenant, delivery, true)
    end
  end
end

local function checkPending(sub, tenant, delivery)
  local orderingKey = keys.orderingQueuePrefix .. sub.uid
  if delivery.orderingEntry ~= '' and not redis.call('ZSCORE', orderingKey, delivery.orderingEntry) then
    local name = queue.isBacklogEntry(delivery.orderingEntry) and 'backlog' or 'ordering queue'
    if addFault('stranded', tenant, delivery, 'is not in its ' .. name) then
      redis.call('ZADD', orderingKey, '0', delivery.orderingEntry)
    end
  end
  if not queue.isBlocked(sub, delivery)
    and not redis.call('ZSCORE', keys.queuePrefix .. sub.uid, struct.pack('>I6', delivery.at) .. delivery.seq)
    and not faults.readLeases()[sub.uid .. delivery.seq]
    and addFault('stranded', tenant, delivery, 'is neither queued nor leased') then
    queue.enqueue(sub, delivery)
  end
end

-- Returns the delivery, or nil if its record is missing.
local function checkDelivery(tenant, event, uid, seq)
  local sub, delivery = subscriptions.get(uid), deliveries.get(uid .. seq)
  if not delivery then
    if not faults.add('missing_record', tenant, 'event %d has no record of its delivery to subscription %s',
      faults.decodeSeq(seq), sub and sub.id or uid) then
      return nil
    end
    delivery = DeliveryRecord.decode(DeliveryRecord.EMPTY) -- its outcome is unknown, so it is sent again
    delivery.seq, delivery.subscriptionId = seq, sub and sub.id or ''
    delivery.at = math.max(now, (select(2, events.decodeOptions(event.metadata))))
    delivery.status = sub and event.erased == 0 and DeliveryStatus.PENDING or DeliveryStatus.CANCELLED
    deliveries.put(uid .. seq, delivery)
  end
  if not sub then
    if DeliveryStatus.isOpen(delivery.status) and addFault('orphan', tenant, delivery,
      'is open, but the subscription does not exist') then
      delivery.status, delivery.deadReason, delivery.orderingEntry = DeliveryStatus.CANCELLED, DeadReason.NONE, ''
    end
  elseif delivery.status == DeliveryStatus.PENDING then
    checkPending(sub, tenant, delivery)
  elseif delivery.orderingEntry ~= '' and not faults.readLeases()[uid .. seq] then
    if addFault('ordering_queue', tenant, delivery, 'has ended, but still blocks its ordering key') then
      delivery.orderingEntry = ''
      lifecycle.unpinEvent(tenant, seq)
    end
  elseif delivery.status == DeliveryStatus.DEAD then
    checkDeadLetter(sub, tenant, delivery)
  end
  return delivery
end

local steps = {}

-- Checks the first events in Redis from args.low to args.high. Returns {the last seq number covered,
-- {{seq number, EventRecord with all targets, {DeliveryRecord without history, or ''...}}...}}.
function steps.checkEvents(args)
  local tenant, rows, work = tenants.get(args.tenant), {}, 0
  for _, seq in ipairs(tenant and eventLog.listAscending(tenant, args.low, math.min(args.high, tenant.headSeq),
    RECORDS_PER_CALL) or {}) do
    local field, seqNumber = tenant.uid .. seq, faults.decodeSeq(seq)
    local event, packedDeliveries = events.get(field), {}
    if event then
      if event.erased == 0 and redis.call('HEXISTS', keys.payloadsPrefix .. event.chunk, field) == 0
        and faults.add('lost_data', tenant, 'event %d has no payload, so its deliveries cannot be sent', seqNumber) then
        reconcile.eraseEvent({tenant = tenant.uid, seq = seqNumber})
      end
      for i, uid in ipairs(events.splitTargets(events.getTargets(field))) do
        local delivery = checkDelivery(tenant, event, uid, seq)
        packedDeliveries[i] = delivery and deliveries.stripHistory(DeliveryRecord.encode(delivery)) or ''
      end
      rows[#rows + 1] = {seqNumber, events.expandTargets(field, EventRecord.encode(event)), packedDeliveries}
    end
    work = work + math.max(#packedDeliveries, 1)
    if work >= RECORDS_PER_CALL then
      return {seqNumber, rows}
    end
  end
  return {args.high, rows}
end

return steps
