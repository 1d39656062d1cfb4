-- A shorter stored form of the IdempotencyRecord of an idempotency key. Its acceptance time, its timestamp and the
-- start of its generated id (a UUIDv7) are normally almost equal, so two of them are stored as differences.
--
-- The form has acceptedAtSeconds and contentHash as usual, then 40 bits, then the last 7 bytes of the id. The bits are
-- a 1, which no deliveryCount starts with; deliveryCount; the id's age at acceptance; the timestamp's age at the id's
-- time; and the random bits that follow the id's version and its variant. Each age is in milliseconds, plus an offset
-- that admits small negative values.
local RANGES = {2, 2 ^ 3, 2 ^ 13, 2 ^ 5, 2 ^ 12, 2 ^ 6}
local ID_AGE_OFFSET, TIMESTAMP_AGE_OFFSET, UUID_VERSION, UUID_VARIANT, HEX_ID_MARKER = 1000, 4, 0x7000, 0x80, 0
local FULL_FORMAT, COMPACT_FORMAT = '>I4c4HBI6BI6HBc7', '>I4c4I5c7'
local FULL_SIZE = struct.size(FULL_FORMAT)

local compaction = {}

-- Returns packed itself if it does not fit the form.
function compaction.compact(packed)
  if #packed ~= FULL_SIZE then
    return packed
  end
  local seconds, hash, count, timestampKind, timestamp, idMarker, idTime, version, variant, idSuffix =
    struct.unpack(FULL_FORMAT, packed)
  local bits, fits = 0, timestampKind == Marker.TIMESTAMP_IN_MILLIS and idMarker == HEX_ID_MARKER
  for i, value in ipairs({1, count, seconds * 1000 - idTime + ID_AGE_OFFSET, idTime - timestamp + TIMESTAMP_AGE_OFFSET,
    version - UUID_VERSION, variant - UUID_VARIANT}) do
    bits, fits = bits * RANGES[i] + value, fits and value >= 0 and value < RANGES[i]
  end
  return fits and struct.pack(COMPACT_FORMAT, seconds, hash, bits, idSuffix) or packed
end

-- Reverses compaction.compact.
function compaction.expand(stored)
  if string.byte(stored, IdempotencyRecord.offsetOf('deliveryCount')) < 0x80 then
    return stored
  end
  local seconds, hash, bits, idSuffix = struct.unpack(COMPACT_FORMAT, stored)
  local values = {}
  for i = #RANGES, 1, -1 do
    values[i], bits = bits % RANGES[i], math.floor(bits / RANGES[i])
  end
  local count, idAge, timestampAge, version, variant = unpack(values, 2, #RANGES)
  local idTime = seconds * 1000 + ID_AGE_OFFSET - idAge
  return struct.pack(FULL_FORMAT, seconds, hash, count, Marker.TIMESTAMP_IN_MILLIS, idTime + TIMESTAMP_AGE_OFFSET - timestampAge,
    HEX_ID_MARKER, idTime, version + UUID_VERSION, variant + UUID_VARIANT, idSuffix)
end

return compaction
