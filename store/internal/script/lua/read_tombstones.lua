-- Reads one HSCAN page of the partition's tombstones.
--
-- ARGV: cursor
-- Returns: {the next cursor or '0' at the end, {fingerprint, Tombstone, ...}}
local keys = require('keys')

return redis.call('HSCAN', keys.tombstones, ARGV[1], 'COUNT', 500)
