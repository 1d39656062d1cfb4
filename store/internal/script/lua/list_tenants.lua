-- Lists a page of the partition's tenants.
--
-- ARGV: only those with dead letters (0 or 1), bound (BYLEX; + for the first page), count, oldest first (0 or 1)
-- Returns: {ListEntry...}
local keys = require('keys')

local indexKey = ARGV[1] == '1' and keys.tenantsWithDeadLetters or keys.tenantList
if ARGV[4] == '1' then
  return redis.call('ZRANGE', indexKey, ARGV[2] == '+' and '-' or ARGV[2], '+', 'BYLEX', 'LIMIT', 0, ARGV[3])
end
return redis.call('ZRANGE', indexKey, ARGV[2], '-', 'BYLEX', 'REV', 'LIMIT', 0, ARGV[3])
