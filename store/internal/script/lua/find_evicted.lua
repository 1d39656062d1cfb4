-- Finds the events that may be in the archive, as the first step of restoring them.
--
-- ARGV: event field...
-- Returns: {current time, the archiver is behind (0 or 1), {event field...}}
local events = require('events')
local now = require('clock')
local partition = require('partition')
local tenants = require('tenants')

-- The count includes redriven events that are about to be delivered, so a bulk redrive follows a fast endpoint's pace,
-- and its deliveries do not return to the archive as a backlog.
local MAX_UNCHECKED_EVENTS = 2 * Archive.BACKLOG_THRESHOLD

local fields, isBehind = {}, false
for i, packed in ipairs(events.readPacked(ARGV)) do
  local tenant = not packed and tenants.get(string.sub(ARGV[i], 1, Size.UID))
  if tenant and tenants.mayBeArchived(tenant, string.sub(ARGV[i], Size.UID + 1)) then
    fields[#fields + 1] = ARGV[i]
    isBehind = isBehind or tenant.unpinnedCount > MAX_UNCHECKED_EVENTS
      or tenant.unpinnedCount > 0 and partition.backlogThreshold <= Archive.LOW_BACKLOG_THRESHOLD
  end
end
return {now, isBehind and 1 or 0, fields}
