-- Takes or renews the partition's archiver lease, and returns what its holder should do next.
--
-- ARGV: ArchiverOptions
-- Returns: {current time, archive generation}, and for the lease holder also
--   {{tenant uid, tenant name, trimCursor, {marked seq...}, {it is restored (0 or 1)...},
--     {EventRecord of each marked seq and then of the seqs after trimCursor...},
--     {the index of an event whose targets are in keys.overflowTargets...}}...};
--   {{tenant uid, subscription uid, first backlog position to restore or 0, backlog positions to restore,
--     restore scheduled deliveries (0 or 1), restore dead letters (0 or 1), backlogScan.findNext or {}, the queue's limit}...};
--   {uid of a deleted tenant...};
--   {the keys of deliveries and of event ids, the prefix of payload keys};
--   this call set keys.unconfirmedSave (0 or 1)
local archiveCopy = require('archive_copy')
local archiveRequests = require('archive_requests')
local backlog = require('backlog')
local backlogScan = require('backlog_scan')
local events = require('events')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local TENANTS_PER_CALL, TENANT_COST, REQUESTS_PER_CALL = 50, 4, 8
local MAX_OVERFLOW_BYTES = 1000 * Size.UID
-- An expired lease stays valid for this long unless another node takes it, so that a slow database still makes progress.
local EXPIRED_LEASE_MS = 10 * 60 * 1000

local readAcceptedAt = EventRecord.reader('acceptedAt')
local options = ArchiverOptions.decode(ARGV[1])
local budget, overflowBytes, hasCandidates = options.maxEvents, 0, false

-- Returns the acceptance time up to which the events after trimCursor go, or nil if the first of them is not due.
-- Younger events go along with a due one, since larger blocks compress better.
local function findCutoff(tenant, isUrgent)
  local oldest = tenant.trimCursor < tenant.headSeq and events.get(tenant.uid .. struct.pack('>I6', tenant.trimCursor + 1))
  local cutoff = now - (isUrgent and options.urgentAge or options.minAge)
  return oldest and oldest.acceptedAt <= (isUrgent and cutoff or now - options.maxAge) and cutoff or nil
end

-- Replaces each record's overflow marker with its targets, and returns the indexes of those records. It removes the
-- records after MAX_OVERFLOW_BYTES of targets.
local function expandTargets(fields, packedEvents)
  local indexes = {}
  for i = 1, #packedEvents do
    local packed = overflowBytes < MAX_OVERFLOW_BYTES and events.expandTargets(fields[i], packedEvents[i]) or nil
    if packed ~= packedEvents[i] then
      packedEvents[i], indexes[#indexes + 1], overflowBytes = packed, packed and i, overflowBytes + #(packed or '')
    end
  end
  return indexes
end

-- Reads the tenant's marked events, and then those after trimCursor that are due.
local function readTenant(tenant, isUrgent)
  local uid, cutoff, fields = tenant.uid, findCutoff(tenant, isUrgent), {}
  -- A bulk action marks events continuously, and must not keep the others in Redis.
  local maxMarked = cutoff and math.max(math.ceil(budget / 2), budget - tenant.headSeq + tenant.trimCursor) or budget
  local markedSeqs = tenant.unpinnedCount > 0 and redis.call('ZRANGE', keys.unpinnedPrefix .. uid, 0, maxMarked - 1) or {}
  local markedCount = #markedSeqs
  for i = 1, markedCount do
    fields[i] = uid .. markedSeqs[i]
  end
  local restoredFlags = fields[1] and redis.call('SMISMEMBER', keys.restoredEvents, unpack(fields)) or {}
  local pack, cursor, newCount = struct.pack, tenant.trimCursor, cutoff and tenant.headSeq - tenant.trimCursor or 0
  if hasCandidates and markedCount == 0 and newCount > budget and budget < options.maxEvents / 4 then
    budget = 0 -- it starts the next batch, instead of leaving a short block in this one
    return nil
  end
  for i = 1, math.min(newCount, budget - markedCount) do
    fields[markedCount + i] = pack('>c8I6', uid, cursor + i)
  end
  local packedEvents = events.readPacked(fields)
  while #packedEvents > markedCount and readAcceptedAt(packedEvents[#packedEvents]) > cutoff do
    packedEvents[#packedEvents] = nil
  end
  local overflowIndexes = expandTargets(fields, packedEvents)
  budget, hasCandidates = budget - TENANT_COST - #packedEvents, hasCandidates or packedEvents[1] ~= nil
  return {uid, tenant.name, cursor, markedSeqs, restoredFlags, packedEvents, overflowIndexes}
end

local function readEvictable()
  local rows, isListed = {}, {}
  local function addTenants(uids, isUrgent)
    for _, uid in ipairs(uids) do
      if budget > 0 and overflowBytes < MAX_OVERFLOW_BYTES and not isListed[uid] then
        isListed[uid], rows[#rows + 1] = true, readTenant(tenants.get(uid), isUrgent)
      end
    end
  end
  if options.isMemoryLow == 1 then
    addTenants(redis.call('ZRANGE', keys.trimmableTenants, 0, TENANTS_PER_CALL - 1, 'REV'), true)
  end
  local dueBy = now - options.maxAge
  addTenants(redis.call('ZRANGE', keys.retentionSchedule, '-inf', dueBy, 'BYSCORE', 'LIMIT', 0, TENANTS_PER_CALL), false)
  return rows
end

local function readRestoreRequests()
  local rows = {}
  for _, uid in ipairs(redis.call('SRANDMEMBER', keys.restoreRequests, REQUESTS_PER_CALL)) do
    local sub = subscriptions.get(uid)
    if sub and archiveRequests.needsRestore(sub) then
      local needsScheduled, needsDeadLetters = archiveRequests.getCleanupNeeds(sub)
      local position = backlog.needsRestore(sub) and subscriptions.getExtraFields(sub).archivedFrom or 0
      rows[#rows + 1] = {sub.tenantUid, uid, position, position > 0 and backlog.getResidentEnd(sub) - position + 1 or 0,
        needsScheduled and 1 or 0, needsDeadLetters and 1 or 0, backlogScan.findNext(sub) or {}, backlog.getQueueLimit(sub)}
    else
      redis.call('SREM', keys.restoreRequests, uid)
    end
  end
  return rows
end

local holder = redis.call('GET', keys.archiverLease)
local remaining = redis.call('PTTL', keys.archiverLease) - EXPIRED_LEASE_MS
if holder ~= options.token and remaining > 0 then
  return {now, partition.archiveGeneration}
elseif remaining < options.leaseDuration * 2 / 3 then
  redis.call('SET', keys.archiverLease, options.token, 'PX', options.leaseDuration + EXPIRED_LEASE_MS)
end

partition.backlogThreshold = options.backlogThreshold
local evictable, deletedUids = readEvictable(), redis.call('SRANDMEMBER', keys.archiveDeletions, REQUESTS_PER_CALL)
local setsUnconfirmed = (hasCandidates or deletedUids[1]) and redis.call('SET', keys.unconfirmedSave, '1', 'NX')
if hasCandidates then
  archiveCopy.begin(options.copyToken)
end
-- A WAIT follows, so that nothing is archived that a failover could undo.
partition.flush(evictable[1] ~= nil)
return {now, partition.archiveGeneration, evictable, readRestoreRequests(), deletedUids,
  {keys.deliveries, keys.eventIds, keys.payloadsPrefix}, setsUnconfirmed and 1 or 0}
