-- Reads subscriptions' definitions.
--
-- ARGV: subscription uid...
-- Returns: for each, {version, encrypted definition}, or {} if it has been deleted
local keys = require('keys')
local subscriptions = require('subscriptions')

subscriptions.load(ARGV)
local rows = {}
for i, definition in ipairs(redis.call('HMGET', keys.definitions, unpack(ARGV))) do
  rows[i] = definition and {subscriptions.loaded[ARGV[i]].version, definition} or {}
end
return rows
