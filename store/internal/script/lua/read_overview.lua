-- Reads the partition's counters and its unhealthy subscriptions, highest Severity first.
--
-- ARGV: the maximum number of subscriptions, the name of the system tenant (which is not counted)
-- Returns: {tenant count, pending count, in-flight count, dead-letter count, count of subscriptions that are down,
--   age of the oldest due delivery in milliseconds, trimmedUntil,
--   {{subscription (see describe_subscription.lua), tenant name, subscription id}...}, the fields of keys.earlyTrim,
--   count of unhealthy subscriptions}
local batching = require('batching')
local describeSubscription = require('describe_subscription')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local SAMPLE_SIZE = 20

local readLeasedUid = Lease.reader('subscriptionUid')

-- An overdue delivery belongs to a subscription that is ready, at its concurrency limit or waiting, so sample all three.
local sampledUids = redis.call('ZRANGE', keys.readySubscriptions, 0, SAMPLE_SIZE - 1)
for _, lease in ipairs(redis.call('ZRANGE', keys.leases, 0, SAMPLE_SIZE - 1)) do
  sampledUids[#sampledUids + 1] = readLeasedUid(lease)
end
for _, uid in ipairs(redis.call('ZRANGE', keys.waitingSubscriptions, 0, SAMPLE_SIZE - 1)) do
  sampledUids[#sampledUids + 1] = uid
end
subscriptions.load(sampledUids)
local oldestDueAt = now
for _, sub in pairs(subscriptions.loaded) do
  if sub and sub.nextDueAt > 0 and sub.status == SubscriptionStatus.ACTIVE then
    oldestDueAt = math.min(oldestDueAt, sub.batchSize > 0 and batching.getReadyAt(sub, sub.nextDueAt) or sub.nextDueAt)
  end
end

local unhealthy = {}
for _, uid in ipairs(redis.call('ZRANGE', keys.unhealthySubscriptions, '+inf', '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, ARGV[1])) do
  local sub = subscriptions.getUndeleted(uid)
  unhealthy[#unhealthy + 1] = sub and {describeSubscription(sub), tenants.get(sub.tenantUid).name, sub.id} or nil
end

return {
  redis.call('ZCARD', keys.tenantList) - redis.call('HEXISTS', keys.tenantUids, ARGV[2]),
  partition.pendingCount, redis.call('ZCARD', keys.leases), partition.deadCount,
  redis.call('ZCOUNT', keys.unhealthySubscriptions, Severity.DOWN, Severity.DOWN), now - oldestDueAt,
  partition.trimmedUntil, unhealthy, redis.call('HGETALL', keys.earlyTrim), redis.call('ZCARD', keys.unhealthySubscriptions),
}
