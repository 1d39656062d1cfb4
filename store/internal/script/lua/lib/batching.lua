-- Decides when a batched subscription (sub.batchSize > 0) may be claimed, and how large its batches may be.
--
-- New events wait for their batch in the subscription's queue, so max_wait holds no lease. Counters estimate when a batch
-- is full, and the claim checks the estimate. Deliveries that were due before the waiting ones, such as retries, do not wait.
--
-- The state is the extra field "batch". Its keys are part of the storage format:
--
--   maxWait, maxBytes              the subscription's settings
--   waitingSince                   the due time of the oldest waiting delivery; nil if none is waiting
--   waitingCount, waitingBytes     of the waiting deliveries
--   reducedBytes, reducedUntil     a lower maxBytes after a 413 response, and its expiry
local now = require('clock')
local subscriptions = require('subscriptions')

local REDUCTION_MS = 10 * 60 * 1000

local batching = {}

local function getState(sub)
  return subscriptions.getExtraFields(sub).batch
end

-- settings is a SaveSubscriptionOptions. Waiting deliveries keep waiting, and the next claim checks them against it.
function batching.configure(sub, settings)
  local extra = subscriptions.getExtraFields(sub)
  sub.batchSize = settings.batchSize
  extra.batch = sub.batchSize > 0 and {
    maxWait = settings.batchMaxWait, maxBytes = settings.batchMaxBytes,
    waitingSince = extra.batch and extra.batch.waitingSince, waitingCount = sub.batchSize, waitingBytes = 0,
  } or nil
end

function batching.getMaxBytes(sub)
  local state = getState(sub)
  return state.reducedBytes and now < state.reducedUntil and state.reducedBytes or state.maxBytes
end

function batching.reduceMaxBytes(sub, bytes)
  local state = getState(sub)
  state.reducedBytes, state.reducedUntil = math.min(bytes, batching.getMaxBytes(sub)), now + REDUCTION_MS
end

function batching.addWaiting(sub, dataSize)
  local state = getState(sub)
  if not state.waitingSince then
    state.waitingSince, state.waitingCount, state.waitingBytes = now, 0, 0
  end
  state.waitingCount, state.waitingBytes = state.waitingCount + 1, state.waitingBytes + dataSize + Limit.ENVELOPE_BYTES
end

function batching.clearWaiting(sub)
  getState(sub).waitingSince = nil
end

-- Makes the next claim check the queue, even if the waiting deliveries do not fill a batch.
function batching.skipWait(sub)
  getState(sub).waitingCount = sub.batchSize
end

-- Returns whether a batch that is not full must wait for more deliveries. If so, it corrects the counters.
-- dueAt is the due time of its first delivery.
function batching.deferPartial(sub, dueAt, count, bytes)
  local state = getState(sub)
  if not state.waitingSince or dueAt < state.waitingSince or dueAt + state.maxWait <= now then
    return false
  end
  state.waitingSince, state.waitingCount, state.waitingBytes = dueAt, count, bytes
  return true
end

-- Returns when the subscription may be claimed. dueAt is the earliest due time in its queue.
function batching.getReadyAt(sub, dueAt)
  local state = getState(sub)
  if not state.waitingSince or dueAt < state.waitingSince
    or state.waitingCount >= sub.batchSize or state.waitingBytes >= batching.getMaxBytes(sub) then
    return dueAt
  end
  return math.max(dueAt, state.waitingSince + state.maxWait)
end

return batching
