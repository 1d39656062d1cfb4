-- Collects the faults that a step of check_store.lua finds, and has the lookups that several steps share.
local keys = require('keys')
local leases = require('leases')

local faults = {list = {}, isRepair = ARGV[1] ~= ''}

-- Records a fault, with string.format(...) as its detail. Returns whether the caller should correct it.
function faults.add(kind, tenant, ...)
  faults.list[#faults.list + 1] = {kind, tenant and tenant.name or '', string.format(...)}
  return faults.isRepair
end

function faults.decodeSeq(seq)
  return (struct.unpack('>I6', seq))
end

local isLeased, leaseCounts

-- Returns the set of the deliveries in flight, and the count of leases by subscription uid. The nodes' capacity bounds both.
function faults.readLeases()
  if not isLeased then
    isLeased, leaseCounts = {}, {}
    for _, lease in ipairs(redis.call('ZRANGE', keys.leases, 0, -1)) do
      local uid, fields = leases.listDeliveries(lease)
      leaseCounts[uid] = (leaseCounts[uid] or 0) + 1
      for _, field in ipairs(fields) do
        isLeased[field] = true
      end
    end
  end
  return isLeased, leaseCounts
end

return faults
