-- The PartitionRecord of the partition that the script runs on.
local keys = require('keys')

local partition = {
  uid = '', -- the suffix of its statistics keys

  -- Not stored: whether this script made a subscription ready, and whether it left work for the sweeper.
  hasNewlyReady = false,
  needsSweep = false,
}

local stored = redis.call('GET', keys.partitionState) or PartitionRecord.EMPTY
PartitionRecord.decodeInto(partition, stored)

function partition.setTimer(dueAt)
  if partition.nextTimerAt == 0 or dueAt < partition.nextTimerAt then
    partition.nextTimerAt = dueAt
  end
end

-- WAIT covers only the writes of its own connection, so a script that WAIT follows sets forceWrite.
function partition.flush(forceWrite)
  local packed = PartitionRecord.encode(partition)
  if forceWrite or packed ~= stored then
    stored = packed
    redis.call('SET', keys.partitionState, packed)
  end
end

return partition
