-- Cancels the wakeups (see tenant_limits.lua) of a page of a tenant's subscriptions, after its delivery rate has changed.
--
-- ARGV: tenant name, the updatedAt of its settings, lower bound (BYLEX)
-- Returns: {the ListEntry of the page's last subscription}, or {} after the last page
local commit = require('commit')
local keys = require('keys')
local now = require('clock')
local subscriptions = require('subscriptions')
local tenantSettings = require('tenant_settings')
local tenants = require('tenants')

local SUBSCRIPTIONS_PER_CALL = 250

local readListedUid = ListEntry.reader('uid')

local tenant = tenants.findByName(ARGV[1])
local settings = tenant and tenantSettings.find(tenant)
if not settings then
  return {}
end

local listKey = keys.subscriptionListPrefix .. tenant.uid
local entries = redis.call('ZRANGE', listKey, ARGV[3], '+', 'BYLEX', 'LIMIT', 0, SUBSCRIPTIONS_PER_CALL)
local uids = {}
for i, entry in ipairs(entries) do
  uids[i] = readListedUid(entry)
end
subscriptions.load(uids)
for _, uid in ipairs(uids) do
  local sub = subscriptions.loaded[uid]
  -- The subscription's own rate limit never delays it by more than one interval.
  sub.rateLimitAt = sub.rateLimitInterval > 0 and math.min(sub.rateLimitAt, now + sub.rateLimitInterval) or 0
end
commit.flushAll()

if #entries == SUBSCRIPTIONS_PER_CALL then
  return {entries[#entries]}
elseif settings.updatedAt == tonumber(ARGV[2]) then
  settings.hasStaleWakeups = 0
  tenantSettings.save(tenant, settings)
end
return {}
