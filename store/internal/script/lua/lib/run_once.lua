-- Makes a script idempotent. A retried call has the same token, ARGV[1], and gets the cached reply of the first.
local keys = require('keys')

local REPLY_TTL_SECONDS = 30 -- longer than Go retries a call

return function(applyChange)
  local replyKey = keys.cachedReplyPrefix .. ARGV[1]
  local cached = redis.call('GET', replyKey)
  local reply
  if cached then
    reply = cmsgpack.unpack(cached)
  else
    reply = applyChange()
  end
  if not reply.err then
    -- A retry writes too, because WAIT covers only the writes of its own connection.
    redis.call('SET', replyKey, cmsgpack.pack(reply), 'EX', REPLY_TTL_SECONDS)
  end
  return reply
end
