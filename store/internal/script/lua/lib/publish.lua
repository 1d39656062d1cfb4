-- Stores events of any tenants, each with its deliveries.
-- Idempotent: an event whose id already has this call's receipt is reported as STORED.
local backlog = require('backlog')
local backpressure = require('backpressure')
local batching = require('batching')
local claims = require('claim')
local deliveries = require('deliveries')
local events = require('events')
local idempotency = require('idempotency')
local lifecycle = require('lifecycle')
local now = require('clock')
local subscriptions = require('subscriptions')
local tenantLimits = require('tenant_limits')
local tenants = require('tenants')
local usage = require('usage')

local readHeader = PublishHeader.reader('route', 'idField', 'idempotencyField', 'followsPrevious', 'receipt', 'metadata')

local idEntries = {} -- values of keys.eventIds, by field

local function decodeRoute(packed)
  local route = PublishRoute.decode(packed)
  route.targetUids = events.splitTargets(route.targets)
  if route.overBudgetTargets ~= '' then
    route.isOverBudget = {}
    for _, uid in ipairs(events.splitTargets(route.overBudgetTargets)) do
      route.isOverBudget[uid] = true
    end
  end
  return route
end

-- Loads the tenants, subscriptions and idEntries of the events from ARGV[firstArg] on. Returns the fields of their
-- PublishHeaders, as one array for each field. Events with the same route share its table.
local function loadHeaders(firstArg)
  local routes, idFields, idempotencyFields, followsPrevious, receipts, metadata = {}, {}, {}, {}, {}, {}
  local routeCache, tenantUids, subscriptionUids, fields = {}, {}, {}, {}
  for i = 1, (#ARGV - firstArg + 1) / 2 do
    local packedRoute, idempotencyField
    packedRoute, idFields[i], idempotencyField, followsPrevious[i], receipts[i], metadata[i] =
      readHeader(ARGV[firstArg + 2 * i - 2])
    local route = routeCache[packedRoute]
    if not route then
      route = decodeRoute(packedRoute)
      routeCache[packedRoute], tenantUids[#tenantUids + 1] = route, route.tenantUid
      for j = 1, #route.targetUids do
        subscriptionUids[#subscriptionUids + 1] = route.targetUids[j]
      end
    end
    routes[i], fields[#fields + 1] = route, idFields[i]
    if idempotencyField ~= '' then
      idempotencyFields[i], fields[#fields + 1] = idempotencyField, idempotencyField
    end
  end
  tenants.load(tenantUids)
  subscriptions.load(subscriptionUids)
  local values = events.ids.readPacked(fields)
  for i = 1, #fields do
    if values[i] then
      idEntries[fields[i]] = values[i]
    end
  end
  return routes, idFields, idempotencyFields, followsPrevious, receipts, metadata
end

-- Returns CONFLICT for different content, STORED for a retry of this call, and idEntry for the caller's duplicate.
local function classifyDuplicate(idEntry, receipt)
  if not events.hasSameContent(idEntry, receipt) then
    return PublishOutcome.CONFLICT
  end
  return string.sub(idEntry, Size.SEQ + 1) == receipt and PublishOutcome.STORED or idEntry
end

local function filterUndeleted(uids)
  local undeleted = {}
  for _, uid in ipairs(uids) do
    undeleted[#undeleted + 1] = subscriptions.getUndeleted(uid) and uid or nil
  end
  return undeleted
end

-- Returns the event's outcome if it must not be stored, and otherwise nil.
local function checkPreconditions(route, tenant, idEntry, receipt)
  if not tenant or tenant.deleted == 1 then
    return PublishOutcome.STALE_ROUTES
  elseif idEntry then
    return classifyDuplicate(idEntry, receipt)
  elseif route.version ~= tenant.version then
    -- Go matched the event against an outdated list of subscriptions. A list read after the publish began is accepted,
    -- or a tenant whose subscriptions change continuously could never publish.
    if route.isRecent == 0 then
      return PublishOutcome.STALE_ROUTES
    end
    route.targetUids = filterUndeleted(route.targetUids)
    route.targets, route.version = table.concat(route.targetUids), tenant.version
  end
end

-- Returns nil, or the rejection from backpressure.checkAdmission.
local function checkMemory(route, tenant, metadata, receipt, limits)
  if route.exemptFromLimit == 0 and backpressure.isThrottled(tenant, limits) then
    local isScheduled = select(2, events.decodeOptions(metadata)) > now
    return backpressure.checkAdmission(tenant, limits, route.targetUids, isScheduled, idempotency.isRetainable(receipt))
  end
end

-- Returns the event's seq, its field and the size of its data.
local function storeEvent(route, tenant, metadata, payload, eventIndex)
  local dataSize, deliverAt, orderingKey, tags = events.decodeOptions(metadata)
  local seq, field = events.append(tenant, now, metadata, tags, payload, route.targets)
  local targetUids, dueAt = route.targetUids, deliverAt > now and deliverAt or now
  local isOverBudget = route.isOverBudget
  usage.addEvents(tenant, 1, dataSize, #targetUids)
  for i = 1, #targetUids do
    local sub = subscriptions.loaded[targetUids[i]]
    if isOverBudget and isOverBudget[sub.uid] then
      deliveries.create(sub, tenant, seq, lifecycle.markFilterCostExceeded)
    elseif dueAt == now and claims.tryImmediate(sub, tenant, seq, eventIndex, dataSize) then
      lifecycle.startInFlight(sub, tenant, seq)
    else
      if sub.pendingCount > 2 then -- a few deliveries cannot fill the memory
        backlog.recordEventSize(sub, dataSize)
      end
      deliveries.create(sub, tenant, seq, lifecycle.start, dueAt, orderingKey)
      if sub.batchSize > 0 and dueAt == now then
        batching.addWaiting(sub, dataSize)
      end
    end
  end
  return seq, field, dataSize
end

local function insertIdEntry(field, idEntry)
  idEntries[field] = idEntry
  events.ids.insertPacked(field, idEntry)
end

-- ARGV from firstArg on has a PublishHeader and a payload for each event. limits has the fields of MemoryLimits.
-- Returns a list with each event's PublishOutcome, its idEntry if it is a duplicate, or the rejection from checkMemory
-- or takePublishToken; and the new events, as {indexes = their indexes by field, sizes = their data sizes by index}.
return function(firstArg, limits)
  local routes, idFields, idempotencyFields, followsPrevious, receipts, metadata = loadHeaders(firstArg)
  local outcomes, indexes, sizes, previousFailed = {}, {}, {}, false
  for i = 1, #routes do
    local route, idField, idempotencyField, receipt = routes[i], idFields[i], idempotencyFields[i], receipts[i]
    local tenant = tenants.loaded[route.tenantUid]
    local idEntry = idempotencyField and idEntries[idempotencyField] or idEntries[idField]
      or tenant and idempotency.findIdEntry(tenant, idempotencyField or idField, receipt)
    local outcome = followsPrevious[i] == 1 and previousFailed and PublishOutcome.SKIPPED -- a batch is stored in order
      or checkPreconditions(route, tenant, idEntry, receipt) or checkMemory(route, tenant, metadata[i], receipt, limits)
      or tenant.limits ~= '' and route.ignoresPublishRate == 0 and tenantLimits.takePublishToken(tenant)
    if not outcome then
      local seq, field, dataSize = storeEvent(route, tenant, metadata[i], ARGV[firstArg + 2 * i - 1], i)
      outcome, indexes[field], sizes[i] = PublishOutcome.STORED, i, dataSize
      insertIdEntry(idField, seq .. receipt)
      if idempotencyField then
        insertIdEntry(idempotencyField, idEntries[idField])
      end
    end
    outcomes[i], previousFailed = outcome, outcome ~= PublishOutcome.STORED and type(outcome) ~= 'string'
  end
  return outcomes, {indexes = indexes, sizes = sizes}
end
