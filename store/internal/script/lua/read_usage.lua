-- Reads the daily usage of about `count` tenants, in order of name.
--
-- ARGV: first day and last day since the Unix epoch, lower and upper bound of the members (BYLEX), count,
--   1 to omit deleted tenants
-- Returns: {the last name read if more may follow or '', {{name, uid, {day, events, bytes, deliveries, attempts}...}...}}
--   A name has one row for each of its uids and periods.
local tenants = require('tenants')
local tombstones = require('tombstones')
local usage = require('usage')
local usageRecords = require('usage_records')

local firstDay = math.max(tonumber(ARGV[1]), usage.today - Usage.RETENTION_DAYS)
local lastDay = math.min(tonumber(ARGV[2]), usage.today + 1) -- after a failover, the clock can be behind the records
local lowerBound, upperBound, count = ARGV[3], ARGV[4], tonumber(ARGV[5])
local firstPeriod, lastPeriod = usageRecords.getPeriod(firstDay), usageRecords.getPeriod(lastDay)

local function listMembers(period, offset, limit)
  return redis.call('ZRANGE', usageRecords.getKey(period), lowerBound, upperBound, 'BYLEX', 'LIMIT', offset, limit)
end

-- Each period can only lower upperBound, which then includes all members of lastName.
local lastName = ''
for period = firstPeriod, lastPeriod do
  local members = listMembers(period, count - 1, 2)
  if members[2] then
    lastName = usageRecords.decodeOwner(members[1])
    upperBound = '(' .. lastName .. '\1'
  end
end

local MILLISECONDS_PER_DAY = 24 * 60 * 60 * 1000

-- A uid without a tenant was either deleted or replaced by an import. Its days after the name's last deletion
-- belong to the current tenant.
local function getFirstDay(name, tenant)
  if ARGV[6] ~= '1' or tenant and tenant.deleted ~= 1 then
    return firstDay
  end
  return math.max(firstDay, math.floor(tombstones.getDeletedAt('tenant', name, '') / MILLISECONDS_PER_DAY) + 1)
end

local function readRow(member, period)
  local name, uid = usageRecords.decodeOwner(member)
  local days, tenant = usageRecords.decodeDays(member), tenants.get(uid)
  if tenant and usageRecords.getPeriod(tenant.usageDay) == period then
    usageRecords.mergeDay(days, tenant.usageDay, usage.getCounters(tenant))
  end
  local row, rowFirstDay = {name, uid}, getFirstDay(name, tenant)
  for index = 1, Usage.PERIOD_DAYS do
    local day = period * Usage.PERIOD_DAYS + index - 1
    if days[index] and day >= rowFirstDay and day <= lastDay then
      row[#row + 1] = {day, unpack(days[index])}
    end
  end
  return row[3] and row or nil
end

local rows = {}
for period = firstPeriod, lastPeriod do
  for _, member in ipairs(listMembers(period, 0, -1)) do
    rows[#rows + 1] = readRow(member, period)
  end
end
return {lastName, rows}
