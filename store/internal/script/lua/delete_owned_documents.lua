-- Revokes one SSCAN page of a tenant's documents.
--
-- ARGV: token, collection or '' for all, tenant name, cursor
-- Returns: {the next cursor or '0' at the end, count revoked}
local documents = require('documents')
local keys = require('keys')
local runOnce = require('run_once')

local token, collectionFilter, owner, cursor = unpack(ARGV)

return runOnce(function()
  local page = redis.call('SSCAN', keys.ownedDocumentsPrefix .. owner, cursor, 'COUNT', 200)
  local revokedCount = 0
  for _, path in ipairs(page[2]) do
    local collection, id = documents.splitPath(path)
    -- SSCAN can return a member twice.
    if (collectionFilter == '' or collectionFilter == collection) and documents.getPacked(collection, id) then
      documents.revoke(collection, id, token)
      revokedCount = revokedCount + 1
    end
  end
  return {page[1], revokedCount}
end)
