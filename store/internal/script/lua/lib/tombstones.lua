-- Tombstones record what was deleted or erased, so that an import skips it. Each maps a fingerprint of a name to a time,
-- and covers the records of that name that were created at or before that time. A new record with the same name always
-- has a later creation time: see tenants.getOrCreate and save_subscription.lua.
local keys = require('keys')
local now = require('clock')

local readDeletedAt = Tombstone.reader('deletedAt')
local packTombstone = Tombstone.writer('deletedAt', 'tenantHash')

local tombstones = {}

-- kind is 'tenant', 'subscription' or 'event'. id is '' for a tenant, and packed for an event.
local function computeFingerprint(kind, tenantName, id)
  return string.sub(redis.sha1hex(kind .. ' ' .. tenantName .. ' ' .. id), 1, Size.FINGERPRINT)
end

local function getByFingerprint(fingerprint)
  local packed = redis.call('HGET', keys.tombstones, fingerprint)
  return packed and readDeletedAt(packed) or -1
end

-- Returns -1 if there is no tombstone. One for the audit log can only come from an edited export, and is ignored.
function tombstones.getDeletedAt(kind, tenantName, id)
  if tenantName == '_audit' and kind ~= 'subscription' then
    return -1
  end
  return getByFingerprint(computeFingerprint(kind, tenantName, id))
end

-- Also considers the tenant's tombstone.
function tombstones.getSubscriptionDeletedAt(tenantName, id)
  return math.max(tombstones.getDeletedAt('subscription', tenantName, id), tombstones.getDeletedAt('tenant', tenantName, ''))
end

-- Stores a packed Tombstone, unless the fingerprint has a later one.
function tombstones.merge(fingerprint, packed)
  if readDeletedAt(packed) > getByFingerprint(fingerprint) then
    redis.call('HSET', keys.tombstones, fingerprint, packed)
  end
end

-- Returns the fingerprint and the packed Tombstone, as does tombstones.add.
function tombstones.addAt(kind, tenantName, id, tenantHash, deletedAt)
  local fingerprint, packed = computeFingerprint(kind, tenantName, id), packTombstone(deletedAt, tenantHash)
  tombstones.merge(fingerprint, packed)
  return fingerprint, packed
end

-- createdAt is the latest creation time to cover. It is after now if it came from a clock that is ahead of Redis'.
function tombstones.add(kind, tenantName, id, tenantHash, createdAt)
  return tombstones.addAt(kind, tenantName, id, tenantHash, math.max(now, createdAt))
end

return tombstones
