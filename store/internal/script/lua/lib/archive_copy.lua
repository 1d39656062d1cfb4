-- Proves that the finished events which the archiver has copied are unchanged, without reading them again.
--
-- Only an operator's action changes a finished event. While a copy is in progress, keys.archiveCopy has the copy's
-- token and the field of each event that was changed. The copy is sealed by a write that follows its reads on the same
-- connection, so a Redis that has the seal, even after a failover, has everything that those reads returned.
local keys = require('keys')

local TIMEOUT_MS, SEAL_SUFFIX = 60 * 1000, '+'

local archiveCopy = {}
local isInProgress -- nil until it is read

-- Idempotent, so a delayed duplicate of a call does not discard the recorded changes.
function archiveCopy.begin(token)
  if redis.call('SISMEMBER', keys.archiveCopy, token) == 0 then
    redis.call('DEL', keys.archiveCopy)
    redis.call('SADD', keys.archiveCopy, token)
    redis.call('PEXPIRE', keys.archiveCopy, TIMEOUT_MS)
  end
end

function archiveCopy.recordChange(eventField)
  if isInProgress == nil then
    isInProgress = redis.call('EXISTS', keys.archiveCopy) == 1
  end
  if isInProgress then
    redis.call('SADD', keys.archiveCopy, eventField)
  end
end

-- Returns false if the copy has expired, or if a failover has undone its start.
function archiveCopy.seal(token)
  if redis.call('SISMEMBER', keys.archiveCopy, token) == 0 then
    return false
  end
  redis.call('SADD', keys.archiveCopy, token .. SEAL_SUFFIX)
  return true
end

-- Returns whether the copy is sealed, and none of the events with the fields ARGV[first] to ARGV[last] has changed.
function archiveCopy.isCurrent(token, first, last)
  if redis.call('SISMEMBER', keys.archiveCopy, token .. SEAL_SUFFIX) == 0 then
    return false
  elseif first <= last and redis.call('SCARD', keys.archiveCopy) > 2 then
    for _, isChanged in ipairs(redis.call('SMISMEMBER', keys.archiveCopy, unpack(ARGV, first, last))) do
      if isChanged == 1 then
        return false
      end
    end
  end
  return true
end

function archiveCopy.discard()
  redis.call('DEL', keys.archiveCopy)
end

return archiveCopy
