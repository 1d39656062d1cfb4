-- Completes a batch from read_archive_work.lua after the archive has saved it. Finished events are deleted unread if
-- lib/archive_copy.lua shows that none has changed; otherwise the call is rejected, and repeated with their digests.
-- An event with a digest is evicted if that is still current. Any other is pinned, and stays marked for another check
-- if it needs one.
--
-- ARGV: token, lease token, the archive's generation, the idempotency window in milliseconds,
--   delete keys.unconfirmedSave although nothing was saved (0 or 1), the copy's token or '' if every event has a digest,
--   the tenant count, then for each tenant: its uid, each seq followed by its digest (40 characters; spaces if it was
--   not copied), and its FinishedEvents; then the lists for deleteFinished.deleteMembers, starting with the events'
-- Returns: {}
local archiveCopy = require('archive_copy')
local bulk = require('bulk')
local checkArchiverLease = require('check_archiver_lease')
local commit = require('commit')
local deleteFinished = require('delete_finished')
local events = require('events')
local idempotency = require('idempotency')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local reject = require('reject')
local residency = require('residency')
local runOnce = require('run_once')
local tenants = require('tenants')

local DIGEST_SIZE, FIRST_TENANT_ARG, ARGS_PER_TENANT = 40, 8, 3

local idempotencyWindow, copyToken = tonumber(ARGV[4]), ARGV[6]
local firstListArg = FIRST_TENANT_ARG + ARGS_PER_TENANT * tonumber(ARGV[7])

-- Returns the seqs that are still due a check, and their digests. The sweep of a deleted tenant may have trimmed some.
-- With a copy token, the finished events fill the gaps between the seqs after trimCursor.
local function decodeBatch(tenant, packed)
  local listed, digests = {}, {}
  for offset = 1, #packed, Size.SEQ + DIGEST_SIZE do
    local seq = string.sub(packed, offset, offset + Size.SEQ - 1)
    listed[#listed + 1], digests[seq] = seq, string.sub(packed, offset + Size.SEQ, offset + Size.SEQ + DIGEST_SIZE - 1)
  end
  local seqs, nextNewSeq = {}, tenant.trimCursor + 1
  local marks = tenant.unpinnedCount > 0 and bulk.read('ZMSCORE', keys.unpinnedPrefix .. tenant.uid, listed, 1) or {}
  for i, seq in ipairs(listed) do
    local seqNumber = struct.unpack('>I6', seq)
    if seqNumber == nextNewSeq or copyToken ~= '' and seqNumber > nextNewSeq then
      seqs[#seqs + 1], nextNewSeq = seq, nextNewSeq + 1
    elseif marks[i] then
      seqs[#seqs + 1] = seq
    end
  end
  return seqs, digests
end

local function evictEvent(tenant, item)
  local event = events.adopt(item.field, item.stored)
  residency.evictDeliveries(tenant, item)
  if item.isRestored then
    -- A node may have read the previous copy in order to restore it; see restore_archived.lua.
    redis.call('SREM', keys.restoredEvents, item.field)
    redis.call('ZADD', keys.recentEvictions, now, item.field)
  end
  idempotency.retireIds(tenant, event, item.seq, idempotencyWindow, item.isRestored)
  events.delete(tenant, event, item.seq)
end

local function processDigests(tenant, packed)
  local seqs, digests = decodeBatch(tenant, packed)
  local previousCursor = tenant.trimCursor
  local pinArgs, markArgs, seqsToUnpin, seqsToUnmark = {}, {}, {}, {}
  for _, item in ipairs(select(2, residency.inspect(tenant, seqs, math.huge))) do
    local seq = item.seq
    local isNew, isCopied = struct.unpack('>I6', seq) > previousCursor, digests[seq] == item.digest
    local isSaved = string.sub(digests[seq], 1, 1) ~= ' '
    if isSaved and not (isCopied and item.isEvictable) then -- it stays, and its rows must follow its changes
      redis.call('SADD', keys.restoredEvents, item.field)
    end
    local needsCopy = not isCopied and (item.isEvictable or item.isRestored or isSaved)
    if isNew then
      tenant.trimCursor = tenant.trimCursor + 1
    elseif not needsCopy then
      seqsToUnmark[#seqsToUnmark + 1] = seq
    end
    if isCopied and item.isEvictable then
      evictEvent(tenant, item)
      seqsToUnpin[#seqsToUnpin + 1] = not isNew and seq or nil
    elseif isNew then
      pinArgs[#pinArgs + 1], pinArgs[#pinArgs + 2] = '0', seq
      if needsCopy then
        markArgs[#markArgs + 1], markArgs[#markArgs + 2] = '0', seq
      end
    end
  end
  bulk.write('ZADD', keys.pinnedPrefix .. tenant.uid, pinArgs)
  bulk.write('ZREM', keys.pinnedPrefix .. tenant.uid, seqsToUnpin)
  bulk.write('ZADD', keys.unpinnedPrefix .. tenant.uid, markArgs)
  bulk.write('ZREM', keys.unpinnedPrefix .. tenant.uid, seqsToUnmark)
  tenant.unpinnedCount = tenant.unpinnedCount + #markArgs / 2 - #seqsToUnmark
end

local function processTenant(tenant, packedDigests, finished)
  if packedDigests ~= '' then
    processDigests(tenant, packedDigests)
  end
  deleteFinished.updateTenant(tenant, finished, idempotencyWindow)
  tenant.needsReindex = true
  if tenant.unpinnedCount > 0 then
    redis.call('ZADD', keys.retentionSchedule, 0, tenant.uid)
  elseif tenant.trimCursor < tenant.headSeq then
    local oldest = events.get(tenant.uid .. struct.pack('>I6', tenant.trimCursor + 1))
    redis.call('ZADD', keys.retentionSchedule, oldest.acceptedAt, tenant.uid)
  else
    redis.call('ZREM', keys.retentionSchedule, tenant.uid)
  end
end

-- The sweep trims a deleted tenant's events without recording a change.
local function isCopyCurrent(uids)
  for _, uid in ipairs(uids) do
    if not tenants.loaded[uid] or tenants.loaded[uid].deleted == 1 then
      return false
    end
  end
  return archiveCopy.isCurrent(copyToken, firstListArg + 3, firstListArg + 2 + tonumber(ARGV[firstListArg + 2]))
end

return runOnce(function()
  local rejection = checkArchiverLease(ARGV[2])
  if rejection then
    return rejection
  elseif tonumber(ARGV[3]) > partition.archiveGeneration + redis.call('EXISTS', keys.unconfirmedSave) then
    return reject('lease_lost') -- Redis has rolled back since the copy, and the new generation would hide that
  end
  local uids = {}
  for i = FIRST_TENANT_ARG, firstListArg - 1, ARGS_PER_TENANT do
    uids[#uids + 1] = ARGV[i]
  end
  tenants.load(uids)
  if copyToken ~= '' and not isCopyCurrent(uids) then
    return reject('copy_outdated')
  end
  for i = FIRST_TENANT_ARG, firstListArg - 1, ARGS_PER_TENANT do
    if tenants.loaded[ARGV[i]] then
      processTenant(tenants.loaded[ARGV[i]], ARGV[i + 1], FinishedEvents.decode(ARGV[i + 2]))
    end
  end
  deleteFinished.deleteMembers(firstListArg)
  archiveCopy.discard()
  redis.call('ZREMRANGEBYSCORE', keys.recentEvictions, '-inf', now - Archive.RESTORE_TIMEOUT_MS)
  redis.call('PEXPIRE', keys.recentEvictions, Archive.RESTORE_TIMEOUT_MS)
  if tonumber(ARGV[3]) > partition.archiveGeneration or ARGV[5] == '1' then
    partition.archiveGeneration = math.max(partition.archiveGeneration, tonumber(ARGV[3]))
    redis.call('DEL', keys.unconfirmedSave)
  end
  commit.flushAll()
  return {}
end)
