-- The `struct` library: values to and from C structures.

local _, modules = ...
local support, binary = modules.support, modules.binary
local fail, bad_argument = support.fail, support.bad_argument
local match, rep, reverse, sub = string.match, string.rep, string.reverse, string.sub

local MAX_INTEGER_BYTES, MAX_ALIGNMENT, MAX_NUMBER = 32, 8, 2 ^ 31 - 1
local FIXED_SIZES = { b = 1, B = 1, h = 2, H = 2, l = 8, L = 8, T = 8, f = 4, d = 8, x = 1, s = 0 }
local DEFAULT_SIZES = { i = 4, I = 4, c = 1, ["!"] = MAX_ALIGNMENT }
local SIGNED = { b = true, h = true, l = true, i = true }

-- Steps through a format. Each step gives an option, its size, its alignment and the byte order.
local function options(format, name)
  format = support.check_string(format, 1, name)
  local at, big_endian, alignment = 1, false, 1
  return function()
    while at <= #format do
      local option = sub(format, at, at)
      local digits = DEFAULT_SIZES[option] and match(format, "^%d*", at + 1) or ""
      local size = FIXED_SIZES[option] or tonumber(digits) or DEFAULT_SIZES[option]
      at = at + 1 + #digits
      if size and size > MAX_NUMBER then fail("integral size overflow") end
      if option == ">" or option == "<" then
        big_endian = option == ">"
      elseif option == "!" then
        if math.frexp(size) ~= 0.5 then fail("alignment %d is not a power of 2", size) end
        alignment = size
      elseif size then
        if option ~= "c" and size > MAX_INTEGER_BYTES then
          fail("integral size %d is larger than limit of %d", size, MAX_INTEGER_BYTES)
        end
        local aligned = option ~= "c" and size > 0
        return option, size, aligned and math.min(size, alignment) or 1, big_endian
      elseif option ~= " " then
        bad_argument(1, name, "invalid format option '" .. option .. "'")
      end
    end
  end
end

local function pack_number(option, size, value)
  if option == "f" or option == "d" then return binary.pack_float(value, size) end
  local whole = value > -2 ^ 63 and value < 2 ^ 64 and math.modf(value) or -2 ^ 63
  return rep("\0", size - 8) .. binary.pack_integer(whole, math.min(size, 8))
end

local function pack_text(option, size, value, position)
  if #value < size then bad_argument(position + 1, "pack", "string too short") end
  return (size > 0 and sub(value, 1, size) or value) .. (option == "s" and "\0" or "")
end

local struct = {}

function struct.pack(format, ...)
  local values, pieces, length, taken = { ... }, {}, 0, 0
  for option, size, alignment, big_endian in options(format, "pack") do
    local piece = "\0"
    if option ~= "x" then
      taken = taken + 1
      local position = taken + 1
      if option == "c" or option == "s" then
        local text = support.check_string(values[taken], position, "pack")
        piece = pack_text(option, size, text, position)
      else
        piece = pack_number(option, size, support.check_number(values[taken], position, "pack"))
        piece = big_endian and piece or reverse(piece)
      end
    end
    pieces[#pieces + 1] = rep("\0", -length % alignment) .. piece
    length = length + #pieces[#pieces]
  end
  return table.concat(pieces)
end

local function unpack_number(option, bytes)
  if option == "f" or option == "d" then return binary.unpack_float(bytes, 1, #bytes) end
  if bytes == "" then return 0 end
  local size = math.min(#bytes, 8)
  return binary.unpack_integer(bytes, #bytes - size + 1, size, SIGNED[option])
end

function struct.unpack(format, data, start)
  local steps = options(format, "unpack")
  data = support.check_string(data, 2, "unpack")
  local offset = (start == nil and 1 or support.check_integer(start, 3, "unpack")) - 1
  if offset < 0 then bad_argument(3, "unpack", "offset must be 1 or greater") end
  local values = {}
  for option, size, alignment, big_endian in steps do
    offset = offset + -offset % alignment
    if option == "c" and size == 0 then
      size = tonumber(table.remove(values) or "") or fail("format 'c0' needs a previous size")
    end
    if size < 0 or offset + size > #data then bad_argument(2, "unpack", "data string too short") end
    local bytes = sub(data, offset + 1, offset + size)
    if option == "s" then
      local text = match(data, "^(%Z*)%z", offset + 1) or fail("unfinished string in data")
      values[#values + 1], size = text, #text + 1
    elseif option == "c" then
      values[#values + 1] = bytes
    elseif option ~= "x" then
      values[#values + 1] = unpack_number(option, big_endian and bytes or reverse(bytes))
    end
    offset = offset + size
  end
  values[#values + 1] = offset + 1
  return unpack(values)
end

function struct.size(format)
  local length = 0
  for option, size, alignment in options(format, "size") do
    if option == "s" or (option == "c" and size == 0) then
      local spelling = option == "s" and "s" or "c0"
      bad_argument(1, "size", "option '" .. spelling .. "' has no fixed size")
    end
    length = length + -length % alignment + size
  end
  return length
end

return struct
