-- Reads the clock that the partition's stored times come from.
--
-- Returns: {now}
local now = require('clock')

return {now}
