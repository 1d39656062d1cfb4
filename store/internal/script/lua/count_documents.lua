-- Counts a collection's documents, including expired ones that are not removed yet.
--
-- ARGV: collection
-- Returns: {count}
local keys = require('keys')

return {redis.call('HLEN', keys.documentRecordsPrefix .. ARGV[1])}
