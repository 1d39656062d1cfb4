-- Range queries on a tenant's event log, which is the pinned events followed by every seq in (trimCursor, headSeq].
-- low and high are inclusive seq numbers. The returned lists have up to count packed seqs.
local events = require('events')
local keys = require('keys')

local eventLog = {}

local function packSeq(seq)
  return struct.pack('>I6', seq)
end

local function listPinned(tenant, from, to, count, ...)
  return redis.call('ZRANGE', keys.pinnedPrefix .. tenant.uid, '[' .. packSeq(from), '[' .. packSeq(to),
    'BYLEX', 'LIMIT', 0, count, ...)
end

function eventLog.listAscending(tenant, low, high, count)
  local seqs = low <= tenant.trimCursor and listPinned(tenant, low, high, count) or {}
  local first = math.max(low, tenant.trimCursor + 1)
  for seq = first, math.min(high, first + count - #seqs - 1) do
    seqs[#seqs + 1] = packSeq(seq)
  end
  return seqs
end

function eventLog.listDescending(tenant, low, high, count)
  local seqs = {}
  for seq = high, math.max(low, tenant.trimCursor + 1, high - count + 1), -1 do
    seqs[#seqs + 1] = packSeq(seq)
  end
  if #seqs < count and low <= tenant.trimCursor then
    for _, seq in ipairs(listPinned(tenant, high, low, count - #seqs, 'REV')) do
      seqs[#seqs + 1] = seq
    end
  end
  return seqs
end

local function packTag(tag)
  return struct.pack('>Hc0', #tag, tag)
end

function eventLog.hasTag(tenant, seq, tag)
  return redis.call('ZSCORE', keys.tagsPrefix .. tenant.uid, packTag(tag) .. seq) ~= false
end

-- Lists in descending order.
function eventLog.listByTag(tenant, tag, low, high, count)
  local prefix = '[' .. packTag(tag)
  local members = redis.call('ZRANGE', keys.tagsPrefix .. tenant.uid, prefix .. packSeq(high), prefix .. packSeq(low),
    'BYLEX', 'REV', 'LIMIT', 0, count)
  for i = 1, #members do
    members[i] = string.sub(members[i], -Size.SEQ)
  end
  return members
end

-- Returns the seq range that has the backdated events whose original acceptance time may be before `before`. It can
-- have other events too, and is empty if there are none.
function eventLog.getBackdatedRange(tenant, before)
  local range = tenant.backdatedRange ~= '' and BackdatedRange.decode(tenant.backdatedRange)
  if range and range.oldestAcceptedAt < before then
    return range.firstSeq, range.lastSeq
  end
  return 1, 0
end

-- Binary search: returns the lowest seq number from which on every event has acceptedAt >= time.
function eventLog.findSeqByTime(tenant, time)
  local low, high = 1, tenant.headSeq + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    local seq = eventLog.listAscending(tenant, middle, tenant.headSeq, 1)[1]
    if not seq or events.get(tenant.uid .. seq).acceptedAt >= time then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

return eventLog
