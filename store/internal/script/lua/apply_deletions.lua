-- Applies entries of the archive's deletion log. An entry that is still queued here is only confirmed: this Redis has made
-- that deletion, and an import may have undone it since. Idempotent.
--
-- ARGV: token, the position that the entries follow, then each one's position and entry
-- Returns: {count of records removed}
local commit = require('commit')
local deletionLog = require('deletion_log')
local documents = require('documents')
local keys = require('keys')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local tombstones = require('tombstones')

local token, removedCount = ARGV[1], 0

local function deleteSubscription(body)
  local fingerprintEnd = Size.UID + Size.FINGERPRINT
  tombstones.merge(string.sub(body, Size.UID + 1, fingerprintEnd), string.sub(body, fingerprintEnd + 1))
  local sub = subscriptions.getUndeleted(string.sub(body, 1, Size.UID))
  if sub then
    local tenant = tenants.get(sub.tenantUid)
    tenant.version = token
    subscriptions.markDeleted(sub, tenant)
  end
  return sub
end

local function revokeDocument(body)
  local expiresAt, pathOffset = struct.unpack('>I6', body)
  local collection, id = documents.splitPath(string.sub(body, pathOffset))
  local exists = documents.getPacked(collection, id)
  documents.applyRevocation(collection, id, expiresAt, token)
  return exists
end

if deletionLog.getPosition() ~= tonumber(ARGV[2]) then
  return {0}
end
for i = 4, #ARGV, 2 do
  local apply = string.sub(ARGV[i], 1, 1) == deletionLog.SUBSCRIPTION and deleteSubscription or revokeDocument
  if redis.call('SREM', keys.unarchivedDeletions, ARGV[i]) == 0 and apply(string.sub(ARGV[i], 2)) then
    removedCount = removedCount + 1
  end
end
redis.call('SET', keys.deletionLogPosition, ARGV[#ARGV - 1])
commit.flushAll()
return {removedCount}
