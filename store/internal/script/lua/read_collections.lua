-- Reads the version of every document collection.
--
-- ARGV: none
-- Returns: {name, version, ...}
local keys = require('keys')

return redis.call('HGETALL', keys.collectionVersions)
