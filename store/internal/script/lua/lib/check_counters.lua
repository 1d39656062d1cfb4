-- The steps of check_store.lua that verify counters and schedules. The compare steps take a recount from Go.
local faults = require('faults')
local keys = require('keys')
local partition = require('partition')
local schedule = require('schedule')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local steps = {}

local function compareCounter(owner, name, expected, tenant, label)
  if owner[name] ~= expected and faults.add('counter', tenant, '%s%s is %d; expected %d', label, name, owner[name], expected) then
    owner[name] = expected
  end
end

local function raiseCounter(owner, name, minimum, tenant, label)
  if owner[name] < minimum then
    compareCounter(owner, name, minimum, tenant, label)
  end
end

local function isInScheduleIndex(sub, tenant)
  if sub.scheduleState == ScheduleState.IDLE then
    return schedule.computeState(sub, tenant) == ScheduleState.IDLE
  elseif sub.scheduleState == ScheduleState.CLEANUP then
    return redis.call('SISMEMBER', keys.cleanupSubscriptions, sub.uid) == 1
  end
  return redis.call('ZSCORE',
    sub.scheduleState == ScheduleState.READY and keys.readySubscriptions or keys.waitingSubscriptions, sub.uid)
end

local function checkSubscription(sub, tenant)
  compareCounter(sub, 'inFlightCount', select(2, faults.readLeases())[sub.uid] or 0, tenant, 'subscription ' .. sub.id .. ': ')
  local first = redis.call('ZRANGE', keys.queuePrefix .. sub.uid, 0, 0)[1]
  local dueAt = first and struct.unpack('>I6', first)
  if first and (sub.nextDueAt == 0 or sub.nextDueAt > dueAt) and faults.add('schedule', tenant,
    'subscription %s: nextDueAt is %d; expected 1 to %d', sub.id, sub.nextDueAt, dueAt) then
    sub.nextDueAt = dueAt
  end
  if not isInScheduleIndex(sub, tenant) and faults.add('schedule', tenant, 'subscription %s has work, but is not scheduled',
    sub.id) then
    sub.scheduleState, sub.wakeAt = ScheduleState.IDLE, 0 -- the commit schedules it
  end
end

function steps.checkSubscriptions(args)
  local tenant = tenants.get(args.tenant)
  for _, uid in ipairs(args.uids) do
    local sub = subscriptions.get(uid)
    if sub then
      checkSubscription(sub, tenant)
    end
  end
end

function steps.checkTenant(args)
  local tenant, leaseCount = tenants.get(args.tenant), 0
  if not tenant then
    return
  end
  for uid, count in pairs(select(2, faults.readLeases())) do
    local sub = subscriptions.get(uid)
    leaseCount = leaseCount + (sub and sub.tenantUid == tenant.uid and count or 0)
  end
  compareCounter(tenant, 'inFlightCount', leaseCount, tenant, '')
  compareCounter(tenant, 'unpinnedCount', redis.call('ZCARD', keys.unpinnedPrefix .. tenant.uid), tenant, '')
  local entry, hasDeadLetters = tenants.getListEntry(tenant), tenant.deadCount > 0
  if (redis.call('ZSCORE', keys.tenantsWithDeadLetters, entry) ~= false) ~= hasDeadLetters
    and faults.add('dead_letter_index', tenant, '%s disagrees with deadCount %d', keys.tenantsWithDeadLetters,
      tenant.deadCount) then
    if hasDeadLetters then
      redis.call('ZADD', keys.tenantsWithDeadLetters, '0', entry)
    else
      redis.call('ZREM', keys.tenantsWithDeadLetters, entry)
    end
  end
  if (tenant.trimCursor < tenant.headSeq or tenant.unpinnedCount > 0) and not redis.call('ZSCORE', keys.retentionSchedule,
    tenant.uid)
    and faults.add('schedule', tenant, 'its events are not scheduled for trimming or eviction') then
    tenants.scheduleRetentionCheck(tenant)
  end
end

function steps.checkTimers()
  for _, key in ipairs({keys.leases, keys.waitingSubscriptions}) do
    local dueAt = tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2])
    if dueAt and (partition.nextTimerAt == 0 or partition.nextTimerAt > dueAt)
      and faults.add('schedule', nil, 'nextTimerAt is %d; expected at most %d, for %s', partition.nextTimerAt, dueAt, key) then
      partition.setTimer(dueAt)
    end
  end
end

-- Returns {} if the tenant does not exist. The digest changes with any of its counters.
function steps.readTenant(args)
  local tenant = tenants.get(args.tenant)
  return tenant and {redis.sha1hex(redis.call('HGET', keys.tenants, tenant.uid)), tenant.name, tenant.deleted,
    tenant.floorSeq, tenant.trimCursor, tenant.headSeq}
end

function steps.readPartition()
  return {redis.sha1hex(PartitionRecord.encode(partition))}
end

local function compareBacklog(sub, tenant, tally, label)
  local extra = subscriptions.getExtraFields(sub)
  if faults.isRepair then -- the backlog may have gained entries that the scan has passed
    extra.scan = nil
  end
  for _, name in ipairs({'archivedScheduled', 'archivedDead'}) do
    local counts = {[name] = extra[name] or 0}
    compareCounter(counts, name, tally[name], tenant, label)
    extra[name] = counts[name] > 0 and counts[name] or nil
  end
  if tally.archivedFrom > 0 and (extra.archivedFrom or math.huge) > tally.archivedFrom and faults.add('stranded', tenant,
    '%sits backlog skips position %d, which is in the archive', label, tally.archivedFrom) then
    extra.archivedFrom = tally.archivedFrom
  end
  if tally.backlogFrom > 0 and (extra.promotedThrough or math.huge) >= tally.backlogFrom and faults.add('counter', tenant,
    '%spromotedThrough is %d; expected less than %d', label, extra.promotedThrough or 0, tally.backlogFrom) then
    extra.promotedThrough = tally.backlogFrom - 1
  elseif faults.isRepair and tally.backlogFrom > 0 then -- lost deliveries may have left a gap, which would stop promotion
    extra.promotedThrough = tally.backlogFrom - 1
  end
end

function steps.compareSubscriptions(args)
  local tenant = tenants.get(args.tenant)
  for _, tally in ipairs(args.tallies) do
    local sub = subscriptions.get(tally.uid)
    if sub then
      local label = 'subscription ' .. sub.id .. ': '
      for _, name in ipairs({'pendingCount', 'deadCount', 'backlogCount'}) do
        compareCounter(sub, name, tally[name], tenant, label)
      end
      raiseCounter(sub, 'orderIndex', tally.orderIndex, tenant, label)
      raiseCounter(sub, 'newestSeq', tally.newestSeq, tenant, label)
      compareBacklog(sub, tenant, tally, label)
    end
  end
end

-- Compares the counters of the tenant, or of the partition if args.tenant is ''.
function steps.compareTotals(args)
  local tenant = args.tenant ~= '' and tenants.get(args.tenant)
  if tenant or args.tenant == '' then
    for _, name in ipairs({'pendingCount', 'deadCount'}) do
      compareCounter(tenant or partition, name, args[name], tenant, tenant and '' or keys.partitionState .. ': ')
    end
  end
end

return steps
