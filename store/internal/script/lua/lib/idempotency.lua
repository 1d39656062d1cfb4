-- Idempotency records: what remains of a caller's event id or idempotency key after its event has left Redis.
--
-- A record is found by a 72-bit fingerprint of the id. With 20 million records in one tenant, a new id matches one with
-- probability 4e-15, which at 20 million publishes a day is once in 30,000 years. Such a publish gets a 409; it is
-- mistaken for a duplicate only if the 32-bit hash of its type and data matches too.
local buckets = require('idempotency_buckets')
local compaction = require('idempotency_compaction')
local events = require('events')
local keys = require('keys')
local now = require('clock')

-- A tenant's records are scanned this many times per window, so a record can be kept 1/8 longer than the window.
local SCANS_PER_WINDOW, MIN_SCAN_INTERVAL_MS = 8, 1000
local BUCKET_COST = 5 -- of scanning or merging one, in units of budget
local SHRINKING = 2 ^ 32 - 1 -- the value of idempotencyCursor after a scan, while sparse buckets are merged

local ID_ENTRY_HEADER_SIZE = #IdEntry.EMPTY
local readIdEntry = IdEntry.reader('contentHash', 'deliveryCount', 'response')
local packIdEntry = IdEntry.writer('contentHash', 'deliveryCount', 'response')
local readRecord = IdempotencyRecord.reader('contentHash', 'deliveryCount', 'response')
local readAcceptedAtSeconds = IdempotencyRecord.reader('acceptedAtSeconds')
local packRecord = IdempotencyRecord.writer('acceptedAtSeconds', 'contentHash', 'deliveryCount', 'response')

local idempotency = {}
local scheduledTimes = {} -- by tenant uid: the earliest score that this call has written to keys.idExpirySchedule

-- idField is a field of keys.eventIds. The fingerprint omits its tenant uid, which changes on import.
function idempotency.computeFingerprint(idField)
  local digest = redis.sha1hex(string.sub(idField, Size.UID + 1))
  return struct.pack('>I4I4B', tonumber(string.sub(digest, 1, 8), 16), tonumber(string.sub(digest, 9, 16), 16),
    tonumber(string.sub(digest, 17, 18), 16))
end

-- Converts a value of keys.eventIds. Returns nil for one that has no original response, as for a generated id.
function idempotency.buildRecord(idEntry, acceptedAt)
  if #idEntry > ID_ENTRY_HEADER_SIZE then
    return packRecord(math.ceil(acceptedAt / 1000), readIdEntry(idEntry)) -- struct.pack truncates contentHash
  end
end

-- Adds a record unless its fingerprint exists, and returns whether it did.
function idempotency.insert(tenant, fingerprint, packed)
  local acceptedAt = readAcceptedAtSeconds(packed) * 1000
  if acceptedAt < (scheduledTimes[tenant.uid] or math.huge) then
    scheduledTimes[tenant.uid] = acceptedAt
    redis.call('ZADD', keys.idExpirySchedule, 'LT', acceptedAt, tenant.uid)
  end
  return buckets.insert(tenant, fingerprint, compaction.compact(packed))
end

-- Removes idField from keys.eventIds if it belongs to seq, which an import may have changed. If isRetained, an
-- idempotency record replaces it.
function idempotency.retireField(tenant, idField, seq, acceptedAt, isRetained)
  local idEntry = events.ids.get(idField)
  if idEntry and string.sub(idEntry, 1, Size.SEQ) == seq then
    local packed = isRetained and idempotency.buildRecord(idEntry, acceptedAt)
    if packed then
      idempotency.insert(tenant, idempotency.computeFingerprint(idField), packed)
    end
    events.ids.remove(idField)
  end
end

-- Call it when an event leaves Redis. It removes the event's fields from keys.eventIds, and keeps a record of an id or
-- idempotency key that the caller chose, until window milliseconds after the event's acceptance. isRestored means that
-- the event may have left Redis before, so that a newer event may have even its generated id.
function idempotency.retireIds(tenant, event, seq, window, isRestored)
  local idField, idempotencyField, hasCallerId = events.getIdFields(tenant.uid, event.metadata)
  local isRetained = window > 0 and event.acceptedAt + window > now
  if hasCallerId or isRestored then
    idempotency.retireField(tenant, idField, seq, event.acceptedAt, isRetained and hasCallerId)
  else
    events.ids.remove(idField)
  end
  if idempotencyField then
    idempotency.retireField(tenant, idempotencyField, seq, event.acceptedAt, isRetained)
  end
end

-- Whether the event with that receipt has a caller's id or an idempotency key.
function idempotency.isRetainable(receipt)
  return Size.SEQ + #receipt > ID_ENTRY_HEADER_SIZE
end

-- Returns the record for a new event's idField as a value of keys.eventIds with seq and nonce zero, or nil.
function idempotency.findIdEntry(tenant, idField, receipt)
  if tenant.idempotencyBucketCount == 0 or not idempotency.isRetainable(receipt) then
    return nil
  end
  local packed = buckets.get(tenant, idempotency.computeFingerprint(idField))
  if packed then
    local contentHash, deliveryCount, response = readRecord(compaction.expand(packed))
    -- The record has a prefix of the content hash, so only that is compared.
    return packIdEntry(contentHash .. string.sub(receipt, #contentHash + 1, Size.HASH), deliveryCount, response)
  end
end

-- Returns the score in keys.idExpirySchedule up to which a tenant is due for idempotency.expire.
function idempotency.getDueScore(window)
  return window > 0 and now - window - math.max(math.floor(window / SCANS_PER_WINDOW), MIN_SCAN_INTERVAL_MS) or '+inf'
end

local function expireNextBucket(tenant, cutoff)
  local entries, cursor = buckets.scan(tenant, tenant.idempotencyCursor)
  local expired = {}
  for i = 1, #entries, 2 do
    expired[#expired + 1] = readAcceptedAtSeconds(entries[i + 1]) * 1000 < cutoff and entries[i] or nil
  end
  buckets.remove(tenant, expired)
  tenant.idempotencyCursor = cursor == 0 and SHRINKING or cursor
end

-- Continues the scan that removes the tenant's records older than window, or all of them if window is 0. Returns the
-- amount of work done. Merging waits until the scan ends, since the buckets ahead of the cursor are still full.
function idempotency.expire(tenant, window, budget)
  local cutoff, work = window > 0 and now - window or math.huge, 0
  while tenant.idempotencyRecordCount > 0 do
    if work >= budget then
      return work
    end
    work = work + BUCKET_COST
    if tenant.idempotencyCursor ~= SHRINKING then
      expireNextBucket(tenant, cutoff)
    elseif not buckets.shrink(tenant) then
      tenant.idempotencyCursor = 0
      if window > 0 then
        redis.call('ZADD', keys.idExpirySchedule, cutoff, tenant.uid)
        return work
      end
    end
  end
  tenant.idempotencyCursor, scheduledTimes[tenant.uid] = 0, nil
  redis.call('ZREM', keys.idExpirySchedule, tenant.uid)
  return work
end

return idempotency
