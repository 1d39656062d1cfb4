-- Reads a page of a collection, most recently written first.
--
-- ARGV: collection, upper bound (BYLEX), count
-- Returns: for each document, {its serial and id, DocumentRecord or '' if it has expired}
local documents = require('documents')
local keys = require('keys')

local collection = ARGV[1]

local page = redis.call('ZRANGE', keys.documentListPrefix .. collection, ARGV[2], '-', 'BYLEX', 'REV', 'LIMIT', 0, ARGV[3])
for i, entry in ipairs(page) do
  page[i] = {entry, documents.getUnexpired(collection, string.sub(entry, Size.SEQ + 1)) or ''}
end
return page
