-- Leases due deliveries from the ready subscriptions, within the limits of each subscription, its tenant and the node.
local claimBatches = require('claim_batches')
local claimReply = require('claim_reply')
local events = require('events')
local leases = require('leases')
local now = require('clock')
local queue = require('queue')
local schedule = require('schedule')
local subscriptions = require('subscriptions')
local tenantLimits = require('tenant_limits')
local tenants = require('tenants')

local SUBSCRIPTIONS_PER_CALL = 96 -- each takes as long as several deliveries
local FREE_PERCENT_HIGH, FREE_PERCENT_MEDIUM, FREE_PERCENT_LOW = 25, 12, 5 -- of the node's capacity
local RECENT_SUCCESS_MS, STALE_SUCCESS_MS = 2 * 1000, 5 * 60 * 1000
local UNPROVEN_SHARE_DIVISOR = 64 -- lets many hanging endpoints fit on a node with a low descriptor limit
local DEFERRAL_MS = 500 -- the delay for a subscription that the node has no capacity for

local claims = {}
local options -- the call's BatchHeader
local slotsLeft, bytesLeft, allowsImmediate = 0, 0, false

-- Returns how many more attempts the node allows the subscription. Below FREE_PERCENT_HIGH, an endpoint with no
-- recent success gets at most one attempt, and only if it is responsive or enough capacity is free.
local function computeNodeLimit(sub, tenant)
  local sinceSuccess, isTimingOut = now - sub.lastSuccessAt, sub.responsiveness == Responsiveness.TIMING_OUT
  if options.percentFree >= FREE_PERCENT_HIGH or sinceSuccess < RECENT_SUCCESS_MS and not isTimingOut then
    local isProven = sub.responsiveness == Responsiveness.RESPONSIVE or sinceSuccess < RECENT_SUCCESS_MS
    local share = isProven and options.maxPerSubscription or math.floor(options.maxPerSubscription / UNPROVEN_SHARE_DIVISOR)
    return math.max(share, 1) - sub.inFlightCount
  end
  local requiredPercent = tenant.inFlightCount > 0 and FREE_PERCENT_MEDIUM or FREE_PERCENT_LOW
  local allowsOne = sub.responsiveness == Responsiveness.RESPONSIVE
    or (not isTimingOut or sinceSuccess < STALE_SUCCESS_MS) and options.percentFree >= requiredPercent
  return allowsOne and 1 - sub.inFlightCount or 0
end

-- Returns the earliest unused start time under the rate limit. A late claim catches up by a bounded amount.
local function getRateLimitStart(sub)
  return math.max(sub.rateLimitAt, now - Limit.RATE_LIMIT_SLACK_MS)
end

-- Returns how many attempts the subscription may start now, at most fairShare.
local function computeClaimLimit(sub, fairShare)
  local tenant = tenants.loaded[sub.tenantUid]
  local limit = computeNodeLimit(sub, tenant)
  if limit <= 0 then
    sub.deferredUntil = now + DEFERRAL_MS
  end
  if sub.rateLimitInterval > 0 then
    limit = math.min(limit, math.floor((now - getRateLimitStart(sub)) / sub.rateLimitInterval) + 1)
  end
  return tenant.deleted == 0 and math.min(fairShare, limit, schedule.getFreeSlots(sub)) or 0
end

-- Returns a batch (see queue.peek) for each subscription to serve, and whether more subscriptions may be ready.
-- A batched subscription gets an empty one with a requestLimit; claim_batches.lua selects its deliveries.
local function selectDue()
  local batches, slots, subscriptionsLeft = {}, slotsLeft, SUBSCRIPTIONS_PER_CALL
  while true do
    local subs, hasMore = schedule.popReady(math.min(slots, subscriptionsLeft))
    for i = 1, #subs do
      local limit = computeClaimLimit(subs[i], math.floor(slots / (#subs - i + 1)))
      if limit > 0 and subs[i].batchSize > 0 then
        limit = math.min(limit, math.max(subs[i].pendingCount, 1))
        batches[#batches + 1], slots = {sub = subs[i], count = 0, requestLimit = limit}, slots - limit
      elseif limit > 0 then
        local batch = queue.peek(subs[i], limit)
        batches[#batches + 1], slots = batch, slots - batch.count
      end
    end
    subscriptionsLeft = subscriptionsLeft - #subs
    if not hasMore or slots == 0 or subscriptionsLeft == 0 then
      return batches, hasMore
    end
  end
end

-- Returns the event field of each delivery in batches, and the packed events by field, except those in newEvents.
local function loadEvents(batches, newEvents)
  local fields, fieldCount, fieldsToRead, packedEvents = {}, 0, {}, {}
  for b = 1, #batches do
    local tenantUid, seqs = batches[b].sub.tenantUid, batches[b].seqs
    for i = 1, batches[b].count do
      local field = tenantUid .. seqs[i]
      fieldCount = fieldCount + 1
      fields[fieldCount] = field
      if not newEvents.indexes[field] and not packedEvents[field] then
        packedEvents[field], fieldsToRead[#fieldsToRead + 1] = true, field
      end
    end
  end
  local values = events.readPacked(fieldsToRead)
  for i = 1, #fieldsToRead do
    packedEvents[fieldsToRead[i]] = values[i]
  end
  return fields, packedEvents
end

local function markInFlight(sub, tenant, count)
  sub.inFlightCount, tenant.inFlightCount = sub.inFlightCount + count, tenant.inFlightCount + count
  if tenant.limits ~= '' then
    tenantLimits.recordAttempts(tenant, count)
  end
end

local function computeLeaseExpiry(sub)
  return now + (sub.timeout > 0 and sub.timeout or options.timeout) + options.leaseMargin
end

-- Sets the node's free capacity. Immediate claims bypass fair queuing, so they are allowed only while no subscription
-- is ready.
function claims.begin(header)
  options, slotsLeft, bytesLeft = header, header.slots, header.maxBytes
  allowsImmediate = slotsLeft > 0 and header.percentFree >= FREE_PERCENT_HIGH and not schedule.hasStoredReady()
end

-- Leases a delivery that is due now, of the new event at eventIndex, unless it has to be queued. Returns whether it did.
function claims.tryImmediate(sub, tenant, seq, eventIndex, dataSize)
  local inFlightCount = sub.inFlightCount
  if not (allowsImmediate and slotsLeft > 0 and bytesLeft > 0 and subscriptions.isIdle(sub))
    or inFlightCount >= sub.window or inFlightCount >= sub.maxInFlight or inFlightCount >= options.maxPerSubscription
    or tenant.limits ~= '' and not tenantLimits.hasSpareAttempt(tenant) then
    return false
  end
  slotsLeft, bytesLeft = slotsLeft - 1, bytesLeft - dataSize
  claimReply.addInline(leases.grant(options.token .. sub.uid .. seq, computeLeaseExpiry(sub)) .. sub.version, eventIndex)
  markInFlight(sub, tenant, 1)
  return true
end

-- Adds the claims to claimReply, and returns whether more subscriptions may be ready.
-- newEvents describes the events that this call stored; see publish.lua.
function claims.claimQueued(newEvents)
  if slotsLeft == 0 then
    return true
  end
  local batches, hasMore = selectDue()
  tenantLimits.capBatches(batches)
  local eventFields, packedEvents = loadEvents(batches, newEvents)
  local offset = 0

  for b = 1, #batches do
    local batch, claimedCount = batches[b], 0
    local sub = batch.sub
    local expiresAt = computeLeaseExpiry(sub)
    while claimedCount < batch.count and bytesLeft > 0 do
      claimedCount = claimedCount + 1
      local eventField, seq = eventFields[offset + claimedCount], batch.seqs[claimedCount]
      local lease, eventIndex = leases.grant(options.token .. sub.uid .. seq, expiresAt), newEvents.indexes[eventField]
      if eventIndex then
        claimReply.addInline(lease .. sub.version, eventIndex)
        bytesLeft = bytesLeft - newEvents.sizes[eventIndex]
      else
        local chunk, size = events.getPayloadLocation(packedEvents[eventField])
        claimReply.addStored(lease .. sub.version, sub.uid .. seq, eventField, packedEvents[eventField], chunk)
        bytesLeft = bytesLeft - size
      end
    end
    offset = offset + batch.count
    if batch.requestLimit then
      claimedCount, bytesLeft = claimBatches(sub, batch.requestLimit, newEvents, options.token, expiresAt, bytesLeft)
    else
      queue.pop(batch, claimedCount)
    end
    if claimedCount > 0 then
      markInFlight(sub, tenants.loaded[sub.tenantUid], claimedCount)
      sub.rateLimitAt = sub.rateLimitInterval > 0 and getRateLimitStart(sub) + claimedCount * sub.rateLimitInterval or 0
    else
      sub.keepsVirtualTime = batch.count > 0 or batch.requestLimit ~= nil
    end
  end
  tenantLimits.assignWakeups()
  return hasMore
end

return claims
