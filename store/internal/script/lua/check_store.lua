-- Runs one bounded step of a check. In a repair, the step also corrects what it finds.
--
-- ARGV: the token in keys.repairLock, or '' to change nothing; the step's name; its arguments as a JSON object;
--   then its binary arguments, if any
-- Returns: {{{kind, tenant name, detail}...}, the step's result}
local archiveCopy = require('archive_copy')
local commit = require('commit')
local faults = require('faults')
local keys = require('keys')
local reject = require('reject')

local LOCK_DURATION_MS = 10 * 60 * 1000
local ABANDONED_AFTER_MS = 30 * 1000 -- without a step of the repair that holds the lock

local steps = {}
for _, library in ipairs({require('check_counters'), require('check_events'), require('check_members'), require('reconcile')}) do
  for name, step in pairs(library) do
    steps[name] = step
  end
end

function steps.lock()
  archiveCopy.discard() -- a repair changes finished events
  return {}
end

function steps.unlock()
  redis.call('DEL', keys.repairLock, keys.archiverLease)
  return {}
end

if faults.isRepair then
  if ARGV[2] ~= 'lock' and redis.call('GET', keys.repairLock) ~= ARGV[1] then
    return reject('lease_lost')
  elseif ARGV[2] == 'lock' and cjson.decode(ARGV[3]).yields and redis.call('GET', keys.repairLock) ~= ARGV[1]
    and redis.call('PTTL', keys.repairLock) > LOCK_DURATION_MS - ABANDONED_AFTER_MS then
    return reject('lease_lost')
  end
  redis.call('SET', keys.repairLock, ARGV[1], 'PX', LOCK_DURATION_MS)
end
local result = steps[ARGV[2]](cjson.decode(ARGV[3]))
if faults.isRepair then
  commit.flushAll()
end
return {faults.list, result or {}}
