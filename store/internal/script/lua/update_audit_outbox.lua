-- Removes entries from the registry's audit outbox, and then adds or replaces one. Idempotent.
--
-- ARGV: the id of the entry to add or '', its JSON, the milliseconds until it is due; then the ids to remove
-- Returns: {}
local keys = require('keys')
local now = require('clock')

local id, entry, delay = ARGV[1], ARGV[2], tonumber(ARGV[3])

for i = 4, #ARGV do
  redis.call('HDEL', keys.auditOutbox, ARGV[i])
  redis.call('ZREM', keys.auditOutboxSchedule, ARGV[i])
end
if id ~= '' then
  redis.call('HSET', keys.auditOutbox, id, entry)
  redis.call('ZADD', keys.auditOutboxSchedule, now + delay, id)
end
return {}
