-- Sets the missing fields of the registry's format hash, and reads it.
--
-- ARGV: field and value pairs. An empty value deletes the field.
-- Returns: {field, value, ...}
local keys = require('keys')

for i = 1, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', keys.format, ARGV[i])
  else
    redis.call('HSETNX', keys.format, ARGV[i], ARGV[i + 1])
  end
end
return redis.call('HGETALL', keys.format)
