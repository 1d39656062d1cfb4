-- Reads the statistics of the partition, a tenant or some of its subscriptions.
--
-- ARGV: resolution ('minutes' or 'hours'), bucket count, tenant name or '' for the partition, subscription id...
-- Returns: {current minute, {a list of decoded buckets (see stats.lua) for each owner}}
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local stats = require('stats')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local keyPrefix, bucketCount, tenantName = ARGV[1] == 'hours' and keys.hourStatsPrefix or keys.minuteStatsPrefix, ARGV[2], ARGV[3]

local function readBuckets(owner)
  local buckets = owner and redis.call('LRANGE', keyPrefix .. owner.uid, -bucketCount, -1) or {}
  buckets[#buckets + 1] = owner and owner.currentStats ~= '' and owner.currentStats or nil
  for i = 1, #buckets do
    buckets[i] = stats.decodeBucket(buckets[i])
  end
  return buckets
end

local owner = tenantName == '' and partition or tenants.findByName(tenantName)
local series = {not ARGV[4] and readBuckets(owner) or nil}
for i = 4, #ARGV do
  series[i - 3] = readBuckets(subscriptions.findById(owner, ARGV[i]))
end
return {math.floor(now / 60000), series}
