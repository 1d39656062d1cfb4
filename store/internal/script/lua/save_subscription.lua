-- Creates a subscription, or updates it if its version is the expected one.
--
-- ARGV: token (the new version), tenant name, subscription id, uid, expected version ('' to create),
--   encrypted definition, SaveSubscriptionOptions
-- Returns: the subscription (see describe_subscription.lua)
local batching = require('batching')
local commit = require('commit')
local describeSubscription = require('describe_subscription')
local health = require('health')
local keys = require('keys')
local reject = require('reject')
local runOnce = require('run_once')
local subscriptions = require('subscriptions')
local tenantSettings = require('tenant_settings')
local tenants = require('tenants')
local tombstones = require('tombstones')

local version, tenantName, id, uid, expectedVersion, definition = unpack(ARGV)
local settings = SaveSubscriptionOptions.decode(ARGV[7])

local function exceedsFilterLimit(tenant, oldSize)
  return settings.filterSize > oldSize and tenant.totalFilterSize - oldSize + settings.filterSize > settings.maxTotalFilterSize
end

-- Deliveries remain after their subscription is deleted, so an imported uid may have some in this or a deleted tenant.
local function mayUidBeInUse(tenant)
  return settings.imported == 1 and (tenant and tenant.headSeq > 0 or redis.call('EXISTS', keys.deletedTenants) == 1)
end

-- Returns the tenant's limits.subscriptions if it has that many, and otherwise nil or false.
local function findReachedQuota(tenant)
  local saved = tenant and settings.ignoresQuota == 0 and tenantSettings.find(tenant)
  return saved and redis.call('HLEN', keys.subscriptionIndexPrefix .. tenant.uid) >= saved.maxSubscriptions
    and saved.maxSubscriptions
end

-- Returns the new subscription, or nil and an error code.
local function createSubscription()
  local tenant = tenants.findByName(tenantName)
  local deletedAt, reachedQuota = tombstones.getSubscriptionDeletedAt(tenantName, id), findReachedQuota(tenant)
  if subscriptions.findById(tenant, id) or subscriptions.get(uid) or mayUidBeInUse(tenant) then
    return nil, 'subscription_exists'
  elseif settings.createdAt <= deletedAt and settings.ignoresTombstone == 0 then
    return nil, string.format('covered_by_tombstone %d', deletedAt)
  elseif tenant and redis.call('HLEN', keys.subscriptionIndexPrefix .. tenant.uid) >= settings.maxSubscriptions then
    return nil, 'too_many_subscriptions'
  elseif reachedQuota then
    return nil, 'over_subscription_quota ' .. reachedQuota
  elseif tenant and exceedsFilterLimit(tenant, 0) then
    return nil, 'filters_too_large ' .. settings.filterSize
  end
  tenant = tenant or tenants.getOrCreate(tenantName, version)
  local sub = subscriptions.newRecord(uid)
  sub.id, sub.tenantUid, sub.createdAt, sub.status = id, tenant.uid, settings.createdAt, settings.status
  if settings.status == SubscriptionStatus.DISABLED then -- only on import
    health.disableSubscription(sub, settings.disabledReason, settings.disabledAt)
  end
  tenant.subscriptionCount = tenant.subscriptionCount + 1
  subscriptions.put(uid, sub)
  redis.call('ZADD', keys.subscriptionListPrefix .. tenant.uid, 0, subscriptions.getListEntry(sub))
  return sub
end

-- Returns the existing subscription, or nil and an error code.
local function loadForUpdate()
  local sub = subscriptions.getUndeleted(uid)
  if not sub or sub.version ~= expectedVersion then
    return nil, 'changed_meanwhile'
  elseif sub.ordered ~= settings.ordered and sub.pendingCount > 0 then
    return nil, 'backlog_not_empty'
  elseif exceedsFilterLimit(tenants.get(sub.tenantUid), subscriptions.getFilterSize(sub)) then
    return nil, 'filters_too_large ' .. settings.filterSize
  end
  return sub
end

return runOnce(function()
  local sub, errorCode = (expectedVersion == '' and createSubscription or loadForUpdate)()
  if not sub then
    return reject(errorCode)
  end
  sub.rateLimitAt = settings.rateLimitInterval == sub.rateLimitInterval and sub.rateLimitAt or 0
  sub.version, sub.ordered, sub.circuitBreaker = version, settings.ordered, settings.circuitBreaker
  sub.maxInFlight, sub.timeout, sub.rateLimitInterval = settings.maxInFlight, settings.timeout, settings.rateLimitInterval
  batching.configure(sub, settings)
  health.resetFailures(sub)
  if settings.endsHold == 1 then
    sub.holdUntil = 0
  end
  local tenant = tenants.get(sub.tenantUid)
  tenant.version = version
  subscriptions.setFilterSize(sub, tenant, settings.filterSize)
  redis.call('HSET', keys.subscriptionIndexPrefix .. sub.tenantUid, id, uid .. version)
  redis.call('HSET', keys.definitions, uid, definition)
  commit.flushAll()
  return describeSubscription(sub)
end)
