-- Counts the partition's tenants.
--
-- ARGV: the name of a tenant that is not counted
-- Returns: {count}
local keys = require('keys')

return {redis.call('ZCARD', keys.tenantList) - redis.call('HEXISTS', keys.tenantUids, ARGV[1])}
