-- Applies an operator's action to deliveries: redrive, discard, resend, send_now, replay or replay_missing. The last two
-- have a variant with the suffix _over_budget, for events whose filter exceeded its cost budget.
--
-- ARGV: token, action, dry run (0 or 1), MemoryLimits, a replay's operation id or '', DeliveryRef...
--   In a dry run, the ref of an event in the archive is followed by the values that stand in for its records:
--   erased (0 or 1) and the delivery's status (255 if there is none), one byte each.
-- Returns: {count applied, count skipped because the subscription is disabled, the last error code or '',
--   count applied by all calls with the operation id}
local backpressure = require('backpressure')
local commit = require('commit')
local deliveries = require('deliveries')
local events = require('events')
local lifecycle = require('lifecycle')
local now = require('clock')
local queue = require('queue')
local reject = require('reject')
local replayProgress = require('replay_progress')
local runOnce = require('run_once')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local usage = require('usage')

local MAX_PENDING_RESENDS = 100
local REF_SIZE, NO_DELIVERY = 2 * Size.UID + Size.SEQ, 255

local readRef = DeliveryRef.reader('tenantUid', 'subscriptionUid', 'seq')
local actionName, isDryRun, limits = ARGV[2], ARGV[3] == '1', MemoryLimits.decode(ARGV[4])
local operationId = not isDryRun and ARGV[5] ~= '' and ARGV[5]

local function createDelivery(sub, tenant, seq, ...)
  events.addTarget(tenant.uid .. seq, sub.uid)
  deliveries.create(sub, tenant, seq, ...)
  usage.addEvents(tenant, 0, 0, 1)
end

local function restartDelivery(sub, tenant, delivery, event, seq)
  local _, deliverAt, orderingKey = events.decodeOptions(event.metadata)
  if not delivery then
    createDelivery(sub, tenant, seq, lifecycle.start, math.max(now, deliverAt), orderingKey)
  elseif delivery.status ~= DeliveryStatus.PENDING then
    lifecycle.start(sub, tenant, delivery, math.max(now, deliverAt), orderingKey)
  elseif not queue.makeDue(sub, delivery) then -- it is in flight, so send it again after it succeeds
    delivery.pendingResendCount = math.min(delivery.pendingResendCount + 1, MAX_PENDING_RESENDS)
  end
end

local function markOverBudget(sub, tenant, delivery, _, seq)
  if not delivery then
    createDelivery(sub, tenant, seq, lifecycle.markFilterCostExceeded)
  elseif delivery.status ~= DeliveryStatus.DEAD then
    lifecycle.markFilterCostExceeded(sub, tenant, delivery)
  end
end

local function sendNow(sub, _, delivery)
  queue.makeDue(sub, delivery)
  sub.probeAt = math.min(sub.probeAt, now)
end

local function exists(delivery)
  return delivery
end

local function isDead(delivery)
  return delivery and delivery.status == DeliveryStatus.DEAD
end

local function isPending(delivery)
  return delivery and delivery.status == DeliveryStatus.PENDING
end

local function isNotPending(delivery)
  return not delivery or delivery.status ~= DeliveryStatus.PENDING
end

local function isMissing(delivery)
  return not delivery or delivery.status ~= DeliveryStatus.PENDING and delivery.status ~= DeliveryStatus.DELIVERED
end

local action = ({
  redrive = {appliesTo = isDead, apply = restartDelivery},
  discard = {appliesTo = isDead, apply = lifecycle.cancel},
  resend = {appliesTo = exists, apply = restartDelivery, addsData = true, endsHold = true},
  send_now = {appliesTo = isPending, apply = sendNow, endsHold = true},
  replay = {appliesTo = isNotPending, apply = restartDelivery, addsData = true},
  replay_missing = {appliesTo = isMissing, apply = restartDelivery, addsData = true},
  replay_over_budget = {appliesTo = isNotPending, apply = markOverBudget, addsData = true},
  replay_missing_over_budget = {appliesTo = isMissing, apply = markOverBudget, addsData = true},
})[actionName]

-- Returns an error code, or nil if the action can be applied.
local function checkPreconditions(sub, event, delivery)
  if not event or not action.appliesTo(delivery) then
    return 'not_found'
  elseif not sub then
    return 'subscription_deleted'
  elseif event.erased == 1 then
    return 'event_erased'
  elseif action.apply == restartDelivery and sub.status == SubscriptionStatus.DISABLED then
    return 'subscription_disabled'
  end
end

return runOnce(function()
  local uids, seqs, eventFields, deliveryFields, standIns = {}, {}, {}, {}, {}
  for i = 1, #ARGV - 5 do
    local tenantUid, uid, seq = readRef(ARGV[i + 5])
    uids[i], seqs[i], eventFields[i], deliveryFields[i] = uid, seq, tenantUid .. seq, uid .. seq
  end
  subscriptions.loadWithTenants(uids)
  events.load(eventFields)
  deliveries.load(deliveryFields)
  for i = 1, #uids do
    if not events.loaded[eventFields[i]] then
      local erased, status = string.byte(ARGV[i + 5], REF_SIZE + 1, REF_SIZE + 2)
      local tenant = tenants.get(string.sub(eventFields[i], 1, Size.UID))
      if erased then
        standIns[i] = {event = {erased = erased}, delivery = status ~= NO_DELIVERY and {status = status}}
      elseif tenant and tenants.mayBeArchived(tenant, seqs[i]) then
        return reject('event_evicted')
      end
    end
  end
  local firstTenant = subscriptions.loaded[uids[1]] and tenants.get(subscriptions.loaded[uids[1]].tenantUid)
  local rejection = action.addsData and not isDryRun and firstTenant and backpressure.checkAdmission(firstTenant, limits, uids)
  if rejection then
    return reject('over_limit ' .. table.concat(rejection, ' '))
  end

  local appliedCount, skippedCount, lastErrorCode = 0, 0, ''
  local processedSeq = operationId and replayProgress.getLastSeq(operationId, actionName) or 0
  for i, uid in ipairs(uids) do
    local sub = subscriptions.getUndeleted(uid)
    local event, delivery = events.loaded[eventFields[i]], deliveries.loaded[deliveryFields[i]]
    if standIns[i] then
      event, delivery = standIns[i].event, standIns[i].delivery
    end
    local isRepeat = struct.unpack('>I6', seqs[i]) <= processedSeq
    local errorCode = isRepeat and 'not_found' or checkPreconditions(sub, event, delivery)
    if errorCode then
      lastErrorCode, skippedCount = errorCode, skippedCount + (errorCode == 'subscription_disabled' and 1 or 0)
    else
      appliedCount = appliedCount + 1
      if not isDryRun then
        sub.holdUntil = action.endsHold and 0 or sub.holdUntil
        action.apply(sub, tenants.get(sub.tenantUid), delivery, event, seqs[i])
        lifecycle.unpinForArchive(tenants.get(sub.tenantUid), seqs[i])
      end
    end
  end
  commit.flushAll()
  local lastSeq = math.max(processedSeq, (struct.unpack('>I6', seqs[#seqs])))
  local totalCount = operationId and replayProgress.advance(operationId, actionName, lastSeq, appliedCount) or 0
  return {appliedCount, skippedCount, lastErrorCode, totalCount}
end)
