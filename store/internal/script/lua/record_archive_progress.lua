-- Records one of the archiver's results. Each is idempotent.
--
-- ARGV: lease token, and then one of
--   'backlog', subscription uid, its first position that is still in the archive or 0
--   'expiry', and for each tenant: its uid, its highest expired seq, the latest acceptance time among the expired
--   'deletion', the uid of a tenant that is gone from the archive
--   'verify', which only checks the lease
--   'release'
-- Returns: {}
local checkArchiverLease = require('check_archiver_lease')
local commit = require('commit')
local keys = require('keys')
local retention = require('retention')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local handlers = {}

function handlers.backlog()
  local sub, position = subscriptions.get(ARGV[3]), tonumber(ARGV[4])
  if sub then
    subscriptions.getExtraFields(sub).archivedFrom = position > 0 and position or nil
  end
end

function handlers.expiry()
  for i = 3, #ARGV, 3 do
    local tenant = tenants.get(ARGV[i])
    if tenant then
      retention.raiseFloor(tenant, tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2]))
    end
  end
end

function handlers.deletion()
  redis.call('SREM', keys.archiveDeletions, ARGV[3])
end

function handlers.verify() end

function handlers.release()
  redis.call('DEL', keys.archiverLease)
end

local rejection = checkArchiverLease(ARGV[1])
if rejection then
  return rejection
end
handlers[ARGV[2]]()
commit.flushAll(true)
return {}
