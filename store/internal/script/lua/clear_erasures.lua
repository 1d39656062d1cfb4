-- Compare-and-delete on the erasure counter, after an AOF rewrite. A counter that has changed since is kept.
--
-- ARGV: the count read before the rewrite, or '' to only read the counter
-- Returns: {the count, or '' if there is none}
local keys = require('keys')

local UNIQUE_COUNT_DIGITS = 16

local count = redis.call('GET', keys.erasureCount)
if count == ARGV[1] then
  redis.call('DEL', keys.erasureCount)
  return {''}
end
-- A new counter continues from the time in microseconds. If it restarted at 1, a slow node could delete a later
-- counter that has the value it read.
if count and #count < UNIQUE_COUNT_DIGITS then
  local time = redis.call('TIME')
  count = time[1] .. string.format('%06d', time[2])
  redis.call('SET', keys.erasureCount, count)
end
return {count or ''}
