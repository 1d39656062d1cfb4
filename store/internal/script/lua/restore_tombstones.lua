-- Imports tombstones. It deletes no record. Idempotent: of two tombstones with one fingerprint, the later is kept.
--
-- ARGV: a fingerprint and a Tombstone for each
-- Returns: {}
local partition = require('partition')
local tombstones = require('tombstones')

for i = 1, #ARGV, 2 do
  tombstones.merge(ARGV[i], ARGV[i + 1])
end
partition.flush(true)
return {}
