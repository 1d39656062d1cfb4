-- Incremental cleanup after a subscription is disabled or deleted, or a tenant is deleted.
-- Each function processes about `budget` records, and returns the amount of work done.
local deliveries = require('deliveries')
local idempotency = require('idempotency')
local keys = require('keys')
local lifecycle = require('lifecycle')
local partition = require('partition')
local queue = require('queue')
local retention = require('retention')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local usage = require('usage')

local SUBSCRIPTION_COST = 4 -- of deleting one, in units of budget

local readDeadLetterEntry = DeadLetterEntry.reader('subscriptionUid', 'seq')
local readListedUid = ListEntry.reader('uid')

local cleanup = {}

-- entries are members of a dead-letter index.
function cleanup.cancelDeadLetters(entries)
  for _, entry in ipairs(entries) do
    local uid, seq = readDeadLetterEntry(entry)
    local sub = subscriptions.get(uid)
    lifecycle.cancel(sub, tenants.get(sub.tenantUid), deliveries.get(uid .. seq))
  end
  return #entries
end

local function drainQueue(sub, tenant, budget, status, deadReason)
  local work = 0
  while sub.nextDueAt > 0 and work < budget do -- finishing an ordered delivery can enqueue its successor
    local batch = queue.peek(sub, budget - work, math.huge)
    queue.pop(batch, batch.count)
    for i = 1, batch.count do
      lifecycle.finish(sub, tenant, deliveries.get(sub.uid .. batch.seqs[i]), status, deadReason)
    end
    work = work + batch.count
  end
  return work
end

function cleanup.processSubscription(sub, budget)
  local tenant = tenants.get(sub.tenantUid)
  if sub.status == SubscriptionStatus.DISABLED then
    return drainQueue(sub, tenant, budget, DeliveryStatus.DEAD, DeadReason.SUBSCRIPTION_DISABLED)
  end
  local work = drainQueue(sub, tenant, budget, DeliveryStatus.CANCELLED)
  work = work + cleanup.cancelDeadLetters(redis.call('ZRANGE', keys.deadLettersPrefix .. sub.uid, 0, budget - work))
  if sub.pendingCount + sub.deadCount + sub.inFlightCount == 0 then
    redis.call('SREM', keys.cleanupSubscriptions, sub.uid)
    redis.call('ZREM', keys.deadLetterNotices, sub.uid)
    redis.call('UNLINK', keys.minuteStatsPrefix .. sub.uid, keys.hourStatsPrefix .. sub.uid)
    redis.call('SREM', keys.restoreRequests, sub.uid)
    subscriptions.remove(sub.uid)
    tenant.subscriptionCount = tenant.subscriptionCount - 1
  end
  return work
end

function cleanup.processTenant(tenant, budget)
  local entries = redis.call('ZRANGE', keys.subscriptionListPrefix .. tenant.uid, 0, math.floor(budget / SUBSCRIPTION_COST))
  for _, entry in ipairs(entries) do
    subscriptions.markDeleted(subscriptions.get(readListedUid(entry)), tenant)
  end
  if tenant.subscriptionCount > 0 then
    return #entries * SUBSCRIPTION_COST
  end
  local work = retention.trimEvents(tenant, math.huge, 0, budget) + idempotency.expire(tenant, 0, budget)
  if work == 0 then
    redis.call('SREM', keys.deletedTenants, tenant.uid)
    redis.call('ZREM', keys.tenantSizes, tenant.uid)
    redis.call('ZREM', keys.trimmableTenants, tenant.uid)
    redis.call('UNLINK', keys.minuteStatsPrefix .. tenant.uid, keys.hourStatsPrefix .. tenant.uid)
    redis.call('INCR', keys.erasureCount)
    if partition.backlogThreshold > 0 then -- even without events there, since the archive records the deletion
      redis.call('SADD', keys.archiveDeletions, tenant.uid)
    end
    usage.save(tenant)
    tenants.remove(tenant.uid)
  end
  return work
end

return cleanup
