-- Returns: {the number of batches that the partition has evicted to the archive, the next may have been saved (0 or 1)}
return {require('partition').archiveGeneration, redis.call('EXISTS', require('keys').unconfirmedSave)}
