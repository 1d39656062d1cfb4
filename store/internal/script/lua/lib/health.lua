-- Tracks an endpoint's health from attempt results: its concurrency window, its circuit breaker and automatic disabling.
-- policy is the call's BatchHeader, for circuitAfter and disableAfter.
local now = require('clock')
local sendNotice = require('send_notice')
local subscriptions = require('subscriptions')
local unhealthy = require('unhealthy')

local MIN_WINDOW = 2
local MIN_ATTEMPTS_TO_OPEN_CIRCUIT = 10
local MIN_FAILED_DELIVERIES = 3 -- with fewer, the cause may be the events and not the endpoint
local MAX_PROBE_INTERVAL_MS = 30 * 1000

local health = {}

-- Sets sub.health and updates keys.unhealthySubscriptions. Call it after a change of status too.
local function setHealth(sub, state)
  sub.health = state
  if state ~= HealthState.DOWN then
    sub.probeAt = 0
  end
  unhealthy.update(sub)
end

-- Adds a failure to a streak, or starts one. A streak is stored as MessagePack, so its keys are part of the format.
local function extendStreak(streak, seq)
  streak = streak or {since = now, attempts = 0, deliveries = 0, seen = {}}
  streak.attempts = streak.attempts + 1
  if streak.deliveries < MIN_FAILED_DELIVERIES and not streak.seen[seq] then
    streak.deliveries, streak.seen[seq] = streak.deliveries + 1, true
  end
  return streak
end

local function exceedsDuration(streak, duration)
  return streak.deliveries >= MIN_FAILED_DELIVERIES and now - streak.since >= duration
end

function health.disableSubscription(sub, reason, disabledAt)
  local extra = subscriptions.getExtraFields(sub)
  sub.status, extra.disabledReason, extra.disabledAt = SubscriptionStatus.DISABLED, reason, disabledAt
  extra.failures, extra.outage = nil, nil
  setHealth(sub, HealthState.FAILING)
end

-- Each success adds one to the window, which doubles it every round trip.
function health.recordSuccess(sub, tenant)
  sub.lastSuccessAt = now
  if sub.window < sub.maxInFlight then
    sub.window = sub.window + 1
  end
  if subscriptions.isIdle(sub) then
    return
  end
  sub.responsiveness = Responsiveness.RESPONSIVE
  if sub.health ~= HealthState.HEALTHY then
    local extra = subscriptions.getExtraFields(sub)
    if sub.health == HealthState.DOWN then
      sub.window = MIN_WINDOW
    end
    if sub.health == HealthState.DOWN or extra.awaitsRecovery and sub.status ~= SubscriptionStatus.DISABLED then
      extra.awaitsRecovery = nil
      sendNotice('recovered', sub, tenant, {pending = sub.pendingCount})
    end
    extra.failures, extra.outage = nil, nil
    setHealth(sub, HealthState.HEALTHY)
  end
end

local function updateCircuit(sub, tenant, extra, failure, policy)
  if sub.health == HealthState.DOWN then
    if now >= sub.probeAt then -- otherwise the attempt was no probe: it was in flight when the circuit opened
      extra.probeGap = math.min(extra.probeGap * 2, MAX_PROBE_INTERVAL_MS)
      sub.probeAt = now + extra.probeGap
    end
    return
  end
  local isOutage = failure.kind == FailureKind.OUTAGE or failure.kind == FailureKind.TIMEOUT
  local outage = isOutage and extendStreak(extra.outage, failure.seq) or nil
  extra.outage = outage
  if outage and sub.circuitBreaker == 1 and outage.attempts >= MIN_ATTEMPTS_TO_OPEN_CIRCUIT
    and exceedsDuration(outage, policy.circuitAfter) then
    extra.probeGap = math.min(failure.retryBase, MAX_PROBE_INTERVAL_MS)
    sub.probeAt = now + extra.probeGap
    setHealth(sub, HealthState.DOWN)
    extra.awaitsRecovery = true
    sendNotice('down', sub, tenant, {pending = sub.pendingCount, last_error = failure.error})
  elseif sub.health == HealthState.HEALTHY then
    setHealth(sub, HealthState.FAILING)
  end
end

-- failure has the fields seq, kind, error and retryBase.
function health.recordFailure(sub, tenant, failure, policy)
  local extra = subscriptions.getExtraFields(sub)
  extra.lastError = failure.error
  sub.responsiveness = failure.kind == FailureKind.TIMEOUT and Responsiveness.TIMING_OUT or Responsiveness.RESPONSIVE
  if failure.kind == FailureKind.TIMEOUT then
    sub.window = math.max(math.floor(sub.window / 2), MIN_WINDOW)
  end
  if sub.status == SubscriptionStatus.DISABLED then
    return
  end
  extra.failures = extendStreak(extra.failures, failure.seq)
  if failure.kind == FailureKind.GONE or exceedsDuration(extra.failures, policy.disableAfter) then
    local reason = failure.kind == FailureKind.GONE and 'endpoint_gone' or 'failing_too_long'
    health.disableSubscription(sub, reason, now)
    extra.awaitsRecovery = true
    sendNotice('disabled', sub, tenant, {reason = reason, last_error = failure.error})
  else
    updateCircuit(sub, tenant, extra, failure, policy)
  end
end

-- Called after an edit or a status change, which may have fixed the endpoint. The next probe is due immediately,
-- and earlier failures no longer count towards disabling.
function health.resetFailures(sub)
  subscriptions.getExtraFields(sub).failures = nil
  sub.probeAt = 0
  setHealth(sub, sub.health == HealthState.DOWN and sub.circuitBreaker == 0 and HealthState.FAILING or sub.health)
end

return health
