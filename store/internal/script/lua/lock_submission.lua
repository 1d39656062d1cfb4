-- Acquires or renews the lock of a form submission.
--
-- ARGV: lock token, submission id, lock TTL in milliseconds
-- Returns: {acquired (0 or 1), the recorded outcome or ''}
local keys = require('keys')

local token, id, ttl = unpack(ARGV)

local holder = redis.call('GET', keys.submissionLockPrefix .. id)
if holder and holder ~= token then
  return {0, ''}
end
redis.call('SET', keys.submissionLockPrefix .. id, token, 'PX', ttl)
return {1, redis.call('GET', keys.submissionOutcomePrefix .. id) or ''}
