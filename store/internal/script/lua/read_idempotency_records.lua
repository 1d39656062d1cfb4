-- Reads a page of a tenant's idempotency records, or builds the records of events that are in Redis.
--
-- ARGV: tenant name, cursor (0 to start); or tenant name, '', seq...
-- Returns: {the next cursor or 0 at the end, {fingerprint, IdempotencyRecord, ...}}
local buckets = require('idempotency_buckets')
local compaction = require('idempotency_compaction')
local events = require('events')
local idempotency = require('idempotency')
local tenants = require('tenants')

local BUCKETS_PER_CALL = 32

local tenant, cursor, found = tenants.findByName(ARGV[1]), tonumber(ARGV[2]), {}

local function scanBuckets()
  for _ = 1, BUCKETS_PER_CALL do
    local entries
    entries, cursor = buckets.scan(tenant, cursor)
    for i = 1, #entries, 2 do
      found[#found + 1], found[#found + 2] = entries[i], compaction.expand(entries[i + 1])
    end
    if cursor == 0 then
      return
    end
  end
end

local function buildEventRecord(event)
  local idField, idempotencyField = events.getIdFields(tenant.uid, event.metadata)
  local field = idempotencyField or idField
  local packed = idempotency.buildRecord(events.ids.get(field) or '', event.acceptedAt)
  if packed then
    found[#found + 1], found[#found + 2] = idempotency.computeFingerprint(field), packed
  end
end

if not tenant then
  return {0, found}
elseif cursor then
  scanBuckets()
end
for i = 3, #ARGV do
  local event = events.get(tenant.uid .. ARGV[i])
  if event then
    buildEventRecord(event)
  end
end
return {cursor or 0, found}
