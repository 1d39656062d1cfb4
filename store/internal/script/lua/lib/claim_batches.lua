-- Leases the due deliveries of a batched subscription. Each batch has one lease, and counts as one attempt in flight.
local batching = require('batching')
local claimReply = require('claim_reply')
local deliveries = require('deliveries')
local events = require('events')
local leases = require('leases')
local now = require('clock')
local queue = require('queue')

local READ_CHUNK_SIZE = 128 -- bounds the reads that are wasted when a batch reaches its byte limit

local readDelivery = DeliveryRecord.reader('deadReason', 'orderingEntry') -- deadReason is the split level while pending

local deliveriesLeft, isFlushed = Limit.BATCHED_DELIVERIES_PER_CALL, false

-- Returns the packed deliveries and events of seqs[first] to seqs[last], by seq. An event that this call stored is not
-- read, and its delivery only if the subscription is ordered.
local function readRecords(sub, seqs, first, last, newEvents)
  local deliveryFields, eventFields = {}, {}
  for i = first, last do
    local eventField = sub.tenantUid .. seqs[i]
    local isStored = not newEvents.indexes[eventField]
    eventFields[#eventFields + 1] = isStored and eventField or nil
    deliveryFields[#deliveryFields + 1] = (isStored or sub.ordered == 1) and sub.uid .. seqs[i] or nil
  end
  if deliveryFields[1] and not isFlushed then
    deliveries.flush()
    isFlushed = true
  end
  local function indexBySeq(fields, values)
    local bySeq = {}
    for i = 1, #fields do
      bySeq[string.sub(fields[i], Size.UID + 1)] = values[i]
    end
    return bySeq
  end
  return indexBySeq(deliveryFields, deliveries.readPacked(deliveryFields)), indexBySeq(eventFields,
    events.readPacked(eventFields))
end

-- Adds a delivery to the batch, or returns false. The parts of a split batch are not mixed with other deliveries.
local function addDelivery(batch, seq, packedDelivery, packedEvent, newEvents)
  local splitLevel, orderingEntry = 0, ''
  if packedDelivery then
    splitLevel, orderingEntry = readDelivery(packedDelivery)
  end
  local eventIndex = newEvents.indexes[batch.sub.tenantUid .. seq]
  local chunk, size
  if eventIndex then
    size = newEvents.sizes[eventIndex]
  else
    chunk, size = events.getPayloadLocation(packedEvent)
  end
  size = size + Limit.ENVELOPE_BYTES

  if batch.count == 0 then
    batch.splitLevel = splitLevel
    batch.maxCount = splitLevel > 0 and math.min(2 ^ (splitLevel - 1), batch.maxCount) or batch.maxCount
  elseif splitLevel ~= batch.splitLevel or batch.bytes + size > batch.maxBytes then
    return false
  end
  local index = batch.count + 1
  batch.count, batch.bytes, batch.seqs[index], batch.orderingEntries[index] = index, batch.bytes + size, seq, orderingEntry
  batch.eventIndexes[index], batch.packedEvents[index], batch.chunks[index] = eventIndex or false, packedEvent, chunk
  return true
end

-- Adds as many of the first count seqs as fit, in order. The first delivery is read alone, because it may limit the size.
local function addDeliveries(batch, seqs, count, newEvents)
  local first = 1
  while first <= count and batch.count < batch.maxCount do
    local last = math.min(count, first - 1 + math.min(batch.count == 0 and 1 or READ_CHUNK_SIZE, batch.maxCount - batch.count))
    local packedDeliveries, packedEvents = readRecords(batch.sub, seqs, first, last, newEvents)
    deliveriesLeft = deliveriesLeft - (last - first + 1)
    for i = first, last do
      if not addDelivery(batch, seqs[i], packedDeliveries[seqs[i]], packedEvents[seqs[i]], newEvents) then
        batch.isClosed = true
        return
      end
    end
    first = last + 1
  end
end

-- Fills the batch with the deliveries that its ordered ones block. Each follows its predecessor, so order by key holds.
local function addSuccessors(batch, newEvents)
  for i = 1, batch.count do
    if batch.isClosed or batch.count == batch.maxCount then
      return
    elseif batch.orderingEntries[i] ~= '' then
      local seqs = queue.peekSuccessors(batch.sub, {orderingEntry = batch.orderingEntries[i]}, batch.maxCount - batch.count)
      addDeliveries(batch, seqs, #seqs, newEvents)
    end
  end
end

-- Removes the next batch from the queue and returns it. Returns nil if nothing is due, or if the batch must wait.
local function popBatch(sub, newEvents)
  local due = queue.peek(sub, sub.batchSize)
  local batch = {
    sub = sub, count = 0, bytes = 0, maxCount = sub.batchSize, maxBytes = batching.getMaxBytes(sub),
    seqs = {}, orderingEntries = {}, eventIndexes = {}, packedEvents = {}, chunks = {},
  }
  addDeliveries(batch, due.seqs, due.count, newEvents)
  local queuedCount = batch.count
  if sub.ordered == 1 then
    addSuccessors(batch, newEvents)
  end
  local isPartial = batch.splitLevel == 0 and not batch.isClosed and batch.count < batch.maxCount and batch.bytes < batch.maxBytes
  local dueAt = due.storedCount > 0 and struct.unpack('>I6', due.members[1]) or now
  if isPartial and batching.deferPartial(sub, dueAt, batch.count, batch.bytes) then
    queue.pop(due, 0) -- updates sub.nextDueAt
    return nil
  end
  queue.pop(due, queuedCount)
  local nextDueAt = queue.getNextDueAt(sub)
  if nextDueAt == 0 or nextDueAt > now then
    batching.clearWaiting(sub)
  end
  return batch.count > 0 and batch or nil
end

local function grantLease(batch, token, expiresAt)
  local sub, seqs = batch.sub, batch.seqs
  local prefix = token .. sub.uid
  claimReply.addBatch(leases.grant(prefix .. table.concat(seqs), expiresAt))
  for i = 1, batch.count do
    local claimId = prefix .. seqs[i] .. sub.version
    if batch.eventIndexes[i] then
      claimReply.addInline(claimId, batch.eventIndexes[i])
    else
      claimReply.addStored(claimId, sub.uid .. seqs[i], sub.tenantUid .. seqs[i], batch.packedEvents[i], batch.chunks[i])
    end
  end
end

-- Adds up to limit batches to claimReply. Returns their number, and what remains of bytesLeft.
return function(sub, limit, newEvents, token, expiresAt, bytesLeft)
  local batchCount = 0
  while batchCount < limit and bytesLeft > 0 and deliveriesLeft > 0 do
    local batch = popBatch(sub, newEvents)
    if not batch then
      break
    end
    grantLease(batch, token, expiresAt)
    batchCount, bytesLeft = batchCount + 1, bytesLeft - batch.bytes
  end
  return batchCount, bytesLeft
end
