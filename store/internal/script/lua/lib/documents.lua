-- The registry's DocumentRecords. Each write sets the collection's version to the caller's token.
local deletionLog = require('deletion_log')
local keys = require('keys')
local now = require('clock')

local TOMBSTONES_PRUNED_PER_REVOKE = 2

local readExpiry = DocumentRecord.reader('expiresAt')
local readBody = DocumentRecord.reader('body')
local readSerialAndOwner = DocumentRecord.reader('serial', 'owner')
local packDocument = DocumentRecord.writer('serial', 'expiresAt', 'owner', 'body')

local documents = {}

-- Returns the packed document, even if it has expired.
function documents.getPacked(collection, id)
  return redis.call('HGET', keys.documentRecordsPrefix .. collection, id)
end

function documents.getUnexpired(collection, id)
  local packed = documents.getPacked(collection, id)
  local expiresAt = packed and readExpiry(packed)
  return packed and (expiresAt == 0 or expiresAt > now) and packed
end

-- Returns '' if the document is missing or has expired.
function documents.getBody(collection, id)
  local packed = documents.getUnexpired(collection, id)
  return packed and readBody(packed) or ''
end

-- Returns the document's path: its member in the owned, expiring and revoked indexes.
local function joinPath(collection, id)
  return struct.pack('Bc0', #collection, collection) .. id
end

function documents.splitPath(path)
  local collection, idOffset = struct.unpack('Bc0', path)
  return collection, string.sub(path, idOffset)
end

-- Returns the bytes of a collection's bodies. It is too low for a collection that had documents in format 1.
function documents.getCollectionSize(collection)
  return tonumber(redis.call('HGET', keys.collectionSizes, collection) or 0)
end

local function adjustCollectionSize(collection, delta)
  if delta ~= 0 and redis.call('HINCRBY', keys.collectionSizes, collection, delta) <= 0 then
    redis.call('HDEL', keys.collectionSizes, collection)
  end
end

function documents.remove(collection, id, token)
  local packed = documents.getPacked(collection, id)
  if packed then
    local serial, owner = readSerialAndOwner(packed)
    redis.call('HDEL', keys.documentRecordsPrefix .. collection, id)
    adjustCollectionSize(collection, -#readBody(packed))
    redis.call('ZREM', keys.documentListPrefix .. collection, serial .. id)
    redis.call('SREM', keys.ownedDocumentsPrefix .. owner, joinPath(collection, id))
    redis.call('ZREM', keys.expiringDocuments, joinPath(collection, id))
    redis.call('HSET', keys.collectionVersions, collection, token)
  end
end

-- Removes a document and writes a tombstone that lasts until the document's expiry. Also prunes expired tombstones.
function documents.applyRevocation(collection, id, expiresAt, token)
  documents.remove(collection, id, token)
  redis.call('ZADD', keys.revokedDocuments, expiresAt > 0 and expiresAt or '+inf', joinPath(collection, id))
  local expired = redis.call('ZRANGE', keys.revokedDocuments, '-inf', now, 'BYSCORE', 'LIMIT', 0, TOMBSTONES_PRUNED_PER_REVOKE)
  for _, path in ipairs(expired) do
    redis.call('ZREM', keys.revokedDocuments, path)
  end
end

function documents.revoke(collection, id, token)
  local expiresAt = readExpiry(documents.getPacked(collection, id))
  documents.applyRevocation(collection, id, expiresAt, token)
  deletionLog.addDocument(joinPath(collection, id), expiresAt)
end

function documents.isRevoked(collection, id)
  return redis.call('ZSCORE', keys.revokedDocuments, joinPath(collection, id))
end

function documents.put(collection, id, owner, expiresAt, body, token)
  documents.remove(collection, id, token)
  local serial = struct.pack('>I6', redis.call('INCR', keys.documentSerial))
  redis.call('HSET', keys.documentRecordsPrefix .. collection, id, packDocument(serial, expiresAt, owner, body))
  adjustCollectionSize(collection, #body)
  redis.call('ZADD', keys.documentListPrefix .. collection, 0, serial .. id)
  if owner ~= '' then
    redis.call('SADD', keys.ownedDocumentsPrefix .. owner, joinPath(collection, id))
  end
  if expiresAt > 0 then
    redis.call('ZADD', keys.expiringDocuments, expiresAt, joinPath(collection, id))
  end
  redis.call('HSET', keys.collectionVersions, collection, token)
end

return documents
