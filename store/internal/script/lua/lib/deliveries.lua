-- The cache of DeliveryRecords, by subscription uid and seq. lifecycle.lua has their state transitions.
local keys = require('keys')
local newRecordCache = require('record_cache')

local OVERHEAD_BYTES = 100 -- Redis memory for a delivery, excluding its history

local readHistory = DeliveryRecord.reader('history')
local readAttempts = AttemptHistory.reader('attempts')
local packAttempts = AttemptHistory.writer('attempts')

local function decode(packed, field)
  local delivery = DeliveryRecord.decode(packed)
  delivery.seq = string.sub(field, Size.UID + 1)
  return delivery
end

local deliveries = newRecordCache(keys.deliveries, decode, DeliveryRecord.encode)

deliveries.OVERHEAD_BYTES = OVERHEAD_BYTES

function deliveries.stripHistory(packed)
  return string.sub(packed, 1, #packed - #readHistory(packed))
end

function deliveries.insert(sub, tenant, seq, packed)
  local seqNumber = struct.unpack('>I6', seq)
  tenant.bytes, sub.newestSeq = tenant.bytes + OVERHEAD_BYTES, seqNumber > sub.newestSeq and seqNumber or sub.newestSeq
  deliveries.insertPacked(sub.uid .. seq, packed)
end

local scratch = {} -- reused by create, to avoid allocating a table for each published delivery

-- Inserts a delivery, after initialize(sub, tenant, delivery, ...) has set its state.
function deliveries.create(sub, tenant, seq, initialize, ...)
  local delivery = scratch
  DeliveryRecord.reset(delivery)
  delivery.seq, delivery.status, delivery.subscriptionId = seq, DeliveryStatus.CANCELLED, sub.id
  initialize(sub, tenant, delivery, ...)
  deliveries.insert(sub, tenant, seq, DeliveryRecord.encode(delivery))
end

-- Inserts and returns a delivery from the archive.
function deliveries.restore(tenant, field, packed)
  local delivery = decode(packed, field)
  tenant.bytes = tenant.bytes + OVERHEAD_BYTES + #delivery.history
  deliveries.put(field, delivery)
  return delivery
end

function deliveries.setHistory(tenant, delivery, history)
  tenant.bytes = tenant.bytes + #history - #delivery.history
  delivery.history = history
end

-- Removes the response bodies from the delivery's history, and keeps the attempts.
function deliveries.eraseResponses(tenant, delivery)
  if delivery.history ~= '' then
    deliveries.setHistory(tenant, delivery, packAttempts(readAttempts(delivery.history)))
  end
end

function deliveries.delete(tenant, field)
  tenant.bytes = tenant.bytes - OVERHEAD_BYTES - #deliveries.get(field).history
  deliveries.remove(field)
end

return deliveries
