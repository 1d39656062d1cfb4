-- Counts the entries of the registry's audit outbox that are due.
--
-- ARGV: none
-- Returns: {count}
local keys = require('keys')
local now = require('clock')

return {redis.call('ZCOUNT', keys.auditOutboxSchedule, '-inf', now)}
