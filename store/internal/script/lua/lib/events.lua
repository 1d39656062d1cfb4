-- The cache of EventRecords, with their payloads and ids. A seq is an event's sequence number in its tenant, packed
-- in 6 bytes. An event's field is its tenant's uid followed by its seq. Its targets are the concatenated uids of the
-- subscriptions that have a delivery of it.
local bulk = require('bulk')
local keys = require('keys')
local newRecordCache = require('record_cache')
local partition = require('partition')
local tenants = require('tenants')

-- Most scripts do not need an event's targets, and 10,000 of them take 80 KB. A list longer than MAX_INLINE_BYTES
-- is stored in keys.overflowTargets, and the record has OVERFLOW_MARKER instead.
local OVERFLOW_MARKER, MAX_INLINE_BYTES = '*', 32 * Size.UID
local CHUNK_BYTES = 8 * 1024 * 1024
local OVERHEAD_BYTES = 350 -- Redis memory for an event, excluding its metadata and payload

local packEvent = EventRecord.writer('acceptedAt', 'chunk', 'erased', 'metadata', 'targets')
local readChunk = EventRecord.reader('chunk')
local readTargets = EventRecord.reader('targets')
local readDataSize = EventMetadata.reader('dataSize')
local readPayloadSize = EventMetadata.reader('payloadSize')
local readSizeAndOptions = EventMetadata.reader('dataSize', 'options')
local readPackedOptions = EventMetadata.reader('options')
local readId = EventMetadata.reader('hasCallerId', 'id')
local readOptions = EventOptions.reader('deliverAt', 'orderingKey', 'tags', 'idempotencyKey')

local function identity(value)
  return value
end

local events = newRecordCache(keys.events, EventRecord.decode, EventRecord.encode)
local ids = newRecordCache(keys.eventIds, identity, identity)
local overflowTargets = newRecordCache(keys.overflowTargets, identity, identity)
local currentChunk, bufferedPayloads = math.floor(partition.payloadBytesWritten / CHUNK_BYTES), {}

events.ids, events.OVERHEAD_BYTES = ids, OVERHEAD_BYTES

-- Returns a packed event's payload chunk and the uncompressed size of its data.
function events.getPayloadLocation(packed)
  return readChunk(packed), readDataSize(packed, EventRecord.offsetOf('metadata'))
end

-- Returns the dataSize, deliverAt, orderingKey, tags and idempotencyKey of packed EventMetadata.
function events.decodeOptions(metadata)
  local dataSize, options = readSizeAndOptions(metadata)
  if options == '' then
    return dataSize, 0, '', '', ''
  end
  return dataSize, readOptions(options)
end

-- Returns packed EventMetadata with new values for the EventOptions fields in the table changes.
function events.replaceOptions(metadata, changes)
  local packed = readPackedOptions(metadata)
  local options = EventOptions.decode(packed ~= '' and packed or EventOptions.EMPTY)
  for name, value in pairs(changes) do
    options[name] = value
  end
  local replacement, offset = EventOptions.encode(options), EventMetadata.offsetOf('options')
  local lengthOffset = offset - struct.size('>H')
  return string.sub(metadata, 1, lengthOffset - 1) .. struct.pack('>Hc0', #replacement, replacement)
    .. string.sub(metadata, offset + #packed)
end

-- Returns an event's fields in keys.eventIds, for its id and for its idempotency key (false if it has none), and
-- whether the caller chose the id. Go builds the same fields for a PublishHeader. No packed id starts with "!".
function events.getIdFields(tenantUid, metadata)
  local hasCallerId, id = readId(metadata)
  local idempotencyKey = select(5, events.decodeOptions(metadata))
  return tenantUid .. id, idempotencyKey ~= '' and tenantUid .. '!' .. idempotencyKey, hasCallerId == 1
end

function events.getTargets(field)
  local targets = events.get(field).targets
  return targets == OVERFLOW_MARKER and overflowTargets.get(field) or targets
end

-- Returns the value for the record's targets field, after storing a long list in overflowTargets.
local function storeTargets(field, targets)
  if #targets <= MAX_INLINE_BYTES then
    return targets
  end
  overflowTargets.put(field, targets)
  return OVERFLOW_MARKER
end

function events.addTarget(field, uid)
  events.get(field).targets = storeTargets(field, events.getTargets(field) .. uid)
end

-- Returns the packed event with OVERFLOW_MARKER replaced by its targets.
function events.expandTargets(field, packed)
  if string.sub(packed, -1) == OVERFLOW_MARKER and readTargets(packed) == OVERFLOW_MARKER then
    return string.sub(packed, 1, -2) .. overflowTargets.get(field)
  end
  return packed
end

function events.splitTargets(targets)
  local uids = {}
  for i = 1, #targets / Size.UID do
    uids[i] = string.sub(targets, (i - 1) * Size.UID + 1, i * Size.UID)
  end
  return uids
end

-- idEntry is a value of keys.eventIds: a seq and a receipt. A receipt starts with a hash of the event's type and data.
function events.hasSameContent(idEntry, receipt)
  return string.sub(idEntry, Size.SEQ + 1, Size.SEQ + Size.HASH) == string.sub(receipt, 1, Size.HASH)
end

-- Returns the event with that id, unless it has been trimmed, and its seq.
function events.findById(tenant, id)
  local idEntry = tenant and ids.get(tenant.uid .. id)
  local seq = idEntry and string.sub(idEntry, 1, Size.SEQ)
  return seq and events.get(tenant.uid .. seq), seq
end

local function updateTagIndex(tenant, tags, seq, isAdding)
  local offset = 1
  while offset <= #tags do
    local _, nextOffset = struct.unpack('>Hc0', tags, offset)
    local member = string.sub(tags, offset, nextOffset - 1) .. seq
    if isAdding then
      redis.call('ZADD', keys.tagsPrefix .. tenant.uid, 0, member)
    else
      redis.call('ZREM', keys.tagsPrefix .. tenant.uid, member)
    end
    offset = nextOffset
  end
end

local function storeContent(tenant, seq, field, payload, tags)
  if payload ~= '' then
    local length = #bufferedPayloads
    bufferedPayloads[length + 1], bufferedPayloads[length + 2] = field, payload
    partition.payloadBytesWritten = partition.payloadBytesWritten + #payload
  end
  if tags ~= '' then
    updateTagIndex(tenant, tags, seq, true)
  end
end

-- Appends an event to its tenant's log, bypassing the cache. Returns its seq, its field and its packed record.
-- Acceptance times are monotonic even if the clock is not, so that the log can be binary-searched by time.
function events.append(tenant, acceptedAt, metadata, tags, payload, targets)
  if tenant.trimCursor == tenant.headSeq then
    tenants.scheduleRetentionCheck(tenant)
  end
  tenant.headSeq = tenant.headSeq + 1
  if acceptedAt > tenant.lastAcceptedAt then
    tenant.lastAcceptedAt = acceptedAt
  end
  tenant.bytes = tenant.bytes + OVERHEAD_BYTES + #metadata + #payload

  local seq = struct.pack('>I6', tenant.headSeq)
  local field = tenant.uid .. seq
  local erased = payload == '' and 1 or 0
  local packed = packEvent(tenant.lastAcceptedAt, currentChunk, erased, metadata, storeTargets(field, targets))
  events.insertPacked(field, packed)
  storeContent(tenant, seq, field, payload, tags)
  return seq, field, packed
end

-- Inserts a decoded event from the archive. idEntry, which may be '', is stored unless another event has the id.
function events.restore(tenant, seq, event, idEntry, payload)
  local field, idField = tenant.uid .. seq, events.getIdFields(tenant.uid, event.metadata)
  event.chunk, event.targets = currentChunk, storeTargets(field, event.targets)
  tenant.bytes = tenant.bytes + OVERHEAD_BYTES + #event.metadata + (event.erased == 0 and readPayloadSize(event.metadata) or 0)
  events.put(field, event)
  storeContent(tenant, seq, field, payload, (select(4, events.decodeOptions(event.metadata))))
  if idEntry ~= '' and not ids.get(idField) then
    ids.put(idField, idEntry)
  end
end

-- Loads the events of concatenated fields. Returns whether any is not in Redis, and the list of fields.
function events.loadRequired(packedFields)
  local fields = {}
  for offset = 1, #packedFields, Size.UID + Size.SEQ do
    fields[#fields + 1] = string.sub(packedFields, offset, offset + Size.UID + Size.SEQ - 1)
  end
  events.load(fields)
  for _, field in ipairs(fields) do
    if not events.loaded[field] then
      return true, fields
    end
  end
  return false, fields
end

-- Returns the payload of each fields[i], which is in chunks[i]. An erased event's payload is ''.
function events.readPayloads(fields, chunks)
  local payloads, first = {}, 1
  for last = 1, #fields do
    if chunks[last + 1] ~= chunks[first] then
      local values = redis.call('HMGET', keys.payloadsPrefix .. chunks[first], unpack(fields, first, last))
      for i = first, last do
        payloads[i] = values[i - first + 1] or ''
      end
      first = last + 1
    end
  end
  return payloads
end

local function erasePayload(tenant, event, seq)
  if event.erased == 0 then
    event.erased, tenant.bytes = 1, tenant.bytes - readPayloadSize(event.metadata)
    redis.call('HDEL', keys.payloadsPrefix .. event.chunk, tenant.uid .. seq)
  end
end

-- Removes the event's payload, tags and ordering key.
function events.erase(tenant, event, seq)
  erasePayload(tenant, event, seq)
  local _, _, orderingKey, tags = events.decodeOptions(event.metadata)
  if orderingKey ~= '' or tags ~= '' then
    updateTagIndex(tenant, tags, seq, false)
    event.metadata = events.replaceOptions(event.metadata, {orderingKey = '', tags = ''})
    tenant.bytes = tenant.bytes - #orderingKey - #tags
  end
end

-- Deletes the event's record, payload, tags and targets. The caller deletes its ids and deliveries.
function events.delete(tenant, event, seq)
  erasePayload(tenant, event, seq)
  updateTagIndex(tenant, select(4, events.decodeOptions(event.metadata)), seq, false)
  tenant.bytes = tenant.bytes - OVERHEAD_BYTES - #event.metadata
  if event.targets == OVERFLOW_MARKER then
    overflowTargets.remove(tenant.uid .. seq)
  end
  events.remove(tenant.uid .. seq)
end

function events.flushAll()
  if bufferedPayloads[1] then
    bulk.write('HSET', keys.payloadsPrefix .. currentChunk, bufferedPayloads)
    bufferedPayloads = {}
  end
  events.flush()
  ids.flush()
  overflowTargets.flush()
end

return events
