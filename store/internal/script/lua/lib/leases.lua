-- A Lease gives one node the right to attempt a delivery until it expires. It contains the claim's token, which
-- acts as a fencing token: a result without a current lease is ignored. The lease of a batch ends with one seq for
-- each of its deliveries, so sub.inFlightCount and keys.leases count requests.
local bulk = require('bulk')
local deliveries = require('deliveries')
local keys = require('keys')
local lifecycle = require('lifecycle')
local partition = require('partition')
local queue = require('queue')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local leases = {}
local zaddArgs, argCount = {}, 0
local lastExpiresAt, score -- cached, since number formatting is slow and most leases of a call expire together

function leases.grant(lease, expiresAt)
  if expiresAt ~= lastExpiresAt then
    lastExpiresAt, score = expiresAt, string.format('%d', expiresAt)
    partition.setTimer(expiresAt)
  end
  zaddArgs[argCount + 1], zaddArgs[argCount + 2], argCount = score, lease, argCount + 2
  return lease
end

function leases.flush()
  bulk.write('ZADD', keys.leases, zaddArgs)
end

-- Removes the leases, and calls onPending(index, sub, tenant, delivery) for each whose delivery is still pending.
function leases.release(members, onPending)
  local uids, fields = {}, {}
  for i = 1, #members do
    fields[i] = string.sub(members[i], Size.TOKEN + 1)
    uids[i] = string.sub(fields[i], 1, Size.UID)
  end
  bulk.write('ZREM', keys.leases, members)
  subscriptions.loadWithTenants(uids)
  deliveries.load(fields)
  for i = 1, #members do
    local sub, delivery = subscriptions.loaded[uids[i]], deliveries.loaded[fields[i]]
    local tenant = tenants.loaded[sub.tenantUid]
    sub.inFlightCount, tenant.inFlightCount = sub.inFlightCount - 1, tenant.inFlightCount - 1
    if delivery and delivery.status == DeliveryStatus.PENDING then
      onPending(i, sub, tenant, delivery)
    elseif delivery then
      lifecycle.finishCancelled(sub, tenant, delivery)
    end
  end
end

-- Returns the subscription's uid and the field of each delivery in a lease.
function leases.listDeliveries(lease)
  local uid, fields = string.sub(lease, Size.TOKEN + 1, Size.TOKEN + Size.UID), {}
  for last = Size.LEASE, #lease, Size.SEQ do
    fields[#fields + 1] = uid .. string.sub(lease, last - Size.SEQ + 1, last)
  end
  return uid, fields
end

-- Is leases.release for the deliveries of one batch, and returns the subscription. It goes from the last delivery to
-- the first, so that the head of an ordering queue ends last and enqueues a successor that is not in flight.
function leases.releaseBatch(lease, onPending)
  local uid, fields = leases.listDeliveries(lease)
  local sub = subscriptions.get(uid)
  local tenant = tenants.get(sub.tenantUid)
  redis.call('ZREM', keys.leases, lease)
  sub.inFlightCount, tenant.inFlightCount = sub.inFlightCount - 1, tenant.inFlightCount - 1
  deliveries.load(fields)
  for i = #fields, 1, -1 do
    local delivery = deliveries.loaded[fields[i]]
    if delivery and delivery.status == DeliveryStatus.PENDING then
      onPending(i, sub, tenant, delivery)
    elseif delivery then
      lifecycle.finishCancelled(sub, tenant, delivery)
    end
  end
  return sub
end

local function requeue(_, sub, _, delivery)
  if not queue.isBlocked(sub, delivery) then
    queue.enqueue(sub, delivery)
  end
end

-- Requeues the leased deliveries without counting an attempt, since the failure is the node's and not the endpoint's.
-- Batches are skipped once maxBatched of their deliveries have been requeued.
function leases.revoke(members, maxBatched)
  local singles = {}
  for _, lease in ipairs(members) do
    if #lease == Size.LEASE then
      singles[#singles + 1] = lease
    elseif maxBatched > 0 then
      leases.releaseBatch(lease, requeue)
      maxBatched = maxBatched - (#lease - Size.LEASE) / Size.SEQ - 1
    end
  end
  leases.release(singles, requeue)
end

-- Revokes the leases of a call whose reply was lost.
function leases.revokeByToken(token)
  local cursor = '0'
  repeat
    local page = redis.call('ZSCAN', keys.leases, cursor, 'MATCH', token .. '*', 'COUNT', 1000)
    local members = {}
    for i = 1, #page[2], 2 do
      members[#members + 1] = page[2][i]
    end
    leases.revoke(members, math.huge)
    cursor = page[1]
  until cursor == '0'
end

return leases
