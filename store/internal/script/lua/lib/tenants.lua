-- The cache of TenantRecords. Keys use a random uid, so a new tenant inherits nothing from a deleted one of the same name.
local bulk = require('bulk')
local keys = require('keys')
local newLazyDetails = require('lazy_details')
local newRecordCache = require('record_cache')
local now = require('clock')
local partition = require('partition')
local tombstones = require('tombstones')

local OPEN_DELIVERY_BYTES = 400 -- the index entries of a dead letter, or those and the reserve of a pending delivery
local REINDEX_SLACK_BYTES = 8 * 1024
-- Memory pressure does not trim a system tenant up to this size, or it would trim the notice that reports the pressure.
local SYSTEM_TENANT_RESERVED_BYTES = 256 * 1024

local readDeadCount = TenantDetails.reader('deadCount')
local packListEntry = ListEntry.writer('createdAt', 'uid')

local LAZY_DETAILS = newLazyDetails(TenantDetails.decodeInto)

local function decode(packed, uid)
  local tenant = TenantRecord.decode(packed)
  tenant.uid = uid
  tenant.needsReindex = false -- not stored: its membership of keys.trimmableTenants may have changed
  return setmetatable(tenant, LAZY_DETAILS)
end

local function encode(tenant)
  if tenant.details then
    return TenantRecord.encode(tenant)
  end
  tenant.details = TenantDetails.encode(tenant)
  local packed = TenantRecord.encode(tenant)
  tenant.details = false -- the decoded fields remain the source of truth
  return packed
end

local function newRecord(uid, name)
  local tenant = decode(TenantRecord.EMPTY, uid)
  tenant.details = TenantDetails.EMPTY
  tenant.name, tenant.version, tenant.createdAt = name, uid, now
  return tenant
end

local tenants = newRecordCache(keys.tenants, decode, encode)

tenants.AUDIT_NAME = '_audit'

function tenants.findByName(name)
  local uid = redis.call('HGET', keys.tenantUids, name)
  return uid and tenants.get(uid)
end

-- Returns its member in keys.tenantList and keys.tenantsWithDeadLetters.
function tenants.getListEntry(tenant)
  return packListEntry(tenant.createdAt, tenant.uid)
end

function tenants.create(uid, name)
  local tenant = newRecord(uid, name)
  local deletedAt = tombstones.getDeletedAt('tenant', name, '')
  if deletedAt >= now then -- the tombstone must not cover the new tenant's events
    tenant.lastAcceptedAt = deletedAt + 1
  end
  tenants.put(uid, tenant)
  redis.call('HSET', keys.tenantUids, name, uid)
  if name ~= tenants.AUDIT_NAME then
    redis.call('ZADD', keys.tenantList, 0, tenants.getListEntry(tenant))
  end
  return tenant
end

-- seed is a random string, from which a new tenant's uid is derived.
function tenants.getOrCreate(name, seed)
  local tenant = tenants.findByName(name)
  if tenant then
    return tenant
  end
  local uid = seed
  repeat
    uid = string.sub(redis.sha1hex(uid), 1, Size.UID)
  until not tenants.get(uid)
  return tenants.create(uid, name)
end

-- Makes the next sweep check the tenant's oldest events.
function tenants.scheduleRetentionCheck(tenant)
  if not tenant.needsReindex then
    tenant.needsReindex = true
    redis.call('ZADD', keys.retentionSchedule, 0, tenant.uid)
  end
end

-- Returns the highest seq number that may be in the archive, or 0 if there is no archive.
function tenants.getArchivedThrough(tenant)
  return partition.backlogThreshold > 0 and tenant.trimCursor or 0
end

-- Returns whether an event that is not in Redis may be in the archive.
function tenants.mayBeArchived(tenant, seq)
  return struct.unpack('>I6', seq) <= tenants.getArchivedThrough(tenant)
end

function tenants.isSystem(tenant)
  return string.sub(tenant.name, 1, 1) == '_'
end

-- Returns the approximate memory that the tenant takes or has reserved. With an archive, its open deliveries may not
-- be in Redis.
function tenants.getSize(tenant)
  if partition.backlogThreshold > 0 then
    return tenant.bytes
  end
  local deadCount = tenant.details and readDeadCount(tenant.details) or tenant.deadCount
  return tenant.bytes + (tenant.pendingCount + deadCount) * OPEN_DELIVERY_BYTES
end

-- With an archive, a trimmable tenant is evicted early and loses nothing.
local function isTrimmable(tenant)
  return (tenant.trimCursor < tenant.headSeq or tenant.unpinnedCount > 0)
    and (tenant.bytes > SYSTEM_TENANT_RESERVED_BYTES or not tenants.isSystem(tenant))
    and (partition.backlogThreshold > 0 or tenant.name ~= tenants.AUDIT_NAME)
end

-- Updates keys.tenantSizes and keys.trimmableTenants. A score may be off by 1/16 plus REINDEX_SLACK_BYTES, so that most
-- calls write neither.
function tenants.updateSizeIndexes()
  local sizeArgs, trimmableArgs, untrimmableUids = {}, {}, {}
  for uid, tenant in pairs(tenants.loaded) do
    local size = tenant and tenants.getSize(tenant)
    if tenant and (tenant.needsReindex
      or math.abs(size - tenant.indexedBytes) > tenant.indexedBytes / 16 + REINDEX_SLACK_BYTES) then
      tenant.indexedBytes, tenant.needsReindex = size, false
      local score = string.format('%d', size)
      if tenant.name ~= tenants.AUDIT_NAME then -- the audit log takes no share of the memory budget
        sizeArgs[#sizeArgs + 1], sizeArgs[#sizeArgs + 2] = score, uid
      end
      if isTrimmable(tenant) then
        trimmableArgs[#trimmableArgs + 1], trimmableArgs[#trimmableArgs + 2] = score, uid
      else
        untrimmableUids[#untrimmableUids + 1] = uid
      end
    end
  end
  bulk.write('ZADD', keys.tenantSizes, sizeArgs)
  bulk.write('ZADD', keys.trimmableTenants, trimmableArgs)
  bulk.write('ZREM', keys.trimmableTenants, untrimmableUids)
end

return tenants
