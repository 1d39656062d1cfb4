-- Reads the outcome of a form submission.
--
-- ARGV: submission id
-- Returns: {the outcome or ''}
local keys = require('keys')

return {redis.call('GET', keys.submissionOutcomePrefix .. ARGV[1]) or ''}
