-- Counts each tenant's usage by UTC day. The counters of its latest active day are in its TenantRecord, which the script
-- writes anyway, so only the first count of a day needs additional commands.
local now = require('clock')
local tenants = require('tenants')
local usageRecords = require('usage_records')

local today = math.floor(now / (24 * 60 * 60 * 1000))

local usage = {today = today}

-- Returns the counters of tenant.usageDay.
function usage.getCounters(tenant)
  return {tenant.usageEvents, tenant.usageBytes, tenant.usageDeliveries, tenant.usageAttempts}
end

-- Copies the counters to usageRecords. It must precede the removal of a TenantRecord.
function usage.save(tenant)
  if tenant.usageDay > 0 and not tenants.isSystem(tenant) then
    local day = tenant.usageDay
    usageRecords.save(tenant.name, tenant.uid, usageRecords.getPeriod(day), {[day] = usage.getCounters(tenant)})
  end
end

local function startDay(tenant)
  usage.save(tenant)
  if not tenants.isSystem(tenant) then -- readers find the TenantRecord through this member
    usageRecords.save(tenant.name, tenant.uid, usageRecords.getPeriod(today), {})
  end
  tenant.usageDay, tenant.usageEvents, tenant.usageBytes, tenant.usageDeliveries, tenant.usageAttempts = today, 0, 0, 0, 0
end

function usage.addEvents(tenant, eventCount, dataBytes, deliveryCount)
  if tenant.usageDay < today then
    startDay(tenant)
  end
  tenant.usageEvents, tenant.usageBytes = tenant.usageEvents + eventCount, tenant.usageBytes + dataBytes
  tenant.usageDeliveries = tenant.usageDeliveries + deliveryCount
end

function usage.addAttempts(tenant, attemptCount)
  if tenant.usageDay < today then
    startDay(tenant)
  end
  tenant.usageAttempts = tenant.usageAttempts + attemptCount
end

return usage
