-- Reads a page of a tenant's subscriptions, newest first.
--
-- ARGV: tenant name, upper bound (BYLEX), count
-- Returns: for each, {ListEntry, the subscription (see describe_subscription.lua)}
local describeSubscription = require('describe_subscription')
local keys = require('keys')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local readListedUid = ListEntry.reader('uid')

local tenant = tenants.findByName(ARGV[1])
if not tenant then
  return {}
end
local page = redis.call('ZRANGE', keys.subscriptionListPrefix .. tenant.uid, ARGV[2], '-', 'BYLEX', 'REV', 'LIMIT', 0, ARGV[3])
for i, entry in ipairs(page) do
  page[i] = {entry, describeSubscription(subscriptions.get(readListedUid(entry)))}
end
return page
