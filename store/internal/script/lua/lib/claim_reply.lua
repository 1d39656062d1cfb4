-- Builds the claims in the reply of process_batch.lua. A claimId is the Lease followed by the subscription's version.
local deliveries = require('deliveries')
local events = require('events')

local claimReply = {}

local inlineClaims = {} -- two values for each: claimId, event index
local storedClaims, storedCount = {}, 0 -- four values for each: claimId, delivery, event, payload
local batchLeases = {}
local deliveryFields, eventFields, chunks, firstClaimByEvent = {}, {}, {}, {}

-- Adds a claim of an event that was published in this call. The node still has the event, so its index is enough.
function claimReply.addInline(claimId, eventIndex)
  local length = #inlineClaims
  inlineClaims[length + 1], inlineClaims[length + 2] = claimId, eventIndex
end

-- Adds a claim of an event from an earlier call. Each event is returned once: its further claims have the index of
-- the first claim instead.
function claimReply.addStored(claimId, deliveryField, eventField, packedEvent, chunk)
  storedCount = storedCount + 1
  deliveryFields[storedCount] = deliveryField
  local last = storedCount * 4
  storedClaims[last - 3], storedClaims[last - 2], storedClaims[last - 1], storedClaims[last] =
    claimId, '', firstClaimByEvent[eventField] or packedEvent, ''
  if not firstClaimByEvent[eventField] then
    firstClaimByEvent[eventField], eventFields[#eventFields + 1], chunks[#chunks + 1] = storedCount, eventField, chunk
  end
end

-- Adds the lease of a batch. Each of its deliveries is also added as a claim, as if it had a Lease of its own.
function claimReply.addBatch(lease)
  batchLeases[#batchLeases + 1] = lease
end

-- Returns inlineClaims, storedClaims and batchLeases. It reads from Redis, so call it after commit.flushAll.
function claimReply.build()
  local packedDeliveries, payloads = deliveries.readPacked(deliveryFields), events.readPayloads(eventFields, chunks)
  for i = 1, storedCount do
    storedClaims[i * 4 - 2] = packedDeliveries[i]
  end
  for i = 1, #payloads do
    storedClaims[firstClaimByEvent[eventFields[i]] * 4] = payloads[i]
  end
  return inlineClaims, storedClaims, batchLeases
end

return claimReply
