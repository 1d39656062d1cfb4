-- The cache of SubscriptionRecords, by uid. The URL, filter and secrets are in keys.definitions, which only Go decodes.
--
-- A loaded record can also have fields that are not stored: bufferedDue and bufferedScheduled (queue.lua);
-- virtualTime, keepsVirtualTime and deferredUntil (schedule.lua); and decodedExtraFields.
local keys = require('keys')
local newLazyDetails = require('lazy_details')
local newRecordCache = require('record_cache')
local now = require('clock')
local tenants = require('tenants')

local INITIAL_WINDOW = 4

local packListEntry = ListEntry.writer('createdAt', 'uid')

local LAZY_DETAILS = newLazyDetails(SubscriptionDetails.decodeInto)

local function decode(packed, uid)
  local sub = SubscriptionRecord.decode(packed)
  sub.uid = uid
  return setmetatable(sub, LAZY_DETAILS)
end

local function computeIsIdle(sub)
  return sub.status == SubscriptionStatus.ACTIVE and sub.health == HealthState.HEALTHY
    and sub.responsiveness == Responsiveness.RESPONSIVE and sub.ordered == 0 and sub.batchSize == 0
    and sub.scheduleState == ScheduleState.IDLE and sub.nextDueAt == 0 and sub.backlogCount == 0
    and sub.rateLimitInterval == 0 and sub.rateLimitAt <= now and sub.holdUntil <= now
end

local function encode(sub)
  if sub.details then
    return SubscriptionRecord.encode(sub)
  end
  if sub.decodedExtraFields then
    sub.extraFields = cmsgpack.pack(sub.decodedExtraFields)
  end
  sub.wasIdle, sub.details = computeIsIdle(sub) and 1 or 0, SubscriptionDetails.encode(sub)
  local packed = SubscriptionRecord.encode(sub)
  sub.details = false -- the decoded fields remain the source of truth
  return packed
end

local subscriptions = newRecordCache(keys.subscriptions, decode, encode)

subscriptions.encode = encode

function subscriptions.newRecord(uid)
  local sub = SubscriptionRecord.decode(SubscriptionRecord.EMPTY)
  SubscriptionDetails.reset(sub)
  sub.uid, sub.window, sub.details = uid, INITIAL_WINDOW, false
  return sub
end

-- Returns true only if the subscription is healthy, nothing is queued for it, and only its concurrency limit can delay
-- a new delivery. It does not decode the details, and returns false once this script may have changed them.
function subscriptions.isIdle(sub)
  return sub.details and sub.wasIdle == 1 and sub.status == SubscriptionStatus.ACTIVE
end

function subscriptions.loadWithTenants(uids)
  subscriptions.load(uids)
  local tenantUids = {}
  for i = 1, #uids do
    local sub = subscriptions.loaded[uids[i]]
    tenantUids[#tenantUids + 1] = sub and sub.tenantUid or nil
  end
  tenants.load(tenantUids)
end

-- Returns the subscription's rarely used fields, as a table that is saved with it. The table is stored as MessagePack,
-- so its keys are part of the storage format:
--
--   lastError                    the error of the latest failed attempt
--   failures, outage             streaks of all failures, and of outages and timeouts; see health.lua
--   probeGap                     the interval between probes while the circuit is open, in milliseconds
--   disabledReason, disabledAt
--   unreported, reportedAt       the count of dead letters since the last notice, and the time of that notice
--   unreportedSince              the time of the first of those dead letters
--   awaitsRecovery               true from a down or disabled notice until the recovered notice
--   filterSize
--   promotedThrough, archivedFrom, archivedScheduled, archivedDead: see backlog.lua
--   batch                        see batching.lua
function subscriptions.getExtraFields(sub)
  if not sub.decodedExtraFields then
    sub.decodedExtraFields = sub.extraFields == '' and {} or cmsgpack.unpack(sub.extraFields)
  end
  return sub.decodedExtraFields
end

-- Returns how many deliveries the requests of the subscription's concurrency window can carry.
function subscriptions.getMaxDeliveriesInFlight(sub)
  return sub.window * math.max(sub.batchSize, 1)
end

function subscriptions.getFilterSize(sub)
  return subscriptions.getExtraFields(sub).filterSize or 0
end

function subscriptions.setFilterSize(sub, tenant, size)
  tenant.totalFilterSize = tenant.totalFilterSize - subscriptions.getFilterSize(sub) + size
  subscriptions.getExtraFields(sub).filterSize = size > 0 and size or nil
end

function subscriptions.findById(tenant, id)
  local entry = tenant and redis.call('HGET', keys.subscriptionIndexPrefix .. tenant.uid, id)
  return entry and subscriptions.get(string.sub(entry, 1, Size.UID))
end

-- Returns the subscription unless it or its tenant has been deleted.
function subscriptions.getUndeleted(uid)
  local sub = subscriptions.get(uid)
  return sub and sub.status ~= SubscriptionStatus.DELETED and tenants.get(sub.tenantUid).deleted == 0 and sub
end

-- Returns its member in its tenant's subscription list.
function subscriptions.getListEntry(sub)
  return packListEntry(sub.createdAt, sub.uid)
end

-- Removes the subscription from all indexes. The sweeper later cancels its deliveries and removes its record.
function subscriptions.markDeleted(sub, tenant)
  sub.status = SubscriptionStatus.DELETED
  subscriptions.setFilterSize(sub, tenant, 0)
  redis.call('HDEL', keys.subscriptionIndexPrefix .. tenant.uid, sub.id)
  redis.call('ZREM', keys.subscriptionListPrefix .. tenant.uid, subscriptions.getListEntry(sub))
  redis.call('HDEL', keys.definitions, sub.uid)
  redis.call('ZREM', keys.unhealthySubscriptions, sub.uid)
end

return subscriptions
