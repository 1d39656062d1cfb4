-- Runs one bounded step of a partition's background cleanup. Any node may call it at any time.
--
-- ARGV: event retention, idempotency window, and dead-letter and audit retention (0: unlimited), in milliseconds;
--   then the published notices to remove from the outbox
-- Returns: {has more (0 or 1), {the first notices in the outbox}, wake the worker (0 or 1), wake the archiver (0 or 1)}
local backlog = require('backlog')
local cleanup = require('cleanup')
local commit = require('commit')
local idempotency = require('idempotency')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local retention = require('retention')
local sendNotice = require('send_notice')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local BUDGET = 300 -- about the number of records to process
local ITEM_COST = 4 -- charged for each subscription or tenant, even if it has no work
local DELETED_TENANTS_PER_CALL, NOTICES_PER_CALL = 4, 50

local eventRetention, idempotencyWindow, deadLetterRetention = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local auditRetention = tonumber(ARGV[4])
local budget = BUDGET

-- Calls processItem, which returns the amount of work done, for each item until the budget is spent.
local function processWithinBudget(items, processItem)
  for _, item in ipairs(items) do
    if budget > 0 then
      budget = budget - ITEM_COST - processItem(item)
    end
  end
end

local function listDue(key, dueBy)
  return redis.call('ZRANGE', key, '-inf', dueBy, 'BYSCORE', 'LIMIT', 0, BUDGET / ITEM_COST)
end

redis.call('DEL', keys.repairLock)
for i = 5, #ARGV do
  redis.call('LREM', keys.noticeOutbox, 1, ARGV[i])
end

-- The commit requests another promotion for each subscription that still needs one.
local promotionUids = redis.call('SPOP', keys.promotionRequests, BUDGET / ITEM_COST)
subscriptions.loadWithTenants(promotionUids)
processWithinBudget(promotionUids, function(uid)
  local sub = subscriptions.loaded[uid]
  return sub and backlog.promote(sub, budget) or 0
end)
budget = BUDGET -- promotion must not starve the rest

processWithinBudget(listDue(keys.deadLetterNotices, now), function(uid)
  local sub = subscriptions.get(uid)
  local extra = subscriptions.getExtraFields(sub)
  if sub.deadCount > 0 and subscriptions.getUndeleted(uid) then
    sendNotice('dead_letters', sub, tenants.get(sub.tenantUid), {count = extra.unreported, dead = sub.deadCount})
  end
  extra.unreported, extra.unreportedSince, extra.reportedAt = nil, nil, now
  redis.call('ZREM', keys.deadLetterNotices, uid)
  return 0
end)
processWithinBudget(redis.call('SRANDMEMBER', keys.cleanupSubscriptions, BUDGET / ITEM_COST), function(uid)
  return cleanup.processSubscription(subscriptions.get(uid), budget)
end)
if deadLetterRetention > 0 and budget > 0 then
  local cutoff = '(' .. struct.pack('>I6', math.max(now - deadLetterRetention, 0))
  budget = budget - cleanup.cancelDeadLetters(redis.call('ZRANGE', keys.deadLetters, '-', cutoff, 'BYLEX', 'LIMIT', 0, budget))
end
if partition.backlogThreshold == 0 then -- otherwise events go to the archive, and expire there
  local auditUid = redis.call('HGET', keys.tenantUids, tenants.AUDIT_NAME)
  local oldestEntryAt = auditUid and auditRetention > 0 and tonumber(redis.call('ZSCORE', keys.retentionSchedule, auditUid))
  processWithinBudget({oldestEntryAt and oldestEntryAt < now - auditRetention and auditUid or nil}, function(uid)
    return retention.trimEvents(tenants.get(uid), now - auditRetention, idempotencyWindow, budget)
  end)
  processWithinBudget(listDue(keys.retentionSchedule, math.max(now - eventRetention - 1, 0)), function(uid)
    return uid == auditUid and 0 or retention.trimEvents(tenants.get(uid), now - eventRetention, idempotencyWindow, budget)
  end)
end
processWithinBudget(listDue(keys.idExpirySchedule, idempotency.getDueScore(idempotencyWindow)), function(uid)
  return idempotency.expire(tenants.get(uid), idempotencyWindow, budget)
end)
local deletedUids = redis.call('SRANDMEMBER', keys.deletedTenants, DELETED_TENANTS_PER_CALL)
processWithinBudget(deletedUids, function(uid)
  return cleanup.processTenant(tenants.get(uid), budget)
end)
commit.flushAll()

-- Deleted tenants count only if this call made progress: one that waits for attempts in flight needs no immediate sweep.
local hasMore = budget <= 0 or redis.call('EXISTS', keys.cleanupSubscriptions, keys.promotionRequests) > 0
  or deletedUids[1] and budget < BUDGET - ITEM_COST * #deletedUids
return {hasMore and 1 or 0, redis.call('LRANGE', keys.noticeOutbox, 0, NOTICES_PER_CALL - 1),
  #promotionUids > 0 and 1 or 0, redis.call('EXISTS', keys.restoreRequests, keys.archiveDeletions) > 0 and 1 or 0}
