-- Deletes or revokes a document.
--
-- ARGV: token, collection, id, revoke (0 or 1)
-- Returns: {}
local documents = require('documents')
local reject = require('reject')
local runOnce = require('run_once')

local token, collection, id, shouldRevoke = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == '1'

return runOnce(function()
  if not documents.getUnexpired(collection, id) then
    return reject('document_not_found')
  end
  local deleteDocument = shouldRevoke and documents.revoke or documents.remove
  deleteDocument(collection, id, token)
  return {}
end)
