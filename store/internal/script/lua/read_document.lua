-- Reads a document that has not expired.
--
-- ARGV: collection, id
-- Returns: {DocumentRecord}
local documents = require('documents')
local reject = require('reject')

local packed = documents.getUnexpired(ARGV[1], ARGV[2])
return packed and {packed} or reject('document_not_found')
