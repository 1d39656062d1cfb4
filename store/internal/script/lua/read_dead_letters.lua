-- Reads a range of the most specific dead-letter index: the subscription's, the tenant's or the partition's.
--
-- ARGV: tenant name or '', subscription id or '', start and stop (BYLEX), count, and optionally 'REV' for newest first
-- Returns: {{DeadLetterEntry...}, the archive has more (0 or 1), tenant uid or '', subscription uid or ''}
local keys = require('keys')
local partition = require('partition')
local subscriptions = require('subscriptions')
local tenants = require('tenants')

local tenantName, subscriptionId = ARGV[1], ARGV[2]

local indexKey, owner, tenantUid, subscriptionUid = keys.deadLetters, partition, '', ''
if tenantName ~= '' then
  local tenant = tenants.findByName(tenantName)
  owner = tenant
  if subscriptionId ~= '' then
    owner = subscriptions.findById(tenant, subscriptionId)
  end
  if not owner then
    return {{}, 0, '', ''}
  end
  indexKey, tenantUid, subscriptionUid = keys.deadLettersPrefix .. owner.uid, tenant.uid, owner ~= tenant and owner.uid or ''
end
local entries = redis.call('ZRANGE', indexKey, ARGV[3], ARGV[4], 'BYLEX', 'LIMIT', 0, unpack(ARGV, 5))
local hasArchived = partition.backlogThreshold > 0 and owner.deadCount > redis.call('ZCARD', indexKey)
return {entries, hasArchived and 1 or 0, tenantUid, subscriptionUid}
