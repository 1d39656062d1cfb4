-- Statistics for subscriptions, tenants and partitions. The current minute's StatsBucket is in its owner's record,
-- which the script writes anyway, so only a completed minute needs additional commands.
local keys = require('keys')
local now = require('clock')
local partition = require('partition')

-- A decoded bucket is an array with these indexes. Go reads the same array in the reply of read_stats.lua.
local MINUTE, DELIVERED, FAILED, DEAD, LATENCY_SUM, LATENCY_MAX = 1, 2, 3, 4, 5, 6

local readBucket = StatsBucket.reader('minute', 'delivered', 'failed', 'dead', 'latencySum', 'latencyMax')
local packBucket = StatsBucket.writer('minute', 'delivered', 'failed', 'dead', 'latencySum', 'latencyMax')

local stats = {DELIVERED = DELIVERED, FAILED = FAILED, DEAD = DEAD}

local currentMinute = math.floor(now / 60000)
local bucketBySub, tenantBySub = {}, {} -- the counts of this script call

function stats.decodeBucket(packed)
  return {readBucket(packed)}
end

-- Returns the packed sum of a packed and a decoded bucket, and the minute of the packed one.
local function mergeBuckets(packed, bucket)
  local minute, delivered, failed, dead, latencySum, latencyMax = readBucket(packed)
  return packBucket(minute, delivered + bucket[DELIVERED], failed + bucket[FAILED], dead + bucket[DEAD],
    latencySum + bucket[LATENCY_SUM], latencyMax > bucket[LATENCY_MAX] and latencyMax or bucket[LATENCY_MAX]), minute
end

local function appendBucket(listKey, packed, maxLength, minutesPerBucket)
  redis.call('RPUSH', listKey, packed)
  redis.call('LTRIM', listKey, -maxLength, -1)
  redis.call('EXPIRE', listKey, maxLength * minutesPerBucket * 60)
end

-- Adds the owner's completed minute to its minute and hour lists.
local function rollUpMinute(owner)
  appendBucket(keys.minuteStatsPrefix .. owner.uid, owner.currentStats, Limit.MINUTE_BUCKETS, 1)
  local hoursKey, bucket = keys.hourStatsPrefix .. owner.uid, stats.decodeBucket(owner.currentStats)
  local merged, lastMinute = mergeBuckets(redis.call('LINDEX', hoursKey, -1) or StatsBucket.EMPTY, bucket)
  if math.floor(lastMinute / 60) == math.floor(bucket[MINUTE] / 60) then
    redis.call('LSET', hoursKey, -1, merged)
  else
    appendBucket(hoursKey, owner.currentStats, Limit.HOUR_BUCKETS, 60)
  end
end

-- counter is stats.DELIVERED, stats.FAILED or stats.DEAD.
function stats.increment(sub, tenant, counter, latency)
  local bucket = bucketBySub[sub]
  if not bucket then
    bucket = {currentMinute, 0, 0, 0, 0, 0}
    bucketBySub[sub], tenantBySub[sub] = bucket, tenant
  end
  bucket[counter], bucket[LATENCY_SUM] = bucket[counter] + 1, bucket[LATENCY_SUM] + latency
  if latency > bucket[LATENCY_MAX] then
    bucket[LATENCY_MAX] = latency
  end
end

local function addToOwner(owner, bucket)
  local merged, minute = mergeBuckets(owner.currentStats ~= '' and owner.currentStats or StatsBucket.EMPTY, bucket)
  if minute < currentMinute then
    if minute > 0 then
      rollUpMinute(owner)
    end
    merged = packBucket(unpack(bucket))
  end
  owner.currentStats = merged
end

function stats.flush()
  if not next(bucketBySub) then
    return
  end
  local total = {currentMinute, 0, 0, 0, 0, 0}
  for sub, bucket in pairs(bucketBySub) do
    addToOwner(sub, bucket)
    addToOwner(tenantBySub[sub], bucket)
    for i = DELIVERED, LATENCY_SUM do
      total[i] = total[i] + bucket[i]
    end
    total[LATENCY_MAX] = math.max(total[LATENCY_MAX], bucket[LATENCY_MAX])
  end
  addToOwner(partition, total)
end

return stats
