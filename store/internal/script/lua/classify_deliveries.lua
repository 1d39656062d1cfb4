-- Tells the archiver which of the open deliveries that it has read may leave Redis. evict_events.lua checks again.
--
-- ARGV: for each delivery, its subscription's uid and its DeliveryRecord
-- Returns: {is evictable (0 or 1)...}
local residency = require('residency')
local subscriptions = require('subscriptions')

local flags = {}
for i = 1, #ARGV, 2 do
  flags[#flags + 1] = subscriptions.get(ARGV[i]) and residency.isEvictable(ARGV[i + 1], ARGV[i]) and 1 or 0
end
return flags
