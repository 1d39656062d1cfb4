-- Returns the rejection for an archiver that no longer holds the partition's lease, and otherwise nil.
local keys = require('keys')
local reject = require('reject')

return function(token)
  return redis.call('GET', keys.archiverLease) ~= token and reject('lease_lost') or nil
end
