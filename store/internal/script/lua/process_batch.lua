-- The hot path: records attempt results, stores events and claims due deliveries. Any of the three may be empty.
-- A delivery that can start immediately is leased by the call that stores it, and is never written to a queue.
--
-- ARGV: BatchHeader, (AttemptResult or BatchResult)..., then a PublishHeader and a payload for each event
-- Returns: {current time, milliseconds until the next poll or -1 if nothing is scheduled, needs sweep (0 or 1),
--   publish outcomes (see publish.lua), inline claims, stored claims, batch leases (see claim_reply.lua)}
--
-- Idempotent: a result needs its lease, events are deduplicated by id, and a retry first revokes its token's leases.
local claimReply = require('claim_reply')
local claims = require('claim')
local commit = require('commit')
local keys = require('keys')
local leases = require('leases')
local now = require('clock')
local partition = require('partition')
local publishEvents = require('publish')
local recordResults = require('record_results')
local subscriptions = require('subscriptions')

local TIMERS_PER_CALL = 250

local header = BatchHeader.decode(ARGV[1])

local function listDue(key, dueBy)
  return redis.call('ZRANGE', key, '-inf', dueBy, 'BYSCORE', 'LIMIT', 0, TIMERS_PER_CALL)
end

-- Revokes expired leases, reschedules the waiting subscriptions that are due, and recomputes nextTimerAt.
local function processTimers()
  leases.revoke(listDue(keys.leases, math.min(header.revokeUntil, now)), Limit.BATCHED_DELIVERIES_PER_CALL)
  subscriptions.loadWithTenants(listDue(keys.waitingSubscriptions, now))
  commit.updateSchedules()
  partition.nextTimerAt = 0
  for _, key in ipairs({keys.leases, keys.waitingSubscriptions}) do
    local earliest = redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')
    if earliest[1] then
      partition.setTimer(tonumber(earliest[2]))
    end
  end
end

if header.resultCount > 0 then
  recordResults(2, header.resultCount, header)
end
if header.isRetry == 1 then
  leases.revokeByToken(header.token)
end
if partition.nextTimerAt > 0 and partition.nextTimerAt <= now then
  processTimers()
end
claims.begin(header)
local outcomes, newEvents = publishEvents(2 + header.resultCount, header)

local hasMore = true
if header.slots > 0 then
  commit.updateSchedules()
  partition.hasNewlyReady = false
  hasMore = claims.claimQueued(newEvents)
  leases.flush()
end
commit.flushAll(#outcomes > 0)

local pollDelay = (hasMore or partition.hasNewlyReady) and 0
  or partition.nextTimerAt > 0 and math.max(partition.nextTimerAt - now, 0)
  or -1
return {now, pollDelay, partition.needsSweep and 1 or 0, outcomes, claimReply.build()}
