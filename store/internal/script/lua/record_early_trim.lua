-- Records that history has just been trimmed before its retention. The record expires when that history would have.
--
-- ARGV: the cause, the retention in milliseconds
-- Returns: {}
local keys = require('keys')
local now = require('clock')

redis.call('HSET', keys.earlyTrim, 'at', now, 'cause', ARGV[1])
redis.call('PEXPIRE', keys.earlyTrim, ARGV[2])
return {}
