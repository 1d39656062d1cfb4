-- Adds each document that does not exist yet, unless the collection's size would then exceed a limit.
-- A second run adds nothing more.
--
-- ARGV: token, collection, size limit in bytes, then for each document: id, owner, body
-- Returns: for each document, 1 if it now exists or 0 if it does not fit
local documents = require('documents')

local token, collection, sizeLimit = ARGV[1], ARGV[2], tonumber(ARGV[3])

local results = {}
for i = 4, #ARGV, 3 do
  local id, owner, body = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local exists = documents.getPacked(collection, id)
  if not exists and documents.getCollectionSize(collection) + #body <= sizeLimit then
    documents.put(collection, id, owner, 0, body, token)
    exists = true
  end
  results[#results + 1] = exists and 1 or 0
end
return results
