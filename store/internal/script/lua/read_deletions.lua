-- Reads the state of the partition's or the registry's deletion log.
--
-- ARGV: the most entries to return
-- Returns: {the last position that has been applied, {entry that the archive may not have...}}
return {require('deletion_log').getPosition(), redis.call('SRANDMEMBER', require('keys').unarchivedDeletions, ARGV[1])}
