-- Reads one subscription.
--
-- ARGV: tenant name, subscription id
-- Returns: the subscription (see describe_subscription.lua)
local describeSubscription = require('describe_subscription')
local reject = require('reject')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local sub = subscriptions.findById(tenants.findByName(ARGV[1]), ARGV[2])
return sub and describeSubscription(sub) or reject('subscription_not_found')
