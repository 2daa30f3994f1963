-- The `cmsgpack` library: MessagePack without its binary and extension types.

local _, modules = ...
local support, binary = modules.support, modules.binary
local fail, pack_integer, unpack_integer = support.fail, binary.pack_integer, binary.unpack_integer
local byte, char, sub = string.byte, string.char, string.sub
local next, rawget, type = next, rawget, type

local MAX_PACK_DEPTH, MAX_UNPACK_DEPTH = 16, 4000

local function encode_number(value)
  if value % 1 ~= 0 or value >= 2 ^ 63 or value < -2 ^ 63 then
    local single = binary.pack_float(value, 4)
    if binary.unpack_float(single, 1, 4) == value then return "\202" .. single end
    return "\203" .. binary.pack_float(value, 8)
  end
  if value >= -32 and value < 128 then return char(value % 256) end
  local magnitude = value < 0 and -2 * value - 1 or value
  local step = magnitude < 2 ^ 8 and 0 or magnitude < 2 ^ 16 and 1 or magnitude < 2 ^ 32 and 2 or 3
  return char((value < 0 and 0xd0 or 0xcc) + step) .. pack_integer(value, 2 ^ step)
end

-- A length goes in the `small` marker if it fits, else after the 16-bit marker or the next one.
local function header(length, small, small_limit, wide)
  if length < small_limit then return char(small + length) end
  if length < 2 ^ 16 then return char(wide) .. pack_integer(length, 2) end
  return char(wide + 1) .. pack_integer(length, 4)
end

local function measure(source)
  local count, highest = 0, 0
  for key in next, source do
    count = count + 1
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then
      highest = math.huge
    elseif key > highest then
      highest = key
    end
  end
  return count, count == highest
end

local function encode(value, out, depth)
  local kind = type(value)
  if kind == "string" then
    local length = #value
    local medium = length >= 32 and length < 256
    out[#out + 1] = medium and char(0xd9, length) or header(length, 0xa0, 32, 0xda)
    out[#out + 1] = value
  elseif kind == "number" then
    out[#out + 1] = encode_number(value)
  elseif kind == "boolean" then
    out[#out + 1] = value and "\195" or "\194"
  elseif kind ~= "table" or depth == MAX_PACK_DEPTH then
    out[#out + 1] = "\192"
  else
    local count, is_array = measure(value)
    if is_array then
      out[#out + 1] = header(count, 0x90, 16, 0xdc)
      for at = 1, count do encode(rawget(value, at), out, depth + 1) end
    else
      out[#out + 1] = header(count, 0x80, 16, 0xde)
      for key, item in next, value do
        encode(key, out, depth + 1)
        encode(item, out, depth + 1)
      end
    end
  end
end

local decode

local function require_bytes(data, last)
  if last > #data then fail("Missing bytes in input.") end
end

local function decode_string(data, at, length)
  require_bytes(data, at + length - 1)
  return sub(data, at, at + length - 1), at + length
end

local function decode_array(data, at, count, depth)
  if depth > MAX_UNPACK_DEPTH then fail("stack overflow (in function mp_decode_to_lua_array)") end
  local items = {}
  for index = 1, count do items[index], at = decode(data, at, depth + 1) end
  return items, at
end

local function decode_map(data, at, count, depth)
  if depth > MAX_UNPACK_DEPTH then fail("stack overflow (in function mp_decode_to_lua_hash)") end
  local items, key = {}, nil
  for _ = 1, count do
    key, at = decode(data, at, depth + 1)
    if key == nil then error("table index is nil", 0) end
    items[key], at = decode(data, at, depth + 1)
  end
  return items, at
end

-- For the markers that a length follows: its size, and what it is the length of.
local SIZED = {
  [0xd9] = { 1, decode_string },
  [0xda] = { 2, decode_string },
  [0xdb] = { 4, decode_string },
  [0xdc] = { 2, decode_array },
  [0xdd] = { 4, decode_array },
  [0xde] = { 2, decode_map },
  [0xdf] = { 4, decode_map },
}

-- Returns the value at `at`, and where the next one starts.
function decode(data, at, depth)
  local marker = byte(data, at) or fail("Missing bytes in input.")
  at = at + 1
  if marker < 0x80 then return marker, at end
  if marker < 0x90 then return decode_map(data, at, marker - 0x80, depth) end
  if marker < 0xa0 then return decode_array(data, at, marker - 0x90, depth) end
  if marker < 0xc0 then return decode_string(data, at, marker - 0xa0) end
  if marker >= 0xe0 then return marker - 256, at end
  if marker == 0xc0 then return nil, at end
  if marker == 0xc2 or marker == 0xc3 then return marker == 0xc3, at end
  if marker >= 0xca and marker <= 0xd3 then
    local size = 2 ^ (marker % 4)
    require_bytes(data, at + size - 1)
    if marker < 0xcc then return binary.unpack_float(data, at, size), at + size end
    return unpack_integer(data, at, size, marker >= 0xd0), at + size
  end
  local form = SIZED[marker] or fail("Bad data format in input.")
  require_bytes(data, at + form[1] - 1)
  return form[2](data, at + form[1], unpack_integer(data, at, form[1]), depth)
end

-- With neither a limit nor an offset, returns every value. Else the next offset comes first.
local function unpack_values(data, limit, offset)
  if offset < 0 or limit < 0 then
    fail("Invalid request to unpack with offset of %d and limit of %d.", offset, #data)
  elseif offset > #data then
    fail("Start offset %d greater than input length %d.", offset, #data)
  end
  local everything = limit == 0 and offset == 0
  local values, count, at = {}, 0, offset + 1
  while at <= #data and (everything or count < limit) do
    count = count + 1
    values[count], at = decode(data, at, 0)
  end
  if everything then return unpack(values, 1, count) end
  return at > #data and -1 or at - 1, unpack(values, 1, count)
end

local cmsgpack = { _NAME = "cmsgpack", _VERSION = "lua-cmsgpack 0.4.0" }

function cmsgpack.pack(...)
  local values, out = { ... }, {}
  local count = select("#", ...)
  if count == 0 then support.bad_argument(0, "pack", "MessagePack pack needs input.") end
  for at = 1, count do encode(values[at], out, 0) end
  return table.concat(out)
end

function cmsgpack.unpack(data)
  return unpack_values(support.check_string(data, 1, "unpack"), 0, 0)
end

function cmsgpack.unpack_one(data, offset)
  offset = support.check_integer(offset or 0, 2, "unpack_one")
  return unpack_values(support.check_string(data, 1, "unpack_one"), 1, offset)
end

function cmsgpack.unpack_limit(data, limit, offset)
  limit = support.check_integer(limit, 2, "unpack_limit")
  offset = support.check_integer(offset or 0, 3, "unpack_limit")
  return unpack_values(support.check_string(data, 1, "unpack_limit"), limit, offset)
end

return cmsgpack
