-- When blocked ordering keys fill a subscription's queue, its backlog stops, and would delay all other keys. The archiver
-- then scans ahead, and scan_backlog.lua promotes the deliveries of the other keys. Those of a key that has a full ordering
-- queue are skipped and keep their positions. Once that key has room again, a scan for it alone catches up.
--
-- The subscription's extra field `scan` has:
--
--   through     up to this position, only the skipped keys have entries in the backlog
--   skipped     for each such key, a position up to which it has no entry
--   baseCount   the lowest count of queued deliveries since the scan began
local backlog = require('backlog')
local queue = require('queue')
local subscriptions = require('subscriptions')

local backlogScan = {MAX_SKIPPED_KEYS = 32}

function backlogScan.getState(sub)
  return subscriptions.getExtraFields(sub).scan or {through = 0, skipped = {}, baseCount = backlog.getQueuedCount(sub)}
end

-- Returns how many more deliveries the scan may promote. If too many keys are blocked, memory bounds it too.
function backlogScan.countPromotable(sub, state)
  return state.baseCount + backlog.getBlockedLimit(sub) - backlog.getQueuedCount(sub)
end

-- Returns nil, or the next scan as {its first position, the key that catches up or '', {skipped key...}}.
function backlogScan.findNext(sub)
  if sub.ordered == 0 or not backlog.isStopped(sub) then
    return nil
  end
  local state, promotedThrough, skippedKeys = backlogScan.getState(sub), subscriptions.getExtraFields(sub).promotedThrough, {}
  if backlogScan.countPromotable(sub, state) <= 0 then
    return nil
  end
  for key in pairs(state.skipped) do
    skippedKeys[#skippedKeys + 1] = key
  end
  table.sort(skippedKeys)
  for _, key in ipairs(skippedKeys) do
    if queue.countOrdered(sub, key) <= backlog.getQueueLimit(sub) / 2 then
      return {math.max(state.skipped[key], promotedThrough) + 1, key, skippedKeys}
    end
  end
  local position = math.max(state.through, promotedThrough) + 1
  return position <= sub.orderIndex and #skippedKeys < backlogScan.MAX_SKIPPED_KEYS and {position, '', skippedKeys} or nil
end

-- Starts the scan again if it has skipped the key, so that an erased key is not stored.
function backlogScan.forgetKey(sub, orderingKey)
  local state = subscriptions.getExtraFields(sub).scan
  if state and state.skipped[orderingKey] then
    state.through, state.skipped = 0, {}
  end
end

return backlogScan
