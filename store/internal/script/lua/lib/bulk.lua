-- Runs commands with any number of arguments, in chunks. Lua's unpack fails near 8,000 values.
local CHUNK_SIZE = 2000 -- even, so that no field and value pair is split

local bulk = {}

function bulk.write(command, key, args)
  for first = 1, #args, CHUNK_SIZE do
    redis.call(command, key, unpack(args, first, math.min(first + CHUNK_SIZE - 1, #args)))
  end
end

-- Returns one value for each argument from args[startIndex] on.
function bulk.read(command, key, args, startIndex)
  if #args - startIndex < CHUNK_SIZE then
    return args[startIndex] and redis.call(command, key, unpack(args, startIndex)) or {}
  end
  local values = {}
  for first = startIndex, #args, CHUNK_SIZE do
    local chunk = redis.call(command, key, unpack(args, first, math.min(first + CHUNK_SIZE - 1, #args)))
    for i = 1, #chunk do
      values[first - startIndex + i] = chunk[i]
    end
  end
  return values
end

return bulk
