-- Queues deleted subscriptions and revoked documents for the archive's deletion log. apply_deletions.lua reads them back.
local keys = require('keys')

local deletionLog = {SUBSCRIPTION = 's', DOCUMENT = 'd'}

-- Has no names, like the tombstone that it repeats.
function deletionLog.addSubscription(uid, fingerprint, packedTombstone)
  redis.call('SADD', keys.unarchivedDeletions, deletionLog.SUBSCRIPTION .. uid .. fingerprint .. packedTombstone)
end

function deletionLog.addDocument(path, expiresAt)
  if redis.call('HEXISTS', keys.format, 'archive-id') == 1 then
    redis.call('SADD', keys.unarchivedDeletions, deletionLog.DOCUMENT .. struct.pack('>I6', expiresAt) .. path)
  end
end

function deletionLog.getPosition()
  return tonumber(redis.call('GET', keys.deletionLogPosition) or 0)
end

return deletionLog
