-- Runs one step of a scan from backlogScan.findNext, after the archiver has restored the deliveries that it does not skip.
-- It does nothing if the scan is no longer the next one, which also makes it idempotent.
--
-- ARGV: lease token, subscription uid, the last position that is restored or 0 for all, then the scan: its first
--   position, the key that catches up or '', skipped key...
-- Returns: {}
local backlog = require('backlog')
local backlogScan = require('backlog_scan')
local checkArchiverLease = require('check_archiver_lease')
local commit = require('commit')
local deliveries = require('deliveries')
local events = require('events')
local lifecycle = require('lifecycle')
local queue = require('queue')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local ENTRIES_PER_CALL, FIRST_SKIPPED_ARG = 300, 6

local sub, restoredThrough, first, catchUpKey = subscriptions.get(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]

local function isCurrent(scan)
  return scan and scan[1] == first and scan[2] == catchUpKey
    and cmsgpack.pack(scan[3]) == cmsgpack.pack({unpack(ARGV, FIRST_SKIPPED_ARG)})
end

-- Promotes or skips the entries up to last. Returns the last position that it has covered.
local function scanEntries(state, last, skippedCount)
  local entries, eventFields, deliveryFields = queue.listBacklog(sub, first, last, ENTRIES_PER_CALL), {}, {}
  for i, entry in ipairs(entries) do
    eventFields[i], deliveryFields[i] = sub.tenantUid .. string.sub(entry, -Size.SEQ), sub.uid .. string.sub(entry, -Size.SEQ)
  end
  events.load(eventFields)
  deliveries.load(deliveryFields)
  local promotableCount, keyLimit = backlogScan.countPromotable(sub, state), backlog.getQueueLimit(sub)
  for i, entry in ipairs(entries) do
    local position, key = queue.getOrderIndex(entry), select(3, events.decodeOptions(events.loaded[eventFields[i]].metadata))
    local isSelected = catchUpKey == '' and not state.skipped[key] or catchUpKey ~= '' and key == catchUpKey
    local isFull = isSelected and key ~= '' and queue.countOrdered(sub, key) >= keyLimit
    if promotableCount == 0 or isFull and catchUpKey ~= '' or isFull and skippedCount == backlogScan.MAX_SKIPPED_KEYS then
      for j = i, #entries do -- they may have been restored for this scan
        lifecycle.unpinEvent(tenants.get(sub.tenantUid), string.sub(entries[j], -Size.SEQ))
      end
      return position - 1
    elseif isFull then
      state.skipped[key], skippedCount = position - 1, skippedCount + 1
    end
    if isSelected and not isFull then
      backlog.promoteOne(sub, deliveries.loaded[deliveryFields[i]], key)
      promotableCount = promotableCount - 1
    else
      lifecycle.unpinEvent(tenants.get(sub.tenantUid), string.sub(entry, -Size.SEQ))
    end
  end
  return #entries == ENTRIES_PER_CALL and queue.getOrderIndex(entries[#entries]) or last
end

local rejection = checkArchiverLease(ARGV[1])
if rejection then
  return rejection
end
local scan = sub and backlogScan.findNext(sub)
if isCurrent(scan) then
  local state = backlogScan.getState(sub)
  local last = math.min(restoredThrough > 0 and restoredThrough or math.huge,
    catchUpKey == '' and sub.orderIndex or state.through)
  subscriptions.getExtraFields(sub).scan, state.baseCount = state, math.min(state.baseCount, backlog.getQueuedCount(sub))
  local position = scanEntries(state, last, #scan[3])
  if catchUpKey == '' then
    state.through = position
  else
    state.skipped[catchUpKey] = position < state.through and position or nil
  end
end
commit.flushAll()
return {}
