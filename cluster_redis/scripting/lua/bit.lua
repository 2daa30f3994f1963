-- The `bit` library: operations on 32-bit integers, with signed results.

local host, modules = ...
local check_number = modules.support.check_number
local floor, select, type = math.floor, select, type

local WORD, SIGN = 2 ^ 32, 2 ^ 31
local ROUNDER = 2 ^ 52 + 2 ^ 51 -- Adding this rounds to a whole number, halves to even.

local function unsigned(value, position, name)
  if type(value) ~= "number" then value = check_number(value, position, name) end
  local word = (value + ROUNDER) % WORD
  return word == word and word - word % 1 or 0
end

local function signed(word)
  return word < SIGN and word or word - WORD
end

local function rotate_left(word, count)
  return signed(word * 2 ^ count % WORD + floor(word / 2 ^ (32 - count)))
end

local bit = {}

for _, name in ipairs({ "band", "bor", "bxor" }) do
  local combine = host[name]
  bit[name] = function(first, ...)
    local word = unsigned(first, 1, name)
    for at = 1, select("#", ...) do
      word = combine(word, unsigned(select(at, ...), at + 1, name))
    end
    return signed(word)
  end
end

local shifts = {
  lshift = function(word, count) return signed(word * 2 ^ count % WORD) end,
  rshift = function(word, count) return signed(floor(word / 2 ^ count)) end,
  arshift = function(word, count) return floor(signed(word) / 2 ^ count) end,
  rol = rotate_left,
  ror = function(word, count) return rotate_left(word, (32 - count) % 32) end,
}
for name, shift in pairs(shifts) do
  bit[name] = function(value, count)
    return shift(unsigned(value, 1, name), unsigned(count, 2, name) % 32)
  end
end

function bit.tobit(value)
  return signed(unsigned(value, 1, "tobit"))
end

function bit.bnot(value)
  return -1 - signed(unsigned(value, 1, "bnot"))
end

function bit.bswap(value)
  local bytes = modules.binary.pack_integer(unsigned(value, 1, "bswap"), 4)
  return modules.binary.unpack_integer(string.reverse(bytes), 1, 4, true)
end

function bit.tohex(value, width)
  local word = unsigned(value, 1, "tohex")
  width = width == nil and 8 or signed(unsigned(width, 2, "tohex"))
  local digits = string.format(width < 0 and "%08X" or "%08x", word)
  return string.sub(digits, 9 - math.min(math.abs(width), 8))
end

return bit
