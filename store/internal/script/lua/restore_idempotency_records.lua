-- Imports idempotency records into one tenant. Existing records are not changed.
--
-- ARGV: token, tenant name, restore a deleted tenant's records (0 or 1), then for each: fingerprint, IdempotencyRecord
-- Returns: {records added}
local commit = require('commit')
local idempotency = require('idempotency')
local runOnce = require('run_once')
local tenants = require('tenants')
local tombstones = require('tombstones')

local readAcceptedAtSeconds = IdempotencyRecord.reader('acceptedAtSeconds')

local token, tenantName, restoresDeleted = ARGV[1], ARGV[2], ARGV[3] == '1'

return runOnce(function()
  local tenant, addedCount = nil, 0
  local deletedAt = restoresDeleted and -1 or tombstones.getDeletedAt('tenant', tenantName, '')
  for i = 4, #ARGV, 2 do
    if readAcceptedAtSeconds(ARGV[i + 1]) > math.ceil(deletedAt / 1000) then
      tenant = tenant or tenants.getOrCreate(tenantName, token)
      addedCount = addedCount + (idempotency.insert(tenant, ARGV[i], ARGV[i + 1]) and 1 or 0)
    end
  end
  commit.flushAll()
  return {addedCount}
end)
