-- Reads a range of the partition's unhealthy subscriptions, highest Severity first.
--
-- ARGV: offset, count
-- Returns: {{subscription (see describe_subscription.lua), tenant name, subscription id}...}, with {} for a deleted one
local describeSubscription = require('describe_subscription')
local keys = require('keys')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local rows = {}
for i, uid in ipairs(redis.call('ZRANGE', keys.unhealthySubscriptions, ARGV[1], ARGV[1] + ARGV[2] - 1, 'REV')) do
  local sub = subscriptions.getUndeleted(uid)
  rows[i] = sub and {describeSubscription(sub), tenants.get(sub.tenantUid).name, sub.id} or {}
end
return rows
