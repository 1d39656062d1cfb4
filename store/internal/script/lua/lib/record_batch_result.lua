-- Applies a BatchResult, unless its lease no longer exists.
local batching = require('batching')
local keys = require('keys')
local leases = require('leases')
local queue = require('queue')

local readOutcome = AttemptResult.reader('outcome')

local function splitResults(packed)
  local results, offset = {}, 1
  while offset <= #packed do
    results[#results + 1], offset = struct.unpack('>I4c0', packed, offset)
  end
  return results
end

-- applyResult applies one delivery's AttemptResult; see record_results.lua.
return function(packed, applyResult, policy)
  local batch = BatchResult.decode(packed)
  if not redis.call('ZSCORE', keys.leases, batch.lease) then
    return
  end
  local results, request = splitResults(batch.results), {isSplit = batch.isSplit == 1}
  local sub = leases.releaseBatch(batch.lease, function(i, sub, tenant, delivery)
    local outcome = readOutcome(results[i])
    local isFailure = outcome == Outcome.RETRY or outcome == Outcome.EXHAUSTED
    request.isBlocked = outcome ~= Outcome.DELIVERED and queue.isBlocked(sub, delivery)
    applyResult(results[i], sub, tenant, delivery, policy, request)
    request.skipsHealth = request.skipsHealth or outcome == Outcome.DELIVERED or isFailure and not request.isBlocked
    if batch.splitLevel > 0 and delivery.status == DeliveryStatus.PENDING then
      delivery.deadReason = batch.splitLevel
    end
  end)
  if sub.batchSize > 0 and batch.splitLevel > 0 then
    batching.skipWait(sub)
    if batch.reducedBytes > 0 then
      batching.reduceMaxBytes(sub, batch.reducedBytes)
    end
  end
end
