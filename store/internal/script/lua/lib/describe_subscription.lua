-- Returns a subscription as Go reads it: {its state as JSON, its encrypted definition}.
local keys = require('keys')
local now = require('clock')
local subscriptions = require('subscriptions')

return function(sub)
  local extra = subscriptions.getExtraFields(sub)
  local state = cjson.encode({
    uid = sub.uid, version = sub.version, status = sub.status, health = sub.health,
    pending = sub.pendingCount, dead = sub.deadCount, newest = sub.newestSeq, last_success_at = sub.lastSuccessAt,
    held_until = sub.holdUntil > now and sub.holdUntil or nil,
    last_error = extra.lastError, disabled_reason = extra.disabledReason, disabled_at = extra.disabledAt,
  })
  return {state, redis.call('HGET', keys.definitions, sub.uid)}
end
