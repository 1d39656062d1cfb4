-- Enforces a tenant's publish rate and delivery rate. Their state is the TenantLimits in tenant.limits, which is '' if
-- the tenant has neither, so they need no Redis command of their own.
--
-- Subscriptions that the delivery rate delays are served round robin: each gets its own wakeup time, in
-- sub.rateLimitAt. Otherwise all would wake for each attempt, and the same one would always win. A wakeup is not a
-- reservation, so wakeups that expire together, as after an outage, cannot exceed the rate.
local now = require('clock')
local queue = require('queue')
local tenants = require('tenants')

local MIN_WAKEUP_INTERVAL_MS = 1 -- the resolution of wakeup times

local tenantLimits = {}
local limitsByTenant = {}
local cappedBatchesByLimits = {}

local function getLimits(tenant)
  local limits = limitsByTenant[tenant]
  if not limits then
    limits = TenantLimits.decode(tenant.limits)
    limitsByTenant[tenant] = limits
  end
  return limits
end

local function refillTokens(limits)
  if limits.refilledAt < now then
    local tokens = limits.publishTokens + (now - limits.refilledAt) * limits.publishCount / limits.publishWindow
    limits.publishTokens = tokens < limits.publishCount and tokens or limits.publishCount
  end
  limits.refilledAt = now
end

-- Returns nil if the tenant may store one more event, and otherwise
-- {'publish_rate', milliseconds until it may, the rate's count, the rate's window in milliseconds}.
function tenantLimits.takePublishToken(tenant)
  local limits = getLimits(tenant)
  if limits.publishCount == 0 then
    return nil
  end
  refillTokens(limits)
  if limits.publishTokens < 1 then
    local delay = math.ceil((1 - limits.publishTokens) * limits.publishWindow / limits.publishCount)
    return {'publish_rate', delay, limits.publishCount, limits.publishWindow}
  end
  limits.publishTokens = limits.publishTokens - 1
end

-- Returns the earliest unused start time under the delivery rate. A late claim catches up by a bounded amount.
local function getDeliveryStart(limits)
  local earliest = now - Limit.RATE_LIMIT_SLACK_MS
  return limits.deliveryAt > earliest and limits.deliveryAt or earliest
end

local function getWakeupAt(sub)
  return sub.rateLimitAt > 0 and sub.rateLimitAt or now
end

-- Divides the attempts that limits allows now evenly among batches, in order of their wakeups.
local function shareAttempts(limits, batches)
  local attemptsLeft = math.max(math.floor((now - getDeliveryStart(limits)) / limits.deliveryInterval) + 1, 0)
  local denied, reduced = {}, {}
  table.sort(batches, function(a, b) return getWakeupAt(a.sub) < getWakeupAt(b.sub) end)
  for i, batch in ipairs(batches) do
    local field = batch.requestLimit and 'requestLimit' or 'count'
    local share = math.ceil(attemptsLeft / (#batches - i + 1))
    if share < batch[field] then
      batch[field] = share
      table.insert(share == 0 and denied or reduced, batch)
    end
    attemptsLeft = attemptsLeft - batch[field]
  end
  cappedBatchesByLimits[limits] = {denied = denied, reduced = reduced}
end

-- Reduces the batches that claim.lua selected to what their tenants' delivery rates allow.
function tenantLimits.capBatches(batches)
  local demands, exceededBatches = {}, {} -- by limits
  for i = 1, #batches do
    local batch = batches[i]
    local tenant = tenants.loaded[batch.sub.tenantUid]
    local limits = tenant.limits ~= '' and getLimits(tenant)
    if limits and limits.deliveryInterval > 0 then
      local demand = (demands[limits] or 0) + (batch.requestLimit or batch.count)
      demands[limits] = demand
      if getDeliveryStart(limits) + (demand - 1) * limits.deliveryInterval > now then
        exceededBatches[limits] = {}
      end
    end
  end
  if not next(exceededBatches) then
    return
  end
  for _, batch in ipairs(batches) do
    local group = exceededBatches[limitsByTenant[tenants.loaded[batch.sub.tenantUid]]]
    if group then
      group[#group + 1] = batch
    end
  end
  for limits, group in pairs(exceededBatches) do
    shareAttempts(limits, group)
  end
end

-- Returns whether the delivery rate allows an attempt now, and no subscription is waiting for a later wakeup.
function tenantLimits.hasSpareAttempt(tenant)
  local limits = getLimits(tenant)
  return limits.deliveryInterval == 0 or limits.deliveryAt <= now and limits.nextWakeupAt <= now
end

function tenantLimits.recordAttempts(tenant, count)
  local limits = getLimits(tenant)
  if limits.deliveryInterval > 0 then
    limits.deliveryAt = getDeliveryStart(limits) + count * limits.deliveryInterval
  end
end

local function assignWakeup(limits, sub, isDenied)
  local dueAt, wakeupAt = queue.getNextDueAt(sub), math.max(limits.nextWakeupAt, limits.deliveryAt, now)
  if dueAt == 0 or dueAt > now then
    return
  elseif isDenied and sub.rateLimitAt > 0 and limits.postponedWakeupAt ~= limits.deliveryAt then
    -- Its wakeup came before the rate allowed an attempt, because an earlier claim was late. It stays first.
    wakeupAt, limits.postponedWakeupAt = limits.deliveryAt, limits.deliveryAt
  end
  sub.rateLimitAt = math.max(sub.rateLimitAt, wakeupAt)
  limits.nextWakeupAt = math.max(limits.nextWakeupAt, wakeupAt + math.max(limits.deliveryInterval, MIN_WAKEUP_INTERVAL_MS))
end

-- Schedules the subscriptions that capBatches reduced. Call it after recordAttempts.
function tenantLimits.assignWakeups()
  for limits, capped in pairs(cappedBatchesByLimits) do
    for _, batch in ipairs(capped.denied) do
      assignWakeup(limits, batch.sub, true)
    end
    for _, batch in ipairs(capped.reduced) do
      assignWakeup(limits, batch.sub, false)
    end
  end
end

function tenantLimits.flush()
  for tenant, limits in pairs(limitsByTenant) do
    tenant.limits = TenantLimits.encode(limits)
  end
end

-- Sets the rates in options, a SaveTenantOptions. What the tenant has recently used counts against a new rate.
-- Returns whether its subscriptions may have wakeups of a previous delivery rate.
function tenantLimits.configure(tenant, options)
  local limits = TenantLimits.decode(tenant.limits ~= '' and tenant.limits or TenantLimits.EMPTY)
  if limits.publishCount > 0 then
    refillTokens(limits)
  end
  limits.publishTokens = math.max(options.publishCount - (limits.publishCount - limits.publishTokens), 0)
  limits.publishCount, limits.publishWindow, limits.refilledAt = options.publishCount, options.publishWindow, now

  local hasStaleWakeups = limits.deliveryInterval > 0 and limits.deliveryInterval ~= options.deliveryInterval
  if hasStaleWakeups then
    limits.deliveryAt, limits.nextWakeupAt = limits.deliveryAt - limits.deliveryInterval + options.deliveryInterval, 0
  end
  limits.deliveryInterval = options.deliveryInterval
  tenant.limits = (limits.publishCount > 0 or limits.deliveryInterval > 0) and TenantLimits.encode(limits) or ''
  return hasStaleWakeups
end

return tenantLimits
