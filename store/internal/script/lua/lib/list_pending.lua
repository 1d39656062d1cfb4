-- Lists the events that have pending deliveries by reading the queues, ordering queues and leases. For a small backlog
-- this is faster than scanning the log, where a failing delivery can be a million events from the head.
local deliveries = require('deliveries')
local keys = require('keys')
local leases = require('leases')
local subscriptions = require('subscriptions')

local MAX_DELIVERIES, MAX_SUBSCRIPTIONS, MAX_LEASES = 1000, 250, 5000

local readLeasedUid = Lease.reader('subscriptionUid')

local function listSubscriptionUids(tenant)
  local uids = redis.call('HVALS', keys.subscriptionIndexPrefix .. tenant.uid)
  for i = 1, #uids do
    uids[i] = string.sub(uids[i], 1, Size.UID)
  end
  return uids
end

-- Returns the set of the subscriptions' pending seq numbers, or nil if that needs a scan of more than MAX_LEASES leases.
local function collectPendingSeqs(uids)
  subscriptions.load(uids)
  local seqSet, hasInFlight = {}, {}
  local function addSeq(member) -- which ends with a seq
    seqSet[struct.unpack('>I6', member, #member - Size.SEQ + 1)] = true
  end
  for _, uid in ipairs(uids) do
    local sub = subscriptions.loaded[uid]
    if sub.pendingCount > 0 then
      hasInFlight[uid] = sub.inFlightCount > 0 or nil
      for _, keyPrefix in ipairs({keys.queuePrefix, keys.orderingQueuePrefix}) do
        for _, member in ipairs(redis.call('ZRANGE', keyPrefix .. uid, 0, -1)) do
          addSeq(member)
        end
      end
    end
  end
  if next(hasInFlight) then
    if redis.call('ZCARD', keys.leases) > MAX_LEASES then
      return nil
    end
    local fields = {}
    for _, lease in ipairs(redis.call('ZRANGE', keys.leases, 0, -1)) do
      if hasInFlight[readLeasedUid(lease)] then
        for _, field in ipairs(select(2, leases.listDeliveries(lease))) do
          fields[#fields + 1] = field
        end
      end
    end
    for i, packed in ipairs(deliveries.readPacked(fields)) do
      if packed then -- otherwise it was cancelled in flight, then trimmed with its event
        addSeq(fields[i])
      end
    end
  end
  return seqSet
end

-- Returns up to count packed seqs, descending from high, for the subscription uid or, if uid is '', for the tenant.
-- Returns nil if a limit above is exceeded.
return function(tenant, uid, high, count)
  local isWithinLimits
  if uid == '' then
    isWithinLimits = tenant.pendingCount <= MAX_DELIVERIES and tenant.subscriptionCount <= MAX_SUBSCRIPTIONS
  else
    local sub = subscriptions.get(uid)
    isWithinLimits = sub and sub.tenantUid == tenant.uid and sub.pendingCount <= MAX_DELIVERIES
  end
  local seqSet = isWithinLimits and collectPendingSeqs(uid == '' and listSubscriptionUids(tenant) or {uid})
  if not seqSet then
    return nil
  end
  local seqNumbers, seqs = {}, {}
  for seqNumber in pairs(seqSet) do
    seqNumbers[#seqNumbers + 1] = seqNumber <= high and seqNumber or nil
  end
  table.sort(seqNumbers)
  for i = 1, math.min(count, #seqNumbers) do
    seqs[i] = struct.pack('>I6', seqNumbers[#seqNumbers + 1 - i])
  end
  return seqs
end
