-- A tenant's IdempotencyRecords by fingerprint, in hashes that are small enough for Redis' compact listpack encoding
-- (128 fields of 64 bytes by default). It is linear hashing: the table grows or shrinks by one bucket at a time, so a
-- lookup is one HGET and no call rehashes more than a few buckets.
local bulk = require('bulk')
local keys = require('keys')

-- Mean records per bucket. A bucket that is about to be split has twice the mean, 88, which is 4 standard deviations
-- below the listpack limit.
local SPLIT_LOAD, MERGE_LOAD = 44, 32
local PRIME = 4294967291 -- the largest below 2^32
local RECORD_BYTES = 40

local buckets = {RECORD_BYTES = RECORD_BYTES}

local function getKey(tenant, index)
  return keys.idempotencyRecordsPrefix .. tenant.uid .. string.format('%d', index)
end

-- The multiplier differs between tenants. Otherwise an import, whose records are in bucket order, would put them all
-- in a few buckets. The product is below 2^53, so it is exact.
local function computeHash(tenant, fingerprint)
  return struct.unpack('>I4', fingerprint) * (tonumber(string.sub(tenant.uid, 1, 5), 16) + 2 ^ 19) % PRIME
end

-- Returns the smallest power of two that is at least bucketCount.
local function getModulus(bucketCount)
  return 2 ^ select(2, math.frexp(bucketCount - 1))
end

local function findIndex(hash, bucketCount)
  local modulus = getModulus(bucketCount)
  local index = hash % modulus
  return index < bucketCount and index or index - modulus / 2
end

local function findKey(tenant, fingerprint)
  return getKey(tenant, findIndex(computeHash(tenant, fingerprint), tenant.idempotencyBucketCount))
end

-- Returns the keys of the last bucket and of the one that it was split from.
local function getLastPair(tenant)
  local count = tenant.idempotencyBucketCount
  return getKey(tenant, count - 1), getKey(tenant, count - 1 - getModulus(count) / 2)
end

local function splitBucket(tenant)
  local newIndex = tenant.idempotencyBucketCount
  tenant.idempotencyBucketCount = newIndex + 1
  local newKey, sourceKey = getLastPair(tenant)
  local entries, movedEntries, movedFields = redis.call('HGETALL', sourceKey), {}, {}
  for i = 1, #entries, 2 do
    if findIndex(computeHash(tenant, entries[i]), newIndex + 1) == newIndex then
      movedFields[#movedFields + 1] = entries[i]
      movedEntries[#movedFields * 2 - 1], movedEntries[#movedFields * 2] = entries[i], entries[i + 1]
    end
  end
  bulk.write('HSET', newKey, movedEntries)
  bulk.write('HDEL', sourceKey, movedFields)
end

local function addRecordCount(tenant, delta)
  tenant.idempotencyRecordCount, tenant.bytes = tenant.idempotencyRecordCount + delta, tenant.bytes + delta * RECORD_BYTES
  if tenant.idempotencyRecordCount == 0 then
    tenant.idempotencyBucketCount = 0
  end
end

function buckets.get(tenant, fingerprint)
  return redis.call('HGET', findKey(tenant, fingerprint), fingerprint)
end

-- Adds the record unless its fingerprint exists, and returns whether it did.
function buckets.insert(tenant, fingerprint, packed)
  tenant.idempotencyBucketCount = math.max(tenant.idempotencyBucketCount, 1)
  if redis.call('HSETNX', findKey(tenant, fingerprint), fingerprint, packed) == 0 then
    return false
  end
  addRecordCount(tenant, 1)
  if tenant.idempotencyRecordCount > SPLIT_LOAD * tenant.idempotencyBucketCount then
    splitBucket(tenant)
  end
  return true
end

-- All fingerprints must be in one bucket.
function buckets.remove(tenant, fingerprints)
  if fingerprints[1] then
    bulk.write('HDEL', findKey(tenant, fingerprints[1]), fingerprints)
    addRecordCount(tenant, -#fingerprints)
  end
end

-- Merges the last bucket into its sibling if the table is sparse, and returns whether it did.
function buckets.shrink(tenant)
  if tenant.idempotencyRecordCount >= MERGE_LOAD * (tenant.idempotencyBucketCount - 1) then
    return false
  end
  local lastKey, siblingKey = getLastPair(tenant)
  bulk.write('HSET', siblingKey, redis.call('HGETALL', lastKey))
  redis.call('DEL', lastKey)
  tenant.idempotencyBucketCount = tenant.idempotencyBucketCount - 1
  return true
end

-- Returns {fingerprint, record, ...} of one bucket, and the next cursor. A scan starts and ends with cursor 0.
-- The cursor is incremented with its bits reversed, as in Redis' SCAN, so splits and merges cannot hide a record.
function buckets.scan(tenant, cursor)
  local count = tenant.idempotencyBucketCount
  if count == 0 then
    return {}, 0
  end
  local index, highBit = findIndex(cursor, count), getModulus(count) / 2
  local entries = redis.call('HGETALL', getKey(tenant, index))
  if index < highBit and index + highBit >= count then -- it has not been split in this round
    highBit = highBit / 2
  end
  while highBit >= 1 and index >= highBit do
    index, highBit = index - highBit, highBit / 2
  end
  return entries, highBit >= 1 and index + highBit or 0
end

return buckets
