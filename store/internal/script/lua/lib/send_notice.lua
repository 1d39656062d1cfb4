-- Appends a "subscription.<kind>" notice to this partition's outbox. The sweeper publishes it, because the system
-- tenant may be on another server.
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local tenants = require('tenants')

return function(kind, sub, tenant, data)
  if tenants.isSystem(tenant) then
    return
  end
  data.tenant, data.subscription_id = tenant.name, sub.id
  local id = string.sub(redis.sha1hex(kind .. sub.uid .. now), 1, 32)
  redis.call('RPUSH', keys.noticeOutbox, cjson.encode({id = id, type = 'subscription.' .. kind, at = now, data = data}))
  partition.needsSweep = true
end
