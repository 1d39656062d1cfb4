-- Returns the metatable of a record whose field "details" holds its rarely used fields, packed. The first access to any
-- field that the table lacks decodes them into it with decodeInto, and sets details to false.
--
-- With many tenants, decoding and encoding records would otherwise dominate a script's run time.
return function(decodeInto)
  local function decodeDetails(record)
    setmetatable(record, nil)
    decodeInto(record, record.details)
    record.details = false
    return record
  end
  return {
    __index = function(record, field) return decodeDetails(record)[field] end,
    __newindex = function(record, field, value) decodeDetails(record)[field] = value end,
  }
end
