-- Selects tenants by part of their name or display name, or by an event that they have in Redis.
--
-- ARGV: 'name', 'id' or 'tag'; lowercase text, packed event id or tag respectively; ListEntry...
-- Returns: {ListEntry...}, those that match
local eventLog = require('event_log')
local events = require('events')
local tenantSettings = require('tenant_settings')
local tenants = require('tenants')

local readListedUid = ListEntry.reader('uid')
local field, value = ARGV[1], ARGV[2]

local uids = {}
for i = 3, #ARGV do
  uids[i - 2] = readListedUid(ARGV[i])
end
tenants.load(uids)

local function isMatch(tenant)
  if field == 'name' then
    local settings = tenantSettings.find(tenant)
    return string.find(string.lower(tenant.name), value, 1, true) or settings and string.find(settings.searchText, value, 1, true)
  elseif field == 'id' then
    return events.findById(tenant, value)
  end
  return eventLog.listByTag(tenant, value, 1, tenant.headSeq, 1)[1]
end

local matches = {}
for i, uid in ipairs(uids) do
  local tenant = tenants.loaded[uid]
  matches[#matches + 1] = tenant and isMatch(tenant) and ARGV[i + 2] or nil
end
return matches
