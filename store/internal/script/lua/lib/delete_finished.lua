-- Deletes finished events from lists that the archiver has built, with one command for each key.
local bulk = require('bulk')
local deliveries = require('deliveries')
local events = require('events')
local idempotency = require('idempotency')
local keys = require('keys')
local now = require('clock')

local CHUNK_SIZE = 2000 -- Lua's unpack fails near 8,000 values
local COMMANDS = {
  events = 'HDEL', deliveries = 'HDEL', eventIds = 'HDEL', overflowTargets = 'HDEL', payloadsPrefix = 'HDEL',
  tagsPrefix = 'ZREM', pinnedPrefix = 'ZREM', unpinnedPrefix = 'ZREM', restoredEvents = 'SREM',
}

local deleteFinished = {}

-- A node may have read the previous copy of a restored event in order to restore it; see restore_archived.lua.
local function recordEvictions(first, last)
  local args, score = {}, string.format('%d', now)
  for i = first, last do
    args[#args + 1], args[#args + 2] = score, ARGV[i]
  end
  bulk.write('ZADD', keys.recentEvictions, args)
end

-- ARGV from firstArg on has, for each key: its field in keys, its suffix, a count, and that many fields or members.
function deleteFinished.deleteMembers(firstArg)
  while ARGV[firstArg] do
    local name, last = ARGV[firstArg], firstArg + 2 + tonumber(ARGV[firstArg + 2])
    for first = firstArg + 3, last, CHUNK_SIZE do
      redis.call(COMMANDS[name], keys[name] .. ARGV[firstArg + 1], unpack(ARGV, first, math.min(first + CHUNK_SIZE - 1, last)))
    end
    if name == 'restoredEvents' then
      recordEvictions(firstArg + 3, last)
    end
    firstArg = last + 1
  end
end

local function retireIds(tenant, retainedIds, idempotencyWindow)
  local seqs, decodedEvents, idFields, offset = {}, {}, {}, 1
  while offset <= #retainedIds do
    local index = #seqs + 1
    local packed
    seqs[index], packed, offset = struct.unpack('>c6I4c0', retainedIds, offset)
    decodedEvents[index] = EventRecord.decode(packed)
    local idField, idempotencyField = events.getIdFields(tenant.uid, decodedEvents[index].metadata)
    idFields[#idFields + 1], idFields[#idFields + 2] = idField, idempotencyField or nil
  end
  events.ids.load(idFields)
  for i, seq in ipairs(seqs) do
    idempotency.retireIds(tenant, decodedEvents[i], seq, idempotencyWindow, true)
  end
end

-- Applies a decoded FinishedEvents to the tenant's counters and idempotency records.
function deleteFinished.updateTenant(tenant, finished, idempotencyWindow)
  tenant.trimCursor, tenant.unpinnedCount = tenant.trimCursor + finished.newCount, tenant.unpinnedCount - finished.markedCount
  tenant.bytes = tenant.bytes - finished.contentBytes - finished.deliveryCount * deliveries.OVERHEAD_BYTES
    - (finished.newCount + finished.markedCount) * events.OVERHEAD_BYTES
  if finished.retainedIds ~= '' then
    retireIds(tenant, finished.retainedIds, idempotencyWindow)
  end
end

return deleteFinished
