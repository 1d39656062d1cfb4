-- Follows the archiver's reads of a batch on the same connection; see lib/archive_copy.lua.
--
-- ARGV: the copy's token
-- Returns: {is sealed (0 or 1)}
local archiveCopy = require('archive_copy')

return {archiveCopy.seal(ARGV[1]) and 1 or 0}
