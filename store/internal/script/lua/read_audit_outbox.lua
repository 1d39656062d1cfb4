-- Reads entries of the registry's audit outbox, earliest due first.
--
-- ARGV: only due entries (0 or 1), offset, count
-- Returns: {JSON of an entry...}
local keys = require('keys')
local now = require('clock')

local dueBy = ARGV[1] == '1' and now or '+inf'

local ids = redis.call('ZRANGE', keys.auditOutboxSchedule, '-inf', dueBy, 'BYSCORE', 'LIMIT', ARGV[2], ARGV[3])
return ids[1] and redis.call('HMGET', keys.auditOutbox, unpack(ids)) or {}
