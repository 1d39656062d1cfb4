-- With an archive, only a subscription's first pending deliveries are in its queue. The others wait in its backlog,
-- where they can be evicted, and are promoted in order as the queue drains. While the backlog is not empty, new
-- deliveries join it too, which keeps each ordering key's order.
--
-- The backlog is the ordering queue of the empty key, and an entry's order index is its position. It uses these
-- extra fields of the subscription:
--
--   promotedThrough     the position before that of the first entry
--   archivedFrom        a lower bound on the positions that are in the archive; nil if none is
--   archivedScheduled   the count of its other pending deliveries that are in the archive; nil for 0
--   archivedDead        the same for its dead letters
--   meanEventSize       of its pending deliveries, estimated; nil unless it exceeds TYPICAL_EVENT_SIZE
--   scan                see backlog_scan.lua
local deliveries = require('deliveries')
local events = require('events')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local queue = require('queue')
local subscriptions = require('subscriptions')

local ROUNDS_QUEUED = 4 -- the queue has deliveries for this many rounds of attempts, so promotion keeps ahead of them
local BLOCKED_LIMIT_FACTOR = 10
local TYPICAL_EVENT_SIZE = 4096 -- for larger events, the queue is limited to the bytes that events of this size would take

local backlog = {}

local function getMeanEventSize(sub)
  return (sub.decodedExtraFields or #sub.extraFields > 1) and subscriptions.getExtraFields(sub).meanEventSize
end

-- Adds the data size of an event that is about to become pending to the mean.
function backlog.recordEventSize(sub, dataSize)
  local mean = partition.backlogThreshold > 0 and (getMeanEventSize(sub) or dataSize > TYPICAL_EVENT_SIZE and TYPICAL_EVENT_SIZE)
  if mean then
    mean = mean + (dataSize - mean) / (sub.pendingCount + 1)
    subscriptions.getExtraFields(sub).meanEventSize = mean > TYPICAL_EVENT_SIZE and mean or nil
  end
end

-- Returns how many of the subscription's pending deliveries may be outside its backlog.
local function getQueueLimit(sub)
  if sub.status == SubscriptionStatus.PAUSED then
    return 0
  end
  local isFailing = sub.status == SubscriptionStatus.ACTIVE and sub.health ~= HealthState.HEALTHY
  local threshold = isFailing and Archive.LOW_BACKLOG_THRESHOLD or partition.backlogThreshold
  local limit = math.max(threshold, ROUNDS_QUEUED * subscriptions.getMaxDeliveriesInFlight(sub))
  local meanSize = sub.pendingCount > 2 * sub.window and getMeanEventSize(sub)
  return meanSize and math.max(math.ceil(limit * TYPICAL_EVENT_SIZE / meanSize), 2 * sub.window) or limit
end

local function getQueuedCount(sub)
  return sub.pendingCount - sub.backlogCount - (subscriptions.getExtraFields(sub).archivedScheduled or 0)
end

backlog.getQueueLimit, backlog.getQueuedCount = getQueueLimit, getQueuedCount

-- Returns how many of the subscription's deliveries may wait in Redis for a retry or for their ordering key.
function backlog.getBlockedLimit(sub)
  return BLOCKED_LIMIT_FACTOR * getQueueLimit(sub)
end

-- Returns whether an unordered delivery that is due at dueAt can wait in the archive until then.
function backlog.isFarOff(dueAt)
  return dueAt > now + Archive.SCHEDULE_HORIZON_MS
end

local function append(sub, delivery)
  if sub.backlogCount == 0 then
    subscriptions.getExtraFields(sub).promotedThrough = sub.orderIndex
  end
  sub.backlogCount = sub.backlogCount + 1
  queue.appendToBacklog(sub, delivery)
end

-- Adds a pending delivery to the backlog, unless it belongs in the queue. Returns whether it was added.
function backlog.tryAppend(sub, delivery, isOrdered)
  if not isOrdered and backlog.isFarOff(delivery.at) then
    return false
  elseif sub.backlogCount == 0 then
    local limit = getQueueLimit(sub)
    if sub.pendingCount <= limit or getQueuedCount(sub) <= limit then
      return false
    end
  end
  append(sub, delivery)
  return true
end

function backlog.remove(sub, delivery)
  redis.call('ZREM', keys.orderingQueuePrefix .. sub.uid, delivery.orderingEntry)
  sub.backlogCount, delivery.orderingEntry = sub.backlogCount - 1, ''
end

-- Returns the last position that stays in Redis, because it will be promoted soon.
function backlog.getResidentEnd(sub)
  return subscriptions.getExtraFields(sub).promotedThrough + 2 * getQueueLimit(sub)
end

-- Returns whether the subscription could start attempts, but all of its queued deliveries wait for a retry or for
-- their ordering key. Those must not delay the backlog, as far as memory allows.
local function isStarved(sub)
  if sub.status ~= SubscriptionStatus.ACTIVE or sub.health == HealthState.DOWN or sub.holdUntil > now
    or sub.inFlightCount >= math.min(sub.window, sub.maxInFlight) then
    return false
  end
  local dueAt = queue.getNextDueAt(sub)
  return dueAt == 0 or dueAt > now
end

local function isAtBlockedLimit(sub)
  local hasSpareMemory = sub.ordered == 0 and partition.backlogThreshold > Archive.LOW_BACKLOG_THRESHOLD
  return not hasSpareMemory and getQueuedCount(sub) >= backlog.getBlockedLimit(sub)
end

-- Returns whether the subscription is starved, and yet nothing can be promoted from the head of its backlog.
function backlog.isStopped(sub)
  return sub.backlogCount > 0 and isStarved(sub) and isAtBlockedLimit(sub)
end

-- Returns how many deliveries should be promoted now.
function backlog.countPromotable(sub)
  local limit = sub.backlogCount > 0 and getQueueLimit(sub) or 0
  if limit == 0 then
    return 0
  end
  local queuedCount = getQueuedCount(sub)
  if queuedCount <= limit * 3 / 4 then
    return limit - queuedCount
  end
  return isStarved(sub) and not isAtBlockedLimit(sub) and math.ceil(limit / 4) or 0
end

local function enqueuePromoted(sub, delivery, orderingKey, position)
  if orderingKey == '' then
    queue.enqueue(sub, delivery)
  else
    queue.enqueueOrdered(sub, delivery, orderingKey, position)
  end
end

-- Moves a delivery to the queue from any position. No earlier entry may have its ordering key.
function backlog.promoteOne(sub, delivery, orderingKey)
  local position = queue.getOrderIndex(delivery.orderingEntry)
  backlog.remove(sub, delivery)
  enqueuePromoted(sub, delivery, orderingKey, position)
end

-- Moves up to budget deliveries to the queue, and returns their count. It stops at the first that may be in the archive.
function backlog.promote(sub, budget)
  local requestedCount = math.min(backlog.countPromotable(sub), budget)
  if requestedCount == 0 then
    return 0
  end
  local extra, eventFields, deliveryFields = subscriptions.getExtraFields(sub), {}, {}
  for i, entry in ipairs(queue.peekBacklog(sub, requestedCount)) do
    if extra.archivedFrom and queue.getOrderIndex(entry) >= extra.archivedFrom then
      break
    end
    local seq = string.sub(entry, -Size.SEQ)
    eventFields[i], deliveryFields[i], extra.promotedThrough = sub.tenantUid .. seq, sub.uid .. seq, queue.getOrderIndex(entry)
  end
  deliveries.load(deliveryFields)
  events.load(sub.ordered == 1 and eventFields or {})
  if deliveryFields[1] then -- the backlog's entries sort first
    redis.call('ZREMRANGEBYRANK', keys.orderingQueuePrefix .. sub.uid, 0, #deliveryFields - 1)
  end
  for i, field in ipairs(deliveryFields) do
    local delivery = deliveries.loaded[field]
    local orderingKey = sub.ordered == 1 and select(3, events.decodeOptions(events.loaded[eventFields[i]].metadata)) or ''
    local orderIndex = queue.getOrderIndex(delivery.orderingEntry)
    delivery.orderingEntry = ''
    enqueuePromoted(sub, delivery, orderingKey, orderIndex)
  end
  sub.backlogCount = sub.backlogCount - #deliveryFields
  if extra.archivedFrom and #deliveryFields < requestedCount then -- cancelled deliveries may have left a gap
    extra.promotedThrough = extra.archivedFrom - 1
  end
  if extra.scan and (sub.backlogCount == 0 or extra.promotedThrough >= extra.scan.through) then
    extra.scan = nil
  end
  return #deliveryFields
end

-- Returns whether the archiver should restore the next part of the backlog.
function backlog.needsRestore(sub)
  local extra = subscriptions.getExtraFields(sub)
  return sub.backlogCount > 0 and extra.archivedFrom ~= nil and extra.archivedFrom <= extra.promotedThrough + getQueueLimit(sub)
end

-- Returns whether the first delivery of the backlog may be in the archive.
function backlog.isWaitingForRestore(sub)
  local extra = subscriptions.getExtraFields(sub)
  return extra.archivedFrom ~= nil and extra.archivedFrom <= extra.promotedThrough + 1
end

return backlog
