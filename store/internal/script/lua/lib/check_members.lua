-- The steps of check_store.lua that scan a key, and verify that each member refers to a record in the matching state.
local deliveries = require('deliveries')
local events = require('events')
local faults = require('faults')
local keys = require('keys')
local lifecycle = require('lifecycle')
local queue = require('queue')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local MEMBERS_PER_CALL = 200

local readDeadLetterEntry = DeadLetterEntry.reader('deadAt', 'subscriptionUid', 'seq')

local function isValidDeadLetter(entry)
  local deadAt, uid, seq = readDeadLetterEntry(entry)
  local delivery = deliveries.get(uid .. seq)
  return delivery and delivery.status == DeliveryStatus.DEAD and delivery.at == deadAt
end

local function isInRedis(seq, tenantUid)
  return redis.call('HEXISTS', keys.events, tenantUid .. seq) == 1
end

-- For each sorted set: its key without the owner's uid, the kind of fault, and a test of (member, owner's uid).
local indexes = {
  deadLetters = {keys.deadLetters, 'dead_letter_index', isValidDeadLetter},
  ownDeadLetters = {keys.deadLettersPrefix, 'dead_letter_index', isValidDeadLetter},
  pinned = {keys.pinnedPrefix, 'event_index', isInRedis},
  unpinned = {keys.unpinnedPrefix, 'event_index', isInRedis},
  leases = {keys.leases, 'lease', function(lease)
    return subscriptions.get(string.sub(lease, Size.TOKEN + 1, Size.TOKEN + Size.UID))
  end},
  queue = {keys.queuePrefix, 'queue', function(member, uid)
    local dueAt, seq = struct.unpack('>I6c6', member)
    local delivery = deliveries.get(uid .. seq)
    return delivery and delivery.status == DeliveryStatus.PENDING and delivery.at == dueAt
      and not queue.isBlocked({uid = uid}, delivery) and not faults.readLeases()[uid .. seq]
  end},
  orderingQueue = {keys.orderingQueuePrefix, 'ordering_queue', function(entry, uid)
    local delivery = deliveries.get(uid .. string.sub(entry, -Size.SEQ))
    return delivery and delivery.orderingEntry == entry
  end},
}

-- Calls visit with each member or field of one page, and its value. Returns {the next cursor}.
local function scanPage(command, key, cursor, visit)
  local page = redis.call(command, key, cursor, 'COUNT', MEMBERS_PER_CALL)
  for i = 1, #page[2], 2 do
    visit(page[2][i], page[2][i + 1])
  end
  return {page[1]}
end

local steps = {}

function steps.scanIndex(args)
  local keyPrefix, kind, isValid = unpack(indexes[args.index])
  local key = keyPrefix .. args.owner
  return scanPage('ZSCAN', key, args.cursor, function(member)
    if not isValid(member, args.owner) and faults.add(kind, args.tenant ~= '' and tenants.get(args.tenant),
      '%s has an outdated entry for event %d', key, faults.decodeSeq(string.sub(member, -Size.SEQ))) then
      redis.call('ZREM', key, member)
    end
  end)
end

-- Finds the events that their tenant's log does not list.
function steps.scanEvents(args)
  return scanPage('HSCAN', keys.events, args.cursor, function(field)
    local tenant, seq = tenants.get(string.sub(field, 1, Size.UID)), string.sub(field, Size.UID + 1)
    local seqNumber = faults.decodeSeq(seq)
    if not tenant then
      if faults.add('orphan', nil, 'event %d belongs to no tenant', seqNumber) then
        events.delete({uid = string.sub(field, 1, Size.UID), bytes = 0}, events.get(field), seq)
      end
    elseif seqNumber > tenant.headSeq then
      if faults.add('counter', tenant, 'headSeq is %d; expected at least %d', tenant.headSeq, seqNumber) then
        tenant.headSeq = seqNumber
      end
    elseif seqNumber <= tenant.trimCursor and not redis.call('ZSCORE', keys.pinnedPrefix .. tenant.uid, seq)
      and faults.add('event_index', tenant, 'event %d is not in the log', seqNumber) then
      redis.call('ZADD', keys.pinnedPrefix .. tenant.uid, '0', seq)
      lifecycle.unpinEvent(tenant, seq)
    end
  end)
end

-- Finds the deliveries that their event does not list. Those of a removed subscription name no tenant, and are skipped.
function steps.scanDeliveries(args)
  return scanPage('HSCAN', keys.deliveries, args.cursor, function(field)
    local sub, seq = subscriptions.get(string.sub(field, 1, Size.UID)), string.sub(field, Size.UID + 1)
    local eventField = sub and sub.tenantUid .. seq
    local event = sub and events.get(eventField)
    if not sub or event and string.find(events.getTargets(eventField), sub.uid, 1, true) then
      return
    elseif faults.add('orphan', tenants.get(sub.tenantUid), 'subscription %s has a delivery that event %d does not list',
      sub.id, faults.decodeSeq(seq)) then
      if event then
        events.addTarget(eventField, sub.uid)
      else
        deliveries.remove(field)
      end
    end
  end)
end

-- Returns {the next cursor, {{uid, pending count, dead count}...}}.
function steps.listTenants(args)
  local rows = {}
  local result = scanPage('HSCAN', keys.tenants, args.cursor, function(uid)
    rows[#rows + 1] = {uid, tenants.get(uid).pendingCount, tenants.get(uid).deadCount}
  end)
  return {result[1], rows}
end

-- Returns {the next cursor, {{uid, tenant uid}...}}.
function steps.listSubscriptions(args)
  local rows = {}
  local result = scanPage('HSCAN', keys.subscriptions, args.cursor, function(uid, packed)
    rows[#rows + 1] = {uid, SubscriptionRecord.decode(packed).tenantUid}
  end)
  return {result[1], rows}
end

return steps
