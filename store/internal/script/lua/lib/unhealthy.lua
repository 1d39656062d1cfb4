-- Maintains keys.unhealthySubscriptions. A subscription that only has dead letters has Severity.NONE.
local keys = require('keys')

local unhealthy = {}

-- Call it after a change of the subscription's health, status or deadCount.
function unhealthy.update(sub)
  local severity = sub.health == HealthState.DOWN and Severity.DOWN
    or sub.status == SubscriptionStatus.DISABLED and Severity.DISABLED
    or sub.health == HealthState.FAILING and Severity.FAILING
    or sub.deadCount > 0 and Severity.NONE
  if severity and sub.status ~= SubscriptionStatus.DELETED then
    redis.call('ZADD', keys.unhealthySubscriptions, severity, sub.uid)
  else
    redis.call('ZREM', keys.unhealthySubscriptions, sub.uid)
  end
end

return unhealthy
