-- Makes a replay idempotent across requests. A replay visits events in order of seq, so it records the last seq that each
-- of its actions has processed, and a repeated batch skips the events up to it.
local keys = require('keys')

local TTL_SECONDS = 60 * 60 -- longer than the console retains a submission

local replayProgress = {}

function replayProgress.getLastSeq(operationId, actionName)
  return tonumber(redis.call('HGET', keys.replayProgressPrefix .. operationId, actionName)) or 0
end

-- Returns the number of deliveries that the replay has queued so far.
function replayProgress.advance(operationId, actionName, lastSeq, appliedCount)
  local key = keys.replayProgressPrefix .. operationId
  redis.call('HSET', key, actionName, string.format('%d', lastSeq))
  redis.call('EXPIRE', key, TTL_SECONDS)
  return redis.call('HINCRBY', key, 'count', appliedCount)
end

return replayProgress
