-- Puts events from the archive back into Redis, pinned. Idempotent: an event that is in Redis is skipped.
--
-- A copy is outdated if the event was restored and evicted again after find_evicted.lua ran. keys.recentEvictions
-- shows that for Archive.RESTORE_TIMEOUT_MS, so the call is rejected if it comes later.
--
-- ARGV: the time from find_evicted.lua, mark the events for the archiver's next check (0 or 1), then for each event:
--   its field, EventRecord, id entry or '', payload, and a DeliveryRecord for each of its targets
-- Returns: {count restored}
local backlog = require('backlog')
local bulk = require('bulk')
local commit = require('commit')
local events = require('events')
local keys = require('keys')
local lifecycle = require('lifecycle')
local now = require('clock')
local reject = require('reject')
local residency = require('residency')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local checkedAt, needsCheck = tonumber(ARGV[1]), ARGV[2] == '1'

local fields, idFields, copies, argIndex = {}, {}, {}, 3
while ARGV[argIndex] do
  local event = EventRecord.decode(ARGV[argIndex + 1])
  local uids = events.splitTargets(event.targets)
  fields[#fields + 1], copies[#copies + 1] = ARGV[argIndex], {event = event, uids = uids, argIndex = argIndex}
  idFields[#fields] = events.getIdFields(string.sub(ARGV[argIndex], 1, Size.UID), event.metadata)
  argIndex = argIndex + 4 + #uids
end

if now - checkedAt >= Archive.RESTORE_TIMEOUT_MS or now < checkedAt then
  return reject('event_evicted')
end
for _, evictedAt in ipairs(bulk.read('ZMSCORE', keys.recentEvictions, fields, 1)) do
  if evictedAt and tonumber(evictedAt) >= checkedAt then
    return reject('event_evicted')
  end
end

events.load(fields)
events.ids.load(idFields)
local restoredFields = {}
for i, copy in ipairs(copies) do
  local tenant, seq = tenants.get(string.sub(fields[i], 1, Size.UID)), string.sub(fields[i], Size.UID + 1)
  -- The sweep trims a deleted tenant's events once its subscriptions are gone, and leaves their rows as they were.
  local isTrimmed = not tenant or tenant.deleted == 1 and tenant.subscriptionCount == 0
  if not isTrimmed and not events.loaded[fields[i]] and tenants.mayBeArchived(tenant, seq) then
    events.restore(tenant, seq, copy.event, ARGV[copy.argIndex + 2], ARGV[copy.argIndex + 3])
    for j, uid in ipairs(copy.uids) do
      residency.restoreDelivery(tenant, uid, seq, ARGV[copy.argIndex + 3 + j])
      if needsCheck and subscriptions.loaded[uid] then -- a dead letter that a request may redrive
        backlog.recordEventSize(subscriptions.loaded[uid], (events.decodeOptions(copy.event.metadata)))
      end
    end
    redis.call('ZADD', keys.pinnedPrefix .. tenant.uid, '0', seq)
    if needsCheck then
      lifecycle.unpinEvent(tenant, seq)
    end
    restoredFields[#restoredFields + 1] = fields[i]
  end
end
bulk.write('SADD', keys.restoredEvents, restoredFields)
commit.flushAll()
return {#restoredFields}
