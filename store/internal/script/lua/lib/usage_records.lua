-- The stored usage of completed days. Each period of Usage.PERIOD_DAYS days is a lex set that expires as a whole.
--
-- A member is a tenant's name, a zero byte, its uid, and a MessagePack table from the day's index in the period to its
-- counters: {events, bytes, deliveries, attempts}. The counters of a uid and day only grow, so two copies merge by
-- taking the maximum, which makes saving and importing idempotent. Readers add up the uids of a name.
local keys = require('keys')

local SECONDS_PER_DAY = 24 * 60 * 60
local SAMPLE_SIZE, MEMBER_OVERHEAD_BYTES = 16, 100

local usageRecords = {}

function usageRecords.getPeriod(day)
  return math.floor(day / Usage.PERIOD_DAYS)
end

function usageRecords.getKey(period)
  return keys.usagePrefix .. period
end

-- Returns the member's tenant name and uid, and the offset of its table.
function usageRecords.decodeOwner(member)
  local separator = string.find(member, '\0', 1, true)
  return string.sub(member, 1, separator - 1), string.sub(member, separator + 1, separator + Size.UID), separator + Size.UID + 1
end

function usageRecords.decodeDays(member)
  return cmsgpack.unpack(string.sub(member, (select(3, usageRecords.decodeOwner(member)))))
end

-- Merges one day's counters into the decoded table of its period.
function usageRecords.mergeDay(days, day, counters)
  local index = day % Usage.PERIOD_DAYS + 1
  for i, stored in ipairs(days[index] or {}) do
    counters[i] = math.max(counters[i], stored)
  end
  days[index] = counters
end

local function findMember(period, prefix)
  return redis.call('ZRANGE', usageRecords.getKey(period), '[' .. prefix, '(' .. prefix .. '\255', 'BYLEX')[1]
end

-- Merges countersByDay, whose days are in the period, into the uid's member. Returns the number of days that are new.
function usageRecords.save(name, uid, period, countersByDay)
  local key, prefix = usageRecords.getKey(period), name .. '\0' .. uid
  local previous, newDayCount = findMember(period, prefix), 0
  if previous and not next(countersByDay) then
    return 0
  end
  local days = previous and usageRecords.decodeDays(previous) or {}
  for day, counters in pairs(countersByDay) do
    newDayCount = newDayCount + (days[day % Usage.PERIOD_DAYS + 1] and 0 or 1)
    usageRecords.mergeDay(days, day, counters)
  end
  if previous then
    redis.call('ZREM', key, previous)
  end
  redis.call('ZADD', key, '0', prefix .. cmsgpack.pack(days))
  redis.call('EXPIREAT', key, ((period + 1) * Usage.PERIOD_DAYS + Usage.RETENTION_DAYS) * SECONDS_PER_DAY)
  return newDayCount
end

-- Estimates the memory of all periods that are retained on the day today, from a sample of each.
function usageRecords.estimateBytes(today)
  local totalBytes = 0
  for period = usageRecords.getPeriod(today - Usage.RETENTION_DAYS), usageRecords.getPeriod(today) do
    local key = usageRecords.getKey(period)
    local sample = redis.call('ZRANDMEMBER', key, SAMPLE_SIZE)
    if sample[1] then
      totalBytes = totalBytes + redis.call('ZCARD', key) * (#table.concat(sample) / #sample + MEMBER_OVERHEAD_BYTES)
    end
  end
  return totalBytes
end

return usageRecords
