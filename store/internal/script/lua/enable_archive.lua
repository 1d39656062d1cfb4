-- Marks the partition as having an archive, after which no node trims its history. Idempotent.
--
-- Returns: {}
local partition = require('partition')

if partition.backlogThreshold == 0 then
  partition.backlogThreshold = Archive.BACKLOG_THRESHOLD
end
partition.flush()
return {}
