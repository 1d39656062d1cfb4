-- Frees memory by trimming the oldest finished events of the largest tenants, regardless of retention.
--
-- ARGV: the minimum size in bytes of a tenant to trim, the idempotency window and the retention in milliseconds
-- Returns: {whether it trimmed an event before its retention (0 or 1)}
local commit = require('commit')
local keys = require('keys')
local now = require('clock')
local partition = require('partition')
local retention = require('retention')
local tenants = require('tenants')

local TENANTS_PER_CALL, TENANT_COST = 50, 4

local minBytes, idempotencyWindow, eventRetention = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local isEarly = false
local budget = 400 -- about the number of records to process

local uids = redis.call('ZRANGE', keys.trimmableTenants, '+inf', minBytes, 'BYSCORE', 'REV', 'LIMIT', 0, TENANTS_PER_CALL)
for _, uid in ipairs(partition.backlogThreshold == 0 and uids or {}) do -- with an archive, the archiver frees memory
  if budget > 0 then
    -- Trim at most 1/8 of a tenant's history in a call, so that tenants of similar size lose similar amounts.
    local tenant = tenants.get(uid)
    local share = math.ceil((tenant.headSeq - tenant.trimCursor + tenant.unpinnedCount) / 8)
    local tenantBudget = math.max(math.min(budget, share), 1)
    local previousBytes = tenant.bytes
    budget = budget - TENANT_COST - retention.trimEvents(tenant, math.huge, idempotencyWindow, tenantBudget)
    isEarly = isEarly or tenant.bytes < previousBytes and tenant.deleted == 0 and tenant.trimmedUntil > now - eventRetention
  end
end
commit.flushAll()
return {isEarly and 1 or 0}
