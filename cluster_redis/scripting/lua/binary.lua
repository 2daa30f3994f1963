-- Numbers as big-endian bytes and back, for `struct` and `cmsgpack`.

local host = ...
local byte, char = string.byte, string.char

local binary = {}

-- A whole number, in two's complement if it is negative.
local function pack_integer(value, size)
  if size == 0 then return "" end
  local low = value % 256
  if size == 1 then return char(low) end
  return pack_integer((value - low) / 256, size - 1) .. char(low)
end
binary.pack_integer = pack_integer

local function unpack_integer(data, at, size, signed)
  local value = byte(data, at)
  if signed and value > 127 then value = value - 256 end
  for following = at + 1, at + size - 1 do value = value * 256 + byte(data, following) end
  return value
end
binary.unpack_integer = unpack_integer

-- The sign travels apart, because a negative zero reaches Python as the integer 0.
function binary.pack_float(value, size)
  local high, low = host.float_to_words(value, size, value == 0 and 1 / value < 0)
  return pack_integer(high, 4) .. pack_integer(low, size - 4)
end

function binary.unpack_float(data, at, size)
  local low = size == 8 and unpack_integer(data, at + 4, 4) or 0
  return host.words_to_float(unpack_integer(data, at, 4), low, size)
end

return binary
