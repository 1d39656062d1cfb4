-- Runs one bounded step of the migration of a partition, or of the registry, from format 1. Only this file has the key
-- names of format 1. All progress is in Redis, so any number of nodes may call it, and any of them may be killed.
--
-- The first step fences format 1 nodes out. It leaves a value of the wrong type under each key that their scripts read
-- before the first write, so those scripts fail with WRONGTYPE. It also moves each hash of records to a work key.
-- Later steps move the records back in format 2, and rename the keys that belong to each.
--
-- ARGV: 'registry' or 'partition'
-- Returns: {has more (0 or 1)}
local bulk = require('bulk')
local events = require('events')
local idempotency = require('idempotency')
local keys = require('keys')
local now = require('clock')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local RECORDS_PER_CALL = 200
local OLD_IDEMPOTENCY_RECORD_BYTES = 200
local FENCE_TEXT = 'this store has a newer format; upgrade this node'

local PARTITION_KEYS = {
  ['erasures'] = keys.erasureCount,
  ['outbox'] = keys.noticeOutbox,
  ['tenant-names'] = keys.tenantUids,
  ['tenants-dead'] = keys.tenantsWithDeadLetters,
  ['sizes'] = keys.tenantSizes,
  ['trimmable'] = keys.trimmableTenants,
  ['ageing'] = keys.retentionSchedule,
  ['doomed'] = keys.deletedTenants,
  ['ready'] = keys.readySubscriptions,
  ['waiting'] = keys.waitingSubscriptions,
  ['clearing'] = keys.cleanupSubscriptions,
  ['troubled'] = keys.unhealthySubscriptions,
  ['mourning'] = keys.deadLetterNotices,
  ['ids'] = keys.eventIds,
  ['audiences'] = keys.overflowTargets,
  ['dead'] = keys.deadLetters,
  ['minutes:'] = keys.minuteStatsPrefix,
  ['hours:'] = keys.hourStatsPrefix,
}
local TENANT_PREFIXES = {
  ['roster:'] = keys.subscriptionIndexPrefix,
  ['listing:'] = keys.subscriptionListPrefix,
  ['held:'] = keys.pinnedPrefix,
  ['released:'] = keys.unpinnedPrefix,
  ['dead:'] = keys.deadLettersPrefix,
  ['minutes:'] = keys.minuteStatsPrefix,
  ['hours:'] = keys.hourStatsPrefix,
}
local SUBSCRIPTION_PREFIXES = {
  ['lines:'] = keys.orderingQueuePrefix,
  ['dead:'] = keys.deadLettersPrefix,
  ['minutes:'] = keys.minuteStatsPrefix,
  ['hours:'] = keys.hourStatsPrefix,
}
local REGISTRY_KEYS = {
  ['collections'] = keys.collectionVersions,
  ['expiring'] = keys.expiringDocuments,
  ['revoked'] = keys.revokedDocuments,
  ['serial'] = keys.documentSerial,
}

local prefix = KEYS[1]
local workPrefix = prefix .. 'migration:'
local readOwner = DocumentRecord.reader('owner')
local budget = RECORDS_PER_CALL

local function renameIfExists(oldName, newKey)
  if redis.call('EXISTS', prefix .. oldName) == 1 then
    redis.call('RENAME', prefix .. oldName, newKey)
  end
end

local function renameAll(newKeysByOldName, suffix)
  for oldName, newKey in pairs(newKeysByOldName) do
    renameIfExists(oldName .. suffix, newKey .. suffix)
  end
end

-- Moves records from a work key to newKey, within the budget. migrateRecord(field, packed) returns the new value.
local function moveRecords(workName, newKey, migrateRecord)
  local entries = budget > 0 and redis.call('HRANDFIELD', workPrefix .. workName, budget, 'WITHVALUES') or {}
  local fields = {}
  for i = 1, #entries, 2 do
    fields[#fields + 1], entries[i + 1] = entries[i], migrateRecord(entries[i], entries[i + 1])
  end
  bulk.write('HSET', newKey, entries)
  bulk.write('HDEL', workPrefix .. workName, fields)
  budget = budget - #fields
end

local function migrateSubscription(uid, packed)
  renameAll(SUBSCRIPTION_PREFIXES, uid)
  local sub = subscriptions.newRecord(uid)
  SubscriptionInFormat1.decodeInto(sub, packed)
  return subscriptions.encode(sub)
end

-- Format 2 only appends fields to these records, so each is decoded with zero bytes after its end.
local function migrateTenant(uid, packed)
  renameAll(TENANT_PREFIXES, uid)
  local tenant = TenantRecord.decode(packed .. TenantRecord.EMPTY)
  local details = TenantDetails.decode(tenant.details .. TenantDetails.EMPTY)
  details.backdatedRange = '' -- it extends to the end of the record, so it has the unused zero bytes
  tenant.details = TenantDetails.encode(details)
  return TenantRecord.encode(tenant)
end

local function migrateDocument(_, packed)
  local owner = readOwner(packed)
  renameIfExists('owned:' .. owner, keys.ownedDocumentsPrefix .. owner)
  return packed
end

-- Format 1 kept the id of a trimmed event in keys.eventIds, and its expiry in a list. It did not store the acceptance
-- time, so this uses an upper bound: that of the tenant's newest trimmed event.
local function migrateIdempotencyRecords()
  while budget > 0 do
    local uid = redis.call('ZRANGE', workPrefix .. 'idempotency', 0, 0)[1]
    if not uid then
      break
    end
    local tenant, entries = tenants.get(uid), redis.call('LPOP', prefix .. 'remembered:' .. uid, budget) or {}
    for _, entry in ipairs(entries) do
      local expiresAt, seq, idFieldOffset = struct.unpack('>I6c6', entry)
      idempotency.retireField(tenant, string.sub(entry, idFieldOffset), seq, tenant.trimmedUntil, expiresAt > now)
      tenant.bytes = tenant.bytes - OLD_IDEMPOTENCY_RECORD_BYTES
    end
    if #entries < budget then
      redis.call('ZREM', workPrefix .. 'idempotency', uid)
    end
    budget = budget - #entries - 1
  end
  events.ids.flush()
  tenants.updateSizeIndexes()
  tenants.flush()
end

-- Every format 1 script that writes to a partition first reads the string "state", except the one that creates a
-- tenant, which first reads the hash "tenant-names".
local function migratePartition()
  if redis.call('TYPE', prefix .. 'state').ok ~= 'hash' then
    local packed = redis.call('GETDEL', prefix .. 'state') or ''
    redis.call('SET', keys.partitionState, PartitionRecord.encode(PartitionRecord.decode(packed .. PartitionRecord.EMPTY)))
    renameAll(PARTITION_KEYS, '')
    renameIfExists('subscriptions', workPrefix .. 'subscriptions')
    renameIfExists('tenants', workPrefix .. 'tenants')
    renameIfExists('forgetting', workPrefix .. 'idempotency')
    redis.call('HSET', prefix .. 'state', 'fence', FENCE_TEXT)
  end
  redis.call('SET', prefix .. 'tenant-names', FENCE_TEXT) -- on every call, because WAIT needs a write
  moveRecords('subscriptions', keys.subscriptions, migrateSubscription)
  moveRecords('tenants', keys.tenants, migrateTenant)
  migrateIdempotencyRecords()
end

-- A format 1 script reads the sorted set "expiring" before it writes a document, and the collection's hash before it
-- deletes one. The version keeps format 1 nodes from starting. There are few collections.
local function migrateRegistry()
  if redis.call('HGET', keys.format, 'version') == '1' then
    renameAll(REGISTRY_KEYS, '')
    for _, collection in ipairs(redis.call('HKEYS', keys.collectionVersions)) do
      renameIfExists('written:' .. collection, keys.documentListPrefix .. collection)
      renameIfExists('documents:' .. collection, workPrefix .. 'documents:' .. collection)
      redis.call('SET', prefix .. 'documents:' .. collection, FENCE_TEXT)
    end
    redis.call('HSET', keys.format, 'version', 2, 'migrating-from', 1)
  end
  redis.call('MSET', prefix .. 'expiring', FENCE_TEXT, prefix .. 'collections', FENCE_TEXT)
  for _, collection in ipairs(redis.call('HKEYS', keys.collectionVersions)) do
    moveRecords('documents:' .. collection, keys.documentRecordsPrefix .. collection, migrateDocument)
  end
end

if ARGV[1] == 'registry' then
  migrateRegistry()
else
  migratePartition()
end
return {budget <= 0 and 1 or 0}
