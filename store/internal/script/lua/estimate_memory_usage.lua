-- Estimates what the partition's memory is used for, from its largest tenants and a sample of the others.
--
-- ARGV: none
-- Returns: {bytes for each MemoryConsumer before OTHER_DATA}
local backpressure = require('backpressure')
local keys = require('keys')
local tenants = require('tenants')
local usage = require('usage')
local usageRecords = require('usage_records')

local SAMPLE_SIZE = 16
local TENANT_BYTES, SUBSCRIPTION_BYTES = 700, 1800

local totals = {0, 0, 0, 0}

local function addTenant(rank, weight)
  local tenant = tenants.get(redis.call('ZRANGE', keys.tenantSizes, rank, rank, 'REV')[1])
  for i, bytes in ipairs(tenant and backpressure.estimateUsage(tenant) or {}) do
    totals[i] = totals[i] + bytes * weight
  end
end

local tenantCount = redis.call('ZCARD', keys.tenantSizes)
for rank = 0, math.min(tenantCount, SAMPLE_SIZE) - 1 do
  addTenant(rank, 1)
end
local stride = (tenantCount - SAMPLE_SIZE) / SAMPLE_SIZE
for i = 1, stride > 0 and SAMPLE_SIZE or 0 do
  addTenant(SAMPLE_SIZE + math.floor((i - 0.5) * stride), stride)
end
totals[MemoryConsumer.TENANTS_AND_SUBSCRIPTIONS + 1] =
  redis.call('HLEN', keys.tenants) * TENANT_BYTES + redis.call('HLEN', keys.subscriptions) * SUBSCRIPTION_BYTES
totals[MemoryConsumer.USAGE_RECORDS + 1] = usageRecords.estimateBytes(usage.today)
return totals
