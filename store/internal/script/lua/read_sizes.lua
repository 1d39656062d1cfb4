-- Reads the sizes of the largest tenants; see tenants.getSize.
--
-- ARGV: none
-- Returns: {size of the largest tenant, of the largest trimmable one, of the largest untrimmable one (each -1 if there
--   is none), bytes reserved for the growth of pending deliveries}
local backpressure = require('backpressure')
local keys = require('keys')
local partition = require('partition')
local tenants = require('tenants')

local TENANTS_CHECKED = 8
-- What a pending delivery adds as it becomes a dead letter: one attempt, its last error and three index entries.
local RESERVED_BYTES_PER_DELIVERY = 400

local function getMaxScore(key)
  return tonumber(redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]) or -1
end

local function findLargestUntrimmableSize()
  for _, uid in ipairs(redis.call('ZRANGE', keys.tenantSizes, 0, TENANTS_CHECKED - 1, 'REV')) do
    local tenant = tenants.get(uid)
    if tenant and backpressure.isUntrimmable(tenant) then
      return tenants.getSize(tenant)
    end
  end
  return -1
end

if partition.backlogThreshold > 0 then -- an archive takes both history and backlogs
  return {getMaxScore(keys.tenantSizes), -1, -1, 0}
end
return {
  getMaxScore(keys.tenantSizes), getMaxScore(keys.trimmableTenants), findLargestUntrimmableSize(),
  partition.pendingCount * RESERVED_BYTES_PER_DELIVERY,
}
