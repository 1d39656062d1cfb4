-- Returns a write-back cache for a hash of packed records. It lasts for one script call, reads with one HMGET for
-- each load, and writes with one HSET on flush.
local bulk = require('bulk')

return function(key, decode, encode)
  local loaded = {} -- decoded records by field; false if the record does not exist
  local fields, storedValues, fieldCount = {}, {}, 0 -- the fields of loaded in order, and the value of each in Redis
  local hsetArgs, argCount = {}, 0
  local cache = {loaded = loaded, fields = fields}

  -- Returns the values in Redis, bypassing the cache.
  function cache.readPacked(requestedFields)
    return bulk.read('HMGET', key, requestedFields, 1)
  end

  function cache.load(requestedFields)
    local previousCount = fieldCount
    for i = 1, #requestedFields do
      local field = requestedFields[i]
      if loaded[field] == nil then
        fieldCount = fieldCount + 1
        loaded[field], fields[fieldCount] = false, field
      end
    end
    local values = bulk.read('HMGET', key, fields, previousCount + 1)
    for i = previousCount + 1, fieldCount do
      local field, packed = fields[i], values[i - previousCount]
      storedValues[i], loaded[field] = packed, packed and decode(packed, field)
    end
  end

  function cache.get(field)
    if loaded[field] == nil then
      cache.load({field})
    end
    return loaded[field]
  end

  -- Caches and returns a record that the caller has read with readPacked.
  function cache.adopt(field, packed)
    fieldCount = fieldCount + 1
    fields[fieldCount], storedValues[fieldCount], loaded[field] = field, packed, decode(packed, field)
    return loaded[field]
  end

  function cache.put(field, record)
    if loaded[field] == nil then
      fieldCount = fieldCount + 1
      fields[fieldCount] = field
    end
    loaded[field] = record
  end

  function cache.remove(field)
    cache.put(field, false)
  end

  -- Buffers a packed record that the script will not read again, without allocating a table for it.
  function cache.insertPacked(field, packed)
    hsetArgs[argCount + 1], hsetArgs[argCount + 2], argCount = field, packed, argCount + 2
  end

  -- Writes the records that differ from their values in Redis.
  function cache.flush()
    local removedFields = {}
    for i = 1, fieldCount do
      local field = fields[i]
      local packed = loaded[field] and encode(loaded[field])
      if packed ~= storedValues[i] then
        storedValues[i] = packed
        if packed then
          hsetArgs[argCount + 1], hsetArgs[argCount + 2], argCount = field, packed, argCount + 2
        else
          removedFields[#removedFields + 1] = field
        end
      end
    end
    if argCount > 0 then
      bulk.write('HSET', key, hsetArgs)
      hsetArgs, argCount = {}, 0
    end
    if removedFields[1] then
      bulk.write('HDEL', key, removedFields)
    end
  end

  return cache
end
