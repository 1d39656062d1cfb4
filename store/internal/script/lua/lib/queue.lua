-- A subscription's queue holds its pending deliveries, except those in flight or blocked by their ordering key.
-- An ordered delivery is also in its key's ordering queue, and enters the queue only when it is the head of that.
--
-- Additions are buffered until the script commits, so a claim in the same script takes them from memory.
-- sub.bufferedDue has the seqs that are due exactly now, and sub.bufferedScheduled has ZADD arguments for the others.
local bulk = require('bulk')
local keys = require('keys')
local now = require('clock')

local EMPTY = {}
local MEMBER_SIZE = Size.TIME + Size.SEQ
local ORDER_INDEX_SIZE = 6

local queue = {}

local function packMember(delivery)
  return struct.pack('>I6', delivery.at) .. delivery.seq
end

local function bufferScheduled(sub, member, dueAt)
  local args = sub.bufferedScheduled or {}
  local length = #args
  sub.bufferedScheduled, args[length + 1], args[length + 2] = args, '0', member
  if sub.nextDueAt == 0 or dueAt < sub.nextDueAt then
    sub.nextDueAt = dueAt
  end
end

function queue.enqueue(sub, delivery)
  if delivery.at ~= now then
    bufferScheduled(sub, packMember(delivery), delivery.at)
  elseif sub.bufferedDue then
    sub.bufferedDue[#sub.bufferedDue + 1] = delivery.seq
  else
    sub.bufferedDue = {delivery.seq}
  end
end

-- Returns a lower bound on the due times in the queue and its buffers, or 0 if they are empty.
function queue.getNextDueAt(sub)
  return sub.bufferedDue and (sub.nextDueAt == 0 or sub.nextDueAt > now) and now or sub.nextDueAt
end

local function flushScheduled(sub)
  if sub.bufferedScheduled then
    bulk.write('ZADD', keys.queuePrefix .. sub.uid, sub.bufferedScheduled)
    sub.bufferedScheduled = false
  end
end

function queue.flush(sub)
  if sub.bufferedDue then
    local packedNow = struct.pack('>I6', now)
    for i = 1, #sub.bufferedDue do
      bufferScheduled(sub, packedNow .. sub.bufferedDue[i], now)
    end
    sub.bufferedDue = false
  end
  flushScheduled(sub)
end

-- Returns whether the delivery was in the queue.
function queue.remove(sub, delivery)
  queue.flush(sub)
  return redis.call('ZREM', keys.queuePrefix .. sub.uid, packMember(delivery)) == 1
end

-- Returns a batch of the first deliveries that are due by dueBy (default: now), at most limit. They are batch.seqs[1]
-- to batch.seqs[batch.count]; the first batch.storedCount are in Redis, and the rest in sub.bufferedDue.
function queue.peek(sub, limit, dueBy)
  local bufferedDue = sub.bufferedDue or EMPTY
  dueBy = dueBy or now
  if sub.nextDueAt == 0 or sub.nextDueAt > dueBy then
    return {sub = sub, seqs = bufferedDue, count = math.min(#bufferedDue, limit), storedCount = 0}
  end
  flushScheduled(sub)
  local members, seqs, storedCount = redis.call('ZRANGE', keys.queuePrefix .. sub.uid, 0, limit), {}, 0
  for i = 1, math.min(#members, limit) do
    local dueAt, seq = struct.unpack('>I6c6', members[i])
    if dueAt > dueBy then
      break
    end
    seqs[i], storedCount = seq, i
  end
  for i = 1, math.min(#bufferedDue, limit - storedCount) do
    seqs[storedCount + i] = bufferedDue[i]
  end
  return {sub = sub, seqs = seqs, count = #seqs, storedCount = storedCount, members = members}
end

-- Removes the first count deliveries of a batch from the queue.
function queue.pop(batch, count)
  local sub, storedCount = batch.sub, math.min(count, batch.storedCount)
  if storedCount > 0 then
    redis.call('ZREMRANGEBYRANK', keys.queuePrefix .. sub.uid, 0, storedCount - 1)
  end
  if batch.members then
    local nextMember = batch.members[storedCount + 1]
    sub.nextDueAt = nextMember and struct.unpack('>I6', nextMember) or 0
  end
  if count > storedCount then
    sub.bufferedDue = #sub.bufferedDue > count - storedCount and {unpack(sub.bufferedDue, count - storedCount + 1)}
  end
end

-- Returns the first count entries of an ordering queue. An entry is the packed ordering key, the order index and
-- the delivery's queue member.
local function peekOrdered(sub, packedKey, count)
  return redis.call('ZRANGE', keys.orderingQueuePrefix .. sub.uid, '[' .. packedKey, '(' .. packedKey .. '\255',
    'BYLEX', 'LIMIT', '0', count)
end

local function packOrderingKey(orderingKey)
  return struct.pack('>Hc0', #orderingKey, orderingKey)
end

-- Returns whether the key's ordering queue has any delivery.
function queue.hasOrdered(sub, orderingKey)
  return peekOrdered(sub, packOrderingKey(orderingKey), '1')[1] ~= nil
end

function queue.countOrdered(sub, orderingKey)
  local packedKey = packOrderingKey(orderingKey)
  return redis.call('ZLEXCOUNT', keys.orderingQueuePrefix .. sub.uid, '[' .. packedKey, '(' .. packedKey .. '\255')
end

local function appendOrdered(sub, delivery, packedKey, orderIndex)
  if not orderIndex then
    sub.orderIndex = sub.orderIndex + 1
  end
  delivery.orderingEntry = packedKey .. struct.pack('>I6', orderIndex or sub.orderIndex) .. packMember(delivery)
  redis.call('ZADD', keys.orderingQueuePrefix .. sub.uid, '0', delivery.orderingEntry)
end

-- orderIndex is optional: a delivery that leaves the backlog keeps its index.
function queue.enqueueOrdered(sub, delivery, orderingKey, orderIndex)
  local packedKey = packOrderingKey(orderingKey)
  local head = peekOrdered(sub, packedKey, '1')[1]
  if not head then
    queue.enqueue(sub, delivery)
  elseif orderIndex and orderIndex <= queue.getOrderIndex(head) then -- it is from an older backup, and must not become the head
    orderIndex = nil
  end
  appendOrdered(sub, delivery, packedKey, orderIndex)
end

function queue.getOrderIndex(entry)
  return (struct.unpack('>I6', entry, #entry - MEMBER_SIZE - ORDER_INDEX_SIZE + 1))
end

-- The ordering queue of the empty key is the subscription's backlog; see backlog.lua. Its head is not in the queue.
local BACKLOG_KEY = packOrderingKey('')

function queue.appendToBacklog(sub, delivery)
  appendOrdered(sub, delivery, BACKLOG_KEY)
end

function queue.peekBacklog(sub, count)
  return peekOrdered(sub, BACKLOG_KEY, count)
end

-- Returns up to count of the backlog's entries in Redis whose positions are from first to last.
function queue.listBacklog(sub, first, last, count)
  return redis.call('ZRANGE', keys.orderingQueuePrefix .. sub.uid, '[' .. BACKLOG_KEY .. struct.pack('>I6', first),
    '(' .. BACKLOG_KEY .. struct.pack('>I6', last + 1), 'BYLEX', 'LIMIT', '0', count)
end

function queue.isBacklogEntry(entry)
  return string.sub(entry, 1, #BACKLOG_KEY) == BACKLOG_KEY
end

local function getPackedOrderingKey(delivery)
  return string.sub(delivery.orderingEntry, 1, -(ORDER_INDEX_SIZE + MEMBER_SIZE + 1))
end

function queue.isOrderingHead(sub, delivery)
  return delivery.orderingEntry ~= '' and not queue.isBacklogEntry(delivery.orderingEntry)
    and peekOrdered(sub, getPackedOrderingKey(delivery), '1')[1] == delivery.orderingEntry
end

-- Returns whether the delivery has a predecessor in its ordering queue.
function queue.isBlocked(sub, delivery)
  return delivery.orderingEntry ~= '' and not queue.isOrderingHead(sub, delivery)
end

-- Returns the seqs of up to limit deliveries that follow the head of an ordering queue, up to the first that is not due.
function queue.peekSuccessors(sub, head, limit)
  local entries, seqs = peekOrdered(sub, getPackedOrderingKey(head), limit + 1), {}
  for i = 2, #entries do
    local dueAt, seq = struct.unpack('>I6c6', entries[i], #entries[i] - MEMBER_SIZE + 1)
    if dueAt > now then
      break
    end
    seqs[i - 1] = seq
  end
  return seqs
end

-- Makes a pending delivery due by now, at the same index in its ordering queue. Returns false if it is in flight.
function queue.makeDue(sub, delivery)
  if queue.remove(sub, delivery) then
    delivery.at = math.min(delivery.at, now)
    queue.enqueue(sub, delivery)
  elseif delivery.orderingEntry == '' or queue.isOrderingHead(sub, delivery) then
    return false
  elseif delivery.at > now then
    redis.call('ZREM', keys.orderingQueuePrefix .. sub.uid, delivery.orderingEntry)
    delivery.at = now
    delivery.orderingEntry = string.sub(delivery.orderingEntry, 1, -(MEMBER_SIZE + 1)) .. packMember(delivery)
    redis.call('ZADD', keys.orderingQueuePrefix .. sub.uid, '0', delivery.orderingEntry)
  end
  return true
end

-- Removes the delivery from its ordering queue. If it was the head, its successor is enqueued.
function queue.removeOrdered(sub, delivery)
  local entries = peekOrdered(sub, getPackedOrderingKey(delivery), '2')
  redis.call('ZREM', keys.orderingQueuePrefix .. sub.uid, delivery.orderingEntry)
  if entries[1] == delivery.orderingEntry and entries[2] then
    local member = string.sub(entries[2], -MEMBER_SIZE)
    bufferScheduled(sub, member, (struct.unpack('>I6', member)))
  end
  delivery.orderingEntry = ''
end

return queue
