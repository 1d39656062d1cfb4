-- Writes a script's buffered changes. Every loaded subscription is rescheduled, so no change can leave one unscheduled.
local archiveRequests = require('archive_requests')
local deliveries = require('deliveries')
local events = require('events')
local partition = require('partition')
local queue = require('queue')
local schedule = require('schedule')
local stats = require('stats')
local subscriptions = require('subscriptions')
local tenantLimits = require('tenant_limits')
local tenants = require('tenants')

local commit = {}
local uids, loaded, isIdle = subscriptions.fields, subscriptions.loaded, subscriptions.isIdle

function commit.updateSchedules()
  for i = 1, #uids do
    local sub = loaded[uids[i]]
    if sub and not isIdle(sub) then
      schedule.update(sub, tenants.get(sub.tenantUid))
    end
  end
end

-- Set forceWrite if a WAIT command may follow the script; see partition.flush.
function commit.flushAll(forceWrite)
  events.flushAll()
  deliveries.flush()
  for i = 1, #uids do
    local sub = loaded[uids[i]]
    if sub and not isIdle(sub) then
      queue.flush(sub)
      if partition.backlogThreshold > 0 then
        archiveRequests.update(sub)
      end
      schedule.update(sub, tenants.get(sub.tenantUid))
    end
  end
  schedule.flush()
  stats.flush()
  subscriptions.flush()
  tenantLimits.flush()
  tenants.updateSizeIndexes()
  tenants.flush()
  partition.flush(forceWrite)
end

return commit
