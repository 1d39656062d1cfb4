-- Tells the sweeper which backlogs to promote, and the archiver which subscriptions need deliveries restored.
local backlog = require('backlog')
local backlogScan = require('backlog_scan')
local keys = require('keys')
local partition = require('partition')
local subscriptions = require('subscriptions')

local archiveRequests = {}

-- Returns whether cleanup must finish the subscription's scheduled deliveries, and its dead letters, that are in the archive.
function archiveRequests.getCleanupNeeds(sub)
  local isDeleted = sub.status == SubscriptionStatus.DELETED
  if not isDeleted and sub.status ~= SubscriptionStatus.DISABLED then
    return false, false
  end
  local extra = subscriptions.getExtraFields(sub)
  return extra.archivedScheduled ~= nil, isDeleted and extra.archivedDead ~= nil
end

function archiveRequests.needsRestore(sub)
  local needsScheduled, needsDeadLetters = archiveRequests.getCleanupNeeds(sub)
  return needsScheduled or needsDeadLetters or sub.backlogCount > 0 and (backlog.needsRestore(sub) or backlogScan.findNext(sub))
end

function archiveRequests.update(sub)
  if sub.backlogCount == 0 and sub.status == SubscriptionStatus.ACTIVE then
    return -- the common case
  end
  if backlog.countPromotable(sub) > 0 and not backlog.isWaitingForRestore(sub) then
    redis.call('SADD', keys.promotionRequests, sub.uid)
    partition.needsSweep = true
  end
  if archiveRequests.needsRestore(sub) and redis.call('SADD', keys.restoreRequests, sub.uid) == 1 then
    partition.needsSweep = true -- the sweep's reply wakes the archiver
  end
end

return archiveRequests
