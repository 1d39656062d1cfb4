-- Writes a document if a condition holds, and removes some expired documents.
--
-- ARGV: token, collection, id, owner, expiry or 0, body, condition ('always', 'new' or 'unchanged'),
--   the expected body for 'unchanged' ('' if the document must not exist)
-- Returns: {written (0 or 1)}
local documents = require('documents')
local keys = require('keys')
local now = require('clock')
local runOnce = require('run_once')

local EXPIRED_PER_CALL = 20

local token, collection, id, owner, expiresAt, body, condition, expectedBody = unpack(ARGV)

local function isConditionMet()
  if condition == 'new' then
    return not documents.getUnexpired(collection, id) and not documents.isRevoked(collection, id)
  end
  return condition == 'always' or documents.getBody(collection, id) == expectedBody
end

return runOnce(function()
  if not isConditionMet() then
    return {0}
  end
  for _, path in ipairs(redis.call('ZRANGE', keys.expiringDocuments, '-inf', now, 'BYSCORE', 'LIMIT', 0, EXPIRED_PER_CALL)) do
    local expiredCollection, expiredId = documents.splitPath(path)
    documents.remove(expiredCollection, expiredId, token)
  end
  documents.put(collection, id, owner, tonumber(expiresAt), body, token)
  return {1}
end)
