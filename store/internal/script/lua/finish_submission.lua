-- Records the outcome of a form submission, and releases its lock. A checkpoint keeps the lock, and requires it.
--
-- ARGV: lock token, submission id, owner, outcome ('' to record nothing), retention in milliseconds,
--   is a checkpoint (0 or 1)
-- Returns: {the token held the lock (0 or 1)}
local keys = require('keys')

local MAX_OUTCOMES_PER_OWNER = 100

local token, id, owner, outcome, retention = unpack(ARGV)
local isCheckpoint, holdsLock = ARGV[6] == '1', redis.call('GET', keys.submissionLockPrefix .. id) == token

if outcome ~= '' and (holdsLock or not isCheckpoint) then
  local listKey = keys.submissionListPrefix .. owner
  redis.call('SET', keys.submissionOutcomePrefix .. id, outcome, 'PX', retention)
  redis.call('LREM', listKey, 1, id)
  if redis.call('LPUSH', listKey, id) > MAX_OUTCOMES_PER_OWNER then
    redis.call('DEL', keys.submissionOutcomePrefix .. redis.call('RPOP', listKey))
  end
  redis.call('PEXPIRE', listKey, retention)
end
if holdsLock and not isCheckpoint then
  redis.call('DEL', keys.submissionLockPrefix .. id)
end
return {holdsLock and 1 or 0}
