-- Computes each subscription's ScheduleState, and keeps it in the matching index. One that is paused, rate-limited,
-- down or at its concurrency limit is not READY, so its backlog does not slow the others.
--
-- Ready subscriptions are served by fair queuing, in order of virtual time. Each gets its tenant's next virtual time,
-- which is never behind the partition's. A tenant with 10,000 busy subscriptions thus alternates with a tenant with one.
local batching = require('batching')
local bulk = require('bulk')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local queue = require('queue')
local subscriptions = require('subscriptions')

local SUBSCRIPTIONS_PER_POP = 16

local schedule = {}
local newlyReady = {} -- READY subscriptions that are not yet in keys.readySubscriptions

-- Returns how many more attempts the subscription may have in flight.
function schedule.getFreeSlots(sub)
  return (sub.health == HealthState.DOWN and 1 or math.min(sub.window, sub.maxInFlight)) - sub.inFlightCount
end

-- Returns the subscription's ScheduleState, and its wake-up time, which is 0 unless it is WAITING.
local function computeState(sub, tenant)
  local dueAt = queue.getNextDueAt(sub)
  if sub.status == SubscriptionStatus.DELETED then
    local hasWork = dueAt > 0 or sub.deadCount > (subscriptions.getExtraFields(sub).archivedDead or 0)
      or sub.pendingCount + sub.deadCount + sub.inFlightCount == 0
    return hasWork and ScheduleState.CLEANUP or ScheduleState.IDLE, 0
  elseif dueAt == 0 or sub.status == SubscriptionStatus.PAUSED or tenant.deleted == 1 then
    return ScheduleState.IDLE, 0
  elseif sub.status == SubscriptionStatus.DISABLED then
    return ScheduleState.CLEANUP, 0
  elseif schedule.getFreeSlots(sub) <= 0 then
    return ScheduleState.IDLE, 0
  elseif sub.batchSize > 0 then
    dueAt = batching.getReadyAt(sub, dueAt)
  end
  local wakeAt = math.max(dueAt, sub.holdUntil, sub.probeAt, math.ceil(sub.rateLimitAt), sub.deferredUntil or 0)
  if wakeAt <= now then
    return ScheduleState.READY, 0
  end
  return ScheduleState.WAITING, wakeAt
end

schedule.computeState = computeState

function schedule.update(sub, tenant)
  local oldState = sub.scheduleState
  if oldState == ScheduleState.IDLE and sub.nextDueAt == 0 and not sub.bufferedDue
    and sub.status == SubscriptionStatus.ACTIVE then
    return -- the common case: an empty queue
  end
  local state, wakeAt = computeState(sub, tenant)
  if state == oldState and wakeAt == sub.wakeAt then
    return
  end
  if oldState == ScheduleState.CLEANUP then
    redis.call('SREM', keys.cleanupSubscriptions, sub.uid)
  elseif oldState ~= ScheduleState.IDLE and oldState ~= state then
    redis.call('ZREM', oldState == ScheduleState.READY and keys.readySubscriptions or keys.waitingSubscriptions, sub.uid)
  end
  sub.scheduleState, sub.wakeAt = state, wakeAt

  if state == ScheduleState.READY then
    if not sub.keepsVirtualTime then
      tenant.virtualTime = math.max(tenant.virtualTime, partition.virtualTime) + 1
      sub.virtualTime = tenant.virtualTime
    end
    newlyReady[#newlyReady + 1], partition.hasNewlyReady = sub, true
  elseif state == ScheduleState.WAITING then
    redis.call('ZADD', keys.waitingSubscriptions, wakeAt, sub.uid)
    partition.setTimer(wakeAt)
  elseif state == ScheduleState.CLEANUP then
    redis.call('SADD', keys.cleanupSubscriptions, sub.uid)
    partition.needsSweep = true
  end
end

function schedule.flush()
  local args = {}
  for i = 1, #newlyReady do
    args[i * 2 - 1], args[i * 2] = newlyReady[i].virtualTime, newlyReady[i].uid
  end
  bulk.write('ZADD', keys.readySubscriptions, args)
  newlyReady = {}
end

local function popStored(count)
  local popped, subs = redis.call('ZPOPMIN', keys.readySubscriptions, count), {}
  for i = 1, #popped / 2 do
    subs[i] = popped[i * 2 - 1]
  end
  subscriptions.loadWithTenants(subs)
  for i = 1, #subs do
    subs[i] = subscriptions.loaded[subs[i]]
    subs[i].virtualTime = tonumber(popped[i * 2])
  end
  return subs, #subs == count
end

function schedule.hasStoredReady()
  return redis.call('EXISTS', keys.readySubscriptions) == 1
end

-- Removes and returns up to limit ready subscriptions, and whether more may be ready. If all fit within limit and
-- keys.readySubscriptions is empty, they are not written to Redis.
function schedule.popReady(limit)
  local subs, hasMore = newlyReady, false
  if #newlyReady <= limit and not schedule.hasStoredReady() then
    newlyReady = {}
  else
    schedule.flush()
    subs, hasMore = popStored(math.min(SUBSCRIPTIONS_PER_POP, limit))
  end
  for i = 1, #subs do
    subs[i].scheduleState, partition.virtualTime = ScheduleState.IDLE, math.max(partition.virtualTime, subs[i].virtualTime)
  end
  return subs, hasMore
end

return schedule
