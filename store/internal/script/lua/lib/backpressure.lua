-- Decides which tenants may add data while memory is low. limits is a MemoryLimits record; a negative limit means none.
local buckets = require('idempotency_buckets')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local MAX_TRIMMABLE_FRACTION = 1 / 8 -- of the size of a tenant that trimming cannot shrink
-- A subscription has a backlog beyond any of these.
local MAX_LAG_MS, MAX_PENDING_COUNT, MAX_FAILED_COUNT = 2000, 1000, 16

local backpressure = {}
local isThrottledByTenant, hasBacklogBySub = {}, {} -- as of their first use in this call

local function getIdempotencyBytes(tenant)
  return tenant.idempotencyRecordCount * buckets.RECORD_BYTES
end

-- Estimates the bytes of finished events, assuming that events are equal in size. At least openCount events are open.
local function estimateHistoryBytes(tenant, openCount)
  local pinnedCount = redis.call('ZCARD', keys.pinnedPrefix .. tenant.uid)
  local eventCount = tenant.headSeq - tenant.trimCursor + pinnedCount
  local finishedCount = eventCount - math.max(pinnedCount - tenant.unpinnedCount, openCount)
  return finishedCount > 0 and (tenants.getSize(tenant) - getIdempotencyBytes(tenant)) * finishedCount / eventCount or 0
end

-- Whether trimming has checked nearly all of the tenant's events, and can free little more of it.
function backpressure.isUntrimmable(tenant)
  return partition.backlogThreshold == 0 and not tenants.isSystem(tenant)
    and estimateHistoryBytes(tenant, 0) < tenants.getSize(tenant) * MAX_TRIMMABLE_FRACTION
end

-- Returns the tenant's estimated bytes for each MemoryConsumer, at index consumer + 1.
function backpressure.estimateUsage(tenant)
  local openCount, idempotencyBytes = tenant.pendingCount + tenant.deadCount, getIdempotencyBytes(tenant)
  local historyBytes = estimateHistoryBytes(tenant, openCount)
  local bytesPerOpenDelivery = (tenants.getSize(tenant) - idempotencyBytes - historyBytes) / math.max(openCount, 1)
  return {
    [MemoryConsumer.PENDING_DELIVERIES + 1] = bytesPerOpenDelivery * tenant.pendingCount,
    [MemoryConsumer.DEAD_LETTERS + 1] = bytesPerOpenDelivery * tenant.deadCount,
    [MemoryConsumer.IDEMPOTENCY_RECORDS + 1] = idempotencyBytes,
    [MemoryConsumer.HISTORY + 1] = historyBytes,
  }
end

-- Returns the MemoryConsumer that takes most of the tenant's size.
function backpressure.findLargestConsumer(tenant)
  local usage, largest = backpressure.estimateUsage(tenant), 1
  for i = 2, #usage do
    largest = usage[i] > usage[largest] and i or largest
  end
  return largest - 1
end

-- Whether the tenant may add no data at all.
function backpressure.isOverSizeLimit(tenant, limits)
  return limits.sizeLimit >= 0 and tenants.getSize(tenant) >= limits.sizeLimit
end

-- Whether the tenant may not add to a backlog.
function backpressure.isThrottled(tenant, limits)
  if limits.backlogLimit < 0 then
    return backpressure.isOverSizeLimit(tenant, limits)
  elseif isThrottledByTenant[tenant] == nil then
    isThrottledByTenant[tenant] = backpressure.isOverSizeLimit(tenant, limits)
      or tenants.getSize(tenant) >= limits.backlogLimit and (limits.isStrict == 1 or backpressure.isUntrimmable(tenant))
  end
  return isThrottledByTenant[tenant]
end

local function hasBacklog(sub)
  if hasBacklogBySub[sub] == nil then
    hasBacklogBySub[sub] = sub.status ~= SubscriptionStatus.ACTIVE
      or sub.health ~= HealthState.HEALTHY and sub.pendingCount + sub.deadCount > MAX_FAILED_COUNT
      or sub.nextDueAt > 0 and now - sub.nextDueAt > MAX_LAG_MS
      or sub.pendingCount > MAX_PENDING_COUNT
  end
  return hasBacklogBySub[sub]
end

-- Returns nil if the tenant may add deliveries for the subscriptions with those uids. Otherwise returns
-- {its largest MemoryConsumer, the id of the subscription that has a backlog or ''}.
-- isScheduled is for an event with a future deliver_at, and isIdempotent for one that will leave an idempotency record.
function backpressure.checkAdmission(tenant, limits, uids, isScheduled, isIdempotent)
  if not backpressure.isThrottled(tenant, limits) then
    return nil
  elseif backpressure.isOverSizeLimit(tenant, limits) or isScheduled and uids[1]
    or isIdempotent and getIdempotencyBytes(tenant) > tenants.getSize(tenant) / 2 then
    return {backpressure.findLargestConsumer(tenant), ''}
  end
  for _, uid in ipairs(uids) do
    local sub = subscriptions.getUndeleted(uid)
    if sub and hasBacklog(sub) then
      return {backpressure.findLargestConsumer(tenant), sub.id}
    end
  end
end

return backpressure
