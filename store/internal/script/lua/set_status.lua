-- Pauses, resumes or deletes a subscription.
--
-- ARGV: token, tenant name, subscription id, the new SubscriptionStatus, tenant hash
-- Returns: the subscription (see describe_subscription.lua), or {} after a deletion
local commit = require('commit')
local deletionLog = require('deletion_log')
local describeSubscription = require('describe_subscription')
local health = require('health')
local partition = require('partition')
local reject = require('reject')
local runOnce = require('run_once')
local subscriptions = require('subscriptions')
local tenants = require('tenants')
local tombstones = require('tombstones')

local token, tenantName, id, status = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])

return runOnce(function()
  local tenant = tenants.findByName(tenantName)
  local sub = subscriptions.findById(tenant, id)
  if not sub then
    return reject('subscription_not_found')
  elseif status == SubscriptionStatus.DELETED then
    tenant.version = token
    local fingerprint, tombstone = tombstones.add('subscription', tenantName, id, ARGV[5], sub.createdAt)
    if partition.backlogThreshold > 0 then
      deletionLog.addSubscription(sub.uid, fingerprint, tombstone)
    end
    subscriptions.markDeleted(sub, tenant)
    commit.flushAll()
    return {}
  end
  local extra = subscriptions.getExtraFields(sub)
  sub.status, extra.disabledReason, extra.disabledAt = status, nil, nil
  health.resetFailures(sub)
  if status == SubscriptionStatus.ACTIVE then
    sub.holdUntil = 0
  end
  commit.flushAll()
  return describeSubscription(sub)
end)
