-- The steps of check_store.lua that bring Redis into agreement with the archive. They change records only; later steps
-- correct the indexes and counters. All but the read steps run only in a repair, and are idempotent.
local deliveries = require('deliveries')
local events = require('events')
local idempotency = require('idempotency')
local keys = require('keys')
local lifecycle = require('lifecycle')
local now = require('clock')
local partition = require('partition')
local retention = require('retention')
local tenants = require('tenants')
local tombstones = require('tombstones')

local EVENTS_PER_CALL, FIRST_BINARY_ARG = 300, 4

local readId = EventMetadata.reader('id')

local steps = {}

local function packSeq(seqNumber)
  return struct.pack('>I6', seqNumber)
end

-- Returns {the archiver will delete it (0 or 1), the time of the name's tombstone or -1, the name is in use (0 or 1)}.
function steps.readTenantDeletion(args)
  return {redis.call('SISMEMBER', keys.archiveDeletions, args.tenant), tombstones.getDeletedAt('tenant', args.name, ''),
    redis.call('HEXISTS', keys.tenantUids, args.name)}
end

-- Returns {the uid exists (0 or 1), the time of the id's tombstone or -1}.
function steps.readSubscriptionDeletion(args)
  return {redis.call('HEXISTS', keys.subscriptions, args.uid), tombstones.getSubscriptionDeletedAt(args.name, args.id)}
end

-- Binary arguments: packed event ids. Returns the time of each one's tombstone, or -1.
function steps.readErasures(args)
  local times = {}
  for i = FIRST_BINARY_ARG, #ARGV do
    times[#times + 1] = tombstones.getDeletedAt('event', args.name, ARGV[i])
  end
  return times
end

function steps.createTenant(args)
  if not tenants.get(args.tenant) then
    tenants.create(args.tenant, args.name)
  end
end

-- Lets the archiver delete the rows of a tenant that Redis does not have.
function steps.requestArchiveDeletion(args)
  redis.call('SADD', keys.archiveDeletions, args.tenant)
end

-- Moves trimCursor toward args.seq, pinning the events that it passes, so that those which are not in Redis are looked
-- up in the archive. args.seq may exceed headSeq, which skips the numbers in between. Returns {is done (0 or 1)}.
function steps.advanceCursor(args)
  local tenant = tenants.get(args.tenant)
  local first, last = tenant.trimCursor + 1, math.min(args.seq, tenant.headSeq, tenant.trimCursor + EVENTS_PER_CALL)
  tenant.trimCursor = math.max(tenant.trimCursor, last)
  for seqNumber = first, last do
    local seq = packSeq(seqNumber)
    if redis.call('HEXISTS', keys.events, tenant.uid .. seq) == 1 then
      redis.call('ZADD', keys.pinnedPrefix .. tenant.uid, '0', seq)
      lifecycle.unpinEvent(tenant, seq)
    end
  end
  if tenant.trimCursor == tenant.headSeq and args.seq > tenant.headSeq then
    tenant.trimCursor, tenant.headSeq = args.seq, args.seq
  end
  return {tenant.trimCursor >= args.seq and 1 or 0}
end

-- Records that events up to args.seq, accepted by args.time, may be missing. Older feed cursors then get an error.
function steps.raiseFloor(args)
  local tenant = tenants.get(args.tenant)
  local time = args.time > 0 and args.time or now
  tenant.lastAcceptedAt = math.max(tenant.lastAcceptedAt, time)
  retention.raiseFloor(tenant, args.seq, time)
end

-- Removes an event from Redis, because the archive has a later version.
function steps.dropEvent(args)
  local tenant, seq = tenants.get(args.tenant), packSeq(args.seq)
  local field = tenant.uid .. seq
  local event = events.get(field)
  if event then
    for _, uid in ipairs(events.splitTargets(events.getTargets(field))) do
      deliveries.delete(tenant, uid .. seq)
    end
    idempotency.retireIds(tenant, event, seq, math.huge)
    events.delete(tenant, event, seq)
    redis.call('SREM', keys.restoredEvents, field)
  end
end

function steps.eraseEvent(args)
  local tenant, seq = tenants.get(args.tenant), packSeq(args.seq)
  events.erase(tenant, events.get(tenant.uid .. seq), seq)
  for _, uid in ipairs(events.splitTargets(events.getTargets(tenant.uid .. seq))) do
    local delivery = deliveries.get(uid .. seq)
    if delivery then
      deliveries.eraseResponses(tenant, delivery)
      if DeliveryStatus.isOpen(delivery.status) then
        delivery.status, delivery.deadReason, delivery.orderingEntry = DeliveryStatus.CANCELLED, DeadReason.NONE, ''
      end
    end
  end
  lifecycle.unpinEvent(tenant, seq)
  redis.call('INCR', keys.erasureCount)
end

-- Writes the tombstones and idempotency records of archived events. Binary arguments: the tenant hash, then each event's
-- EventRecord and id entry, which is '' if it needs no idempotency record.
function steps.restoreIds(args)
  local tenant = tenants.get(args.tenant)
  for i = FIRST_BINARY_ARG + 1, #ARGV, 2 do
    local event = EventRecord.decode(ARGV[i])
    local idField, idempotencyField, hasCallerId = events.getIdFields(tenant.uid, event.metadata)
    local packed = idempotency.buildRecord(ARGV[i + 1], event.acceptedAt)
    for _, field in ipairs({hasCallerId and idField, idempotencyField}) do
      if packed and field then
        idempotency.insert(tenant, idempotency.computeFingerprint(field), packed)
      end
    end
    if event.erased == 1 then
      tombstones.addAt('event', tenant.name, readId(event.metadata), ARGV[FIRST_BINARY_ARG], event.acceptedAt)
    end
  end
end

function steps.setGeneration(args)
  partition.archiveGeneration = args.generation
  redis.call('DEL', keys.unconfirmedSave)
end

return steps
