-- Imports usage. Idempotent; see usage_records.lua. It creates no tenant.
--
-- ARGV: for each day: tenant name, tenant uid, day since the Unix epoch, events, bytes, deliveries, attempts
-- Returns: {the number of days added}
local usage = require('usage')
local usageRecords = require('usage_records')

local ARGS_PER_DAY = 7

local function readPeriod(firstArg)
  return usageRecords.getPeriod(tonumber(ARGV[firstArg + 2]))
end

local addedCount, countersByDay = 0, {}
for i = 1, #ARGV, ARGS_PER_DAY do
  local name, uid, day, nextArg = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2]), i + ARGS_PER_DAY
  if day >= usage.today - Usage.RETENTION_DAYS then
    countersByDay[day] = {tonumber(ARGV[i + 3]), tonumber(ARGV[i + 4]), tonumber(ARGV[i + 5]), tonumber(ARGV[i + 6])}
  end
  if next(countersByDay) and (ARGV[nextArg] ~= name or ARGV[nextArg + 1] ~= uid or readPeriod(nextArg) ~= readPeriod(i)) then
    addedCount, countersByDay = addedCount + usageRecords.save(name, uid, readPeriod(i), countersByDay), {}
  end
end
return {addedCount}
