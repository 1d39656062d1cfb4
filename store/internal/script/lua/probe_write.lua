-- Succeeds if the partition accepts writes. Redis checks that before it runs any script without the no-writes flag.
--
-- ARGV: none
-- Returns: {}
return {}
