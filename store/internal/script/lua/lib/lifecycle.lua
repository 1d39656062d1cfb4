-- All state transitions of a delivery, which keep the counters, queues and indexes consistent with its status.
--
--            start                 finish
--   (new) ----------> pending ---------------> delivered | dead | cancelled
--                        ^                                 |
--                        +------------- start -------------+   redrive, resend, replay
local archiveCopy = require('archive_copy')
local backlog = require('backlog')
local deliveries = require('deliveries')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local queue = require('queue')
local stats = require('stats')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local unhealthy = require('unhealthy')

local NOTICE_INTERVAL_MS = 60 * 1000 -- the minimum between a subscription's dead-letter notices

local packDeadLetterEntry = DeadLetterEntry.writer('deadAt', 'tenantUid', 'subscriptionUid', 'seq')
local packNewDelivery = DeliveryRecord.writer('status', 'at', 'subscriptionId')

local lifecycle = {}

local function addPendingCount(sub, tenant, delta)
  sub.pendingCount, tenant.pendingCount = sub.pendingCount + delta, tenant.pendingCount + delta
  partition.pendingCount = partition.pendingCount + delta
end

local function updateIndex(key, member, isAdding)
  if isAdding then
    redis.call('ZADD', key, '0', member)
  else
    redis.call('ZREM', key, member)
  end
end

-- If the event is pinned, schedules it to be checked again for trimming or eviction.
function lifecycle.unpinEvent(tenant, seq)
  if tenant.trimCursor > 0 and struct.unpack('>I6', seq) <= tenant.trimCursor then
    tenant.unpinnedCount = tenant.unpinnedCount + redis.call('ZADD', keys.unpinnedPrefix .. tenant.uid, '0', seq)
    tenants.scheduleRetentionCheck(tenant)
  end
end

-- The same for a change that matters only to the archive. Every change to a finished event must call it.
function lifecycle.unpinForArchive(tenant, seq)
  if partition.backlogThreshold > 0 then
    lifecycle.unpinEvent(tenant, seq)
    archiveCopy.recordChange(tenant.uid .. seq)
  end
end

function lifecycle.setDeadLetterIndexed(sub, tenant, delivery, isIndexed)
  local entry = packDeadLetterEntry(delivery.at, tenant.uid, sub.uid, delivery.seq)
  updateIndex(keys.deadLetters, entry, isIndexed)
  updateIndex(keys.deadLettersPrefix .. tenant.uid, entry, isIndexed)
  updateIndex(keys.deadLettersPrefix .. sub.uid, entry, isIndexed)
end

-- Removes a dead letter from the count of the next notice, unless an earlier notice has reported it.
local function excludeFromNotice(sub, delivery)
  local extra = subscriptions.getExtraFields(sub)
  if extra.unreported and delivery.at >= (extra.unreportedSince or extra.reportedAt or 0) then
    extra.unreported = extra.unreported - 1
    if extra.unreported == 0 then
      extra.unreported, extra.unreportedSince = nil, nil
      redis.call('ZREM', keys.deadLetterNotices, sub.uid)
    end
  end
end

-- delta is 1 to add the delivery to the dead-letter indexes and counters, and -1 to remove it.
local function updateDeadLetterIndexes(sub, tenant, delivery, delta)
  lifecycle.setDeadLetterIndexed(sub, tenant, delivery, delta > 0)
  if delta < 0 then
    excludeFromNotice(sub, delivery)
  end
  local hadDeadLetters = tenant.deadCount > 0
  sub.deadCount, tenant.deadCount = sub.deadCount + delta, tenant.deadCount + delta
  partition.deadCount = partition.deadCount + delta
  if delta > 0 or sub.deadCount == 0 then
    unhealthy.update(sub)
  end
  if hadDeadLetters ~= (tenant.deadCount > 0) then
    updateIndex(keys.tenantsWithDeadLetters, tenants.getListEntry(tenant), not hadDeadLetters)
  end
end

-- Makes a delivery that is not pending a dead letter, without statistics or a notice.
function lifecycle.indexDeadLetter(sub, tenant, delivery, deadReason, deadAt)
  delivery.status, delivery.deadReason, delivery.at = DeliveryStatus.DEAD, deadReason, deadAt
  updateDeadLetterIndexes(sub, tenant, delivery, 1)
  lifecycle.unpinForArchive(tenant, delivery.seq)
end

local function markDead(sub, tenant, delivery, deadReason)
  lifecycle.indexDeadLetter(sub, tenant, delivery, deadReason, now)
  stats.increment(sub, tenant, stats.DEAD, 0)
  local extra = subscriptions.getExtraFields(sub)
  extra.unreported = (extra.unreported or 0) + 1
  if extra.unreported == 1 then
    extra.unreportedSince = now
    redis.call('ZADD', keys.deadLetterNotices, (extra.reportedAt or 0) + NOTICE_INTERVAL_MS, sub.uid)
    partition.needsSweep = true
  end
end

-- Makes a delivery that is not open a dead letter, because its filter's value is unknown.
function lifecycle.markFilterCostExceeded(sub, tenant, delivery)
  markDead(sub, tenant, delivery, DeadReason.FILTER_COST_EXCEEDED)
end

-- Adds a pending delivery to the backlog, its ordering queue or the queue. orderingKey is '' unless order applies.
function lifecycle.enqueue(sub, tenant, delivery, orderingKey)
  if partition.backlogThreshold > 0 and backlog.tryAppend(sub, delivery, orderingKey ~= '') then
    lifecycle.unpinEvent(tenant, delivery.seq)
  elseif orderingKey ~= '' then
    queue.enqueueOrdered(sub, delivery, orderingKey)
  else
    queue.enqueue(sub, delivery)
  end
end

-- Enqueues a delivery that is not pending, with a full retry budget. If the subscription is disabled, it becomes a dead
-- letter, but only after its predecessors with the same ordering key: a bulk redrive restarts them in order of deadAt.
function lifecycle.start(sub, tenant, delivery, dueAt, orderingKey)
  if delivery.status == DeliveryStatus.DEAD then
    updateDeadLetterIndexes(sub, tenant, delivery, -1)
  end
  local isOrdered = orderingKey ~= '' and sub.ordered == 1
  if sub.status == SubscriptionStatus.DISABLED
    and not (isOrdered and (sub.backlogCount > 0 or queue.hasOrdered(sub, orderingKey))) then
    return markDead(sub, tenant, delivery, DeadReason.SUBSCRIPTION_DISABLED)
  end
  delivery.status, delivery.deadReason, delivery.failureCount, delivery.at = DeliveryStatus.PENDING, DeadReason.NONE, 0, dueAt
  addPendingCount(sub, tenant, 1)
  lifecycle.enqueue(sub, tenant, delivery, isOrdered and orderingKey or '')
end

-- Inserts a new event's delivery that claims.tryImmediate has leased.
function lifecycle.startInFlight(sub, tenant, seq)
  addPendingCount(sub, tenant, 1)
  deliveries.insert(sub, tenant, seq, packNewDelivery(DeliveryStatus.PENDING, now, sub.id))
end

-- Sets the final status of a pending delivery that is not in the queue.
function lifecycle.finish(sub, tenant, delivery, status, deadReason)
  addPendingCount(sub, tenant, -1)
  if delivery.orderingEntry ~= '' then
    local remove = queue.isBacklogEntry(delivery.orderingEntry) and backlog.remove or queue.removeOrdered
    remove(sub, delivery)
  end
  delivery.pendingResendCount = 0
  if status == DeliveryStatus.DEAD then
    markDead(sub, tenant, delivery, deadReason)
  else
    delivery.status = status
    lifecycle.unpinEvent(tenant, delivery.seq)
  end
end

-- Cancels a delivery if it is open. An attempt in flight continues, and its result is ignored. Until it ends, the
-- delivery stays at the head of its ordering queue, so that its successor cannot overtake it.
function lifecycle.cancel(sub, tenant, delivery)
  if delivery.status == DeliveryStatus.PENDING then
    if not queue.remove(sub, delivery) and queue.isOrderingHead(sub, delivery) then
      addPendingCount(sub, tenant, -1)
      delivery.status, delivery.pendingResendCount = DeliveryStatus.CANCELLED, 0
    else
      lifecycle.finish(sub, tenant, delivery, DeliveryStatus.CANCELLED)
    end
  elseif delivery.status == DeliveryStatus.DEAD then
    updateDeadLetterIndexes(sub, tenant, delivery, -1)
    delivery.status, delivery.deadReason = DeliveryStatus.CANCELLED, DeadReason.NONE
    lifecycle.unpinEvent(tenant, delivery.seq)
  end
end

-- Called when the lease ends of a delivery that was cancelled in flight.
function lifecycle.finishCancelled(sub, tenant, delivery)
  if delivery.orderingEntry ~= '' then
    queue.removeOrdered(sub, delivery)
    lifecycle.unpinEvent(tenant, delivery.seq)
    redis.call('INCR', keys.erasureCount) -- the entry was the last copy of an erased event's ordering key
  end
end

return lifecycle
