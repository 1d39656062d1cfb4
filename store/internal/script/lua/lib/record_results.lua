-- Applies AttemptResults and BatchResults, whose Outcome Go has decided. A result whose lease no longer exists is ignored.
local backpressure = require('backpressure')
local bulk = require('bulk')
local deliveries = require('deliveries')
local events = require('events')
local health = require('health')
local keys = require('keys')
local leases = require('leases')
local lifecycle = require('lifecycle')
local now = require('clock')
local queue = require('queue')
local recordBatchResult = require('record_batch_result')
local stats = require('stats')
local usage = require('usage')

local UNBATCHED = {}

local readResult = AttemptResult.reader('version', 'outcome', 'failureKind', 'latency', 'retryDelay', 'holdDuration',
  'retryBase', 'errorMessage', 'history')

local function markDelivered(sub, tenant, delivery)
  local resendCount = delivery.pendingResendCount
  lifecycle.finish(sub, tenant, delivery, DeliveryStatus.DELIVERED)
  if resendCount > 0 then
    local orderingKey = select(3, events.decodeOptions(events.get(tenant.uid .. delivery.seq).metadata))
    lifecycle.start(sub, tenant, delivery, now, orderingKey)
    delivery.pendingResendCount = resendCount - 1
  end
end

-- A throttled tenant's backlog must not grow, so its failed attempts are only counted, except a delivery's first,
-- for which memory is reserved.
local function recordHistory(tenant, delivery, history, outcome, limits)
  if outcome == Outcome.DELIVERED or not backpressure.isThrottled(tenant, limits) then
    deliveries.setHistory(tenant, delivery, history)
  elseif delivery.history == '' and not backpressure.isOverSizeLimit(tenant, limits) then
    deliveries.setHistory(tenant, delivery, history)
    deliveries.eraseResponses(tenant, delivery)
  end
end

-- request has the flags of a delivery in a batch:
--
--   skipsHealth   the request has already counted toward the endpoint's health
--   isSplit       the failure may be another delivery's, so it does not count toward the retry limit
--   isBlocked     the delivery stays behind its predecessor, whose retry determines its own
local function applyResult(packed, sub, tenant, delivery, policy, request)
  local version, outcome, failureKind, latency, retryDelay, holdDuration, retryBase, errorMessage, history = readResult(packed)
  if sub.status == SubscriptionStatus.DELETED then
    return lifecycle.finish(sub, tenant, delivery, DeliveryStatus.CANCELLED)
  end
  if outcome ~= Outcome.INTERRUPTED then
    delivery.attemptCount, delivery.lastError = delivery.attemptCount + 1, errorMessage
    usage.addAttempts(tenant, 1)
    recordHistory(tenant, delivery, history, outcome, policy)
    if outcome ~= Outcome.TRANSFORM_FAILED then -- the statistics describe requests
      stats.increment(sub, tenant, outcome == Outcome.DELIVERED and stats.DELIVERED or stats.FAILED, latency)
    end
  end
  if outcome == Outcome.DELIVERED then
    if not request.skipsHealth then
      health.recordSuccess(sub, tenant)
    end
    return markDelivered(sub, tenant, delivery)
  elseif request.isBlocked then
    return
  end

  if holdDuration > 0 and version == sub.version then -- a replaced URL must not hold its successor
    sub.holdUntil = math.max(sub.holdUntil, now + holdDuration)
  end
  if outcome == Outcome.RETRY or outcome == Outcome.EXHAUSTED then
    delivery.failureCount = delivery.failureCount + (request.isSplit and 0 or 1)
    if version == sub.version and not request.skipsHealth then -- another version may have had another URL
      local failure = {seq = delivery.seq, kind = failureKind, error = errorMessage, retryBase = retryBase}
      health.recordFailure(sub, tenant, failure, policy)
    end
  end
  if outcome == Outcome.RETRY and sub.status == SubscriptionStatus.DISABLED then
    lifecycle.finish(sub, tenant, delivery, DeliveryStatus.DEAD, DeadReason.SUBSCRIPTION_DISABLED)
  elseif outcome == Outcome.EXHAUSTED then
    lifecycle.finish(sub, tenant, delivery, DeliveryStatus.DEAD, DeadReason.ATTEMPTS_EXHAUSTED)
  elseif outcome == Outcome.TRANSFORM_FAILED and version == sub.version then -- a newer version may have fixed it
    lifecycle.finish(sub, tenant, delivery, DeliveryStatus.DEAD, DeadReason.TRANSFORM_FAILED)
  else
    delivery.at = retryDelay > 0 and now + retryDelay or delivery.at
    queue.enqueue(sub, delivery)
    if retryDelay > Archive.SCHEDULE_HORIZON_MS then
      lifecycle.unpinForArchive(tenant, delivery.seq)
    end
  end
end

-- Applies the count results from ARGV[firstArg] on. For policy, see health.lua.
return function(firstArg, count, policy)
  local members = {}
  for i = 1, count do
    members[i] = string.sub(ARGV[firstArg + i - 1], 1, Size.LEASE)
  end
  local expiries = bulk.read('ZMSCORE', keys.leases, members, 1)
  local validLeases, results, validCount = {}, {}, 0
  for i = 1, #members do
    if expiries[i] then
      validCount = validCount + 1
      validLeases[validCount], results[validCount] = members[i], ARGV[firstArg + i - 1]
    elseif string.byte(members[i]) == Marker.BATCH_RESULT then
      recordBatchResult(ARGV[firstArg + i - 1], applyResult, policy)
    end
  end
  leases.release(validLeases, function(i, sub, tenant, delivery)
    applyResult(results[i], sub, tenant, delivery, policy, UNBATCHED)
  end)
end
