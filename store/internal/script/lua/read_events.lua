-- Reads a range of a tenant's event log.
--
-- ARGV: tenant name, packed event id or '', tag or '', ScanBounds, and optionally a subscription uid or '' for any.
--   With that last argument, the reply may omit events that have no pending delivery for the subscription.
-- Returns: {tenant uid ('' if it does not exist), floorSeq, headSeq, pendingCount, has more (0 or 1),
--   {seq, EventRecord, payload or '' unless requested, ...}, the highest seq that may be in the archive,
--   the first and last seq from eventLog.getBackdatedRange}
local eventLog = require('event_log')
local events = require('events')
local listPending = require('list_pending')
local partition = require('partition')
local tenants = require('tenants')

local EVENTS_PER_READ = 100

local tenantName, id, tag, query, pendingFor = ARGV[1], ARGV[2], ARGV[3], ScanBounds.decode(ARGV[4]), ARGV[5]

local tenant = tenants.findByName(tenantName)
if not tenant then
  return {'', 0, 0, 0, 0, {}, 0, 1, 0}
end
if query.forceWrite == 1 then
  partition.flush(true)
end

local low = math.max(query.lowSeq, query.since > 0 and eventLog.findSeqByTime(tenant, query.since) or 1,
  query.aboveFloor == 1 and tenant.floorSeq + 1 or 1)
local high = math.min(query.highSeq, query.before > 0 and eventLog.findSeqByTime(tenant, query.before) - 1 or tenant.headSeq)
if query.aboveFloor == 1 then -- the feed has no gaps, so a page from the archive needs none of the newer events
  high = math.min(high, low + query.count)
end

local function listRange(first, last, count)
  if first > last or count == 0 then
    return {}
  elseif tag ~= '' then
    return eventLog.listByTag(tenant, tag, first, last, count)
  end
  return (query.ascending == 1 and eventLog.listAscending or eventLog.listDescending)(tenant, first, last, count)
end

-- Lists [low, high], and the backdated events above it that query.before may include. Go checks their original times.
local function listWithBackdated(count)
  local first, last = eventLog.getBackdatedRange(tenant, query.before)
  local ranges = {{low, high}}
  table.insert(ranges, query.ascending == 1 and 2 or 1, {math.max(first, low, high + 1), math.min(last, query.highSeq)})
  local seqs = listRange(ranges[1][1], ranges[1][2], count)
  for _, seq in ipairs(listRange(ranges[2][1], ranges[2][2], count - #seqs)) do
    seqs[#seqs + 1] = seq
  end
  return seqs
end

local seqs
if id ~= '' then
  local event, seq = events.findById(tenant, id)
  seqs = {event and (tag == '' or eventLog.hasTag(tenant, seq, tag)) and seq or nil}
else
  seqs = tag == '' and pendingFor and listPending(tenant, pendingFor, high, query.count + 1)
    or listWithBackdated(query.count + 1)
end

local rows, rowCount, maxRows, bytesLeft = {}, 0, math.min(#seqs, query.count), query.maxBytes
while rowCount < maxRows and bytesLeft > 0 do
  local fields, chunks = {}, {}
  for i = 1, math.min(EVENTS_PER_READ, maxRows - rowCount) do
    fields[i] = tenant.uid .. seqs[rowCount + i]
  end
  local rowOffset = rowCount
  for i, packed in ipairs(events.readPacked(fields)) do
    if bytesLeft <= 0 then
      fields[i] = nil
    else
      packed = events.expandTargets(fields[i], packed)
      rowCount, bytesLeft = rowCount + 1, bytesLeft - #packed
      rows[rowCount * 3 - 2], rows[rowCount * 3 - 1], rows[rowCount * 3] = seqs[rowCount], packed, ''
      if query.withData == 1 then
        local chunk, size = events.getPayloadLocation(packed)
        chunks[i], bytesLeft = chunk, bytesLeft - size
      end
    end
  end
  for i, payload in ipairs(query.withData == 1 and events.readPayloads(fields, chunks) or {}) do
    rows[(rowOffset + i) * 3] = payload
  end
end
return {tenant.uid, tenant.floorSeq, tenant.headSeq, tenant.pendingCount, rowCount < #seqs and 1 or 0, rows,
  tenants.getArchivedThrough(tenant), eventLog.getBackdatedRange(tenant, query.before)}
