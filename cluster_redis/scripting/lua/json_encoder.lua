-- Lua values as JSON.

local _, modules = ...
local fail, null, behind = modules.support.fail, modules.null, modules.support.behind
local find, format, gsub = string.find, string.format, string.gsub
local getmetatable, next, rawget, type = debug.getmetatable, next, rawget, type

local NEEDS_ESCAPE = '[%z\1-\31\127"\\/]'
local ESCAPES = { ["\127"] = "\\u007f" }
for code = 0, 31 do ESCAPES[string.char(code)] = format("\\u%04x", code) end
for plain, letter in string.gmatch('\bb\ff\nn\rr\tt""\\\\//', "(.)(.)") do
  ESCAPES[plain] = "\\" .. letter
end

local function escaped(text)
  return find(text, NEEDS_ESCAPE) and gsub(text, NEEDS_ESCAPE, ESCAPES) or text
end

local function number_text(value, settings)
  if value - value == 0 then return format(settings.number_format, value) end
  if settings.encode_invalid == "null" then return "null" end
  if not settings.encode_invalid then fail("Cannot serialise number: must not be NaN or Inf") end
  return value ~= value and "nan" or value > 0 and "inf" or "-inf"
end

-- The length of a table that is to be an array, else nil.
local function array_length(source, settings)
  local metatable = getmetatable(source)
  local is_marked = metatable and rawget(behind[metatable] or metatable, "__is_cjson_array")
  if is_marked then return #source end
  local count, highest = 0, 0
  for key in next, source do
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then return nil end
    count = count + 1
    if key > highest then highest = key end
  end
  local ratio = settings.sparse_ratio
  if ratio > 0 and highest > count * ratio and highest > settings.sparse_safe then
    if not settings.sparse_convert then fail("Cannot serialise table: excessively sparse array") end
    return nil
  end
  return highest > 0 and highest or nil
end

local function key_text(key, settings)
  local kind = type(key)
  if kind == "string" then return escaped(key) end
  if kind == "number" then return number_text(key, settings) end
  fail("Cannot serialise %s: table key must be a number or string", kind)
end

local encode

local function encode_table(source, out, used, depth, settings)
  if depth > settings.encode_depth then fail("Cannot serialise, excessive nesting (%d)", depth) end
  local length = array_length(source, settings)
  local start = used
  if length then
    for at = 1, length do
      out[used + 1] = at == 1 and "[" or ","
      used = encode(rawget(source, at), out, used + 1, depth, settings)
    end
    out[used + 1] = used == start and "[]" or "]"
  else
    for key, item in next, source do
      out[used + 1] = (used == start and '{"' or ',"') .. key_text(key, settings) .. '":'
      used = encode(item, out, used + 1, depth, settings)
    end
    out[used + 1] = used == start and "{}" or "}"
  end
  return used + 1
end

-- Appends to `out`, which has `used` pieces, and returns how many it has then.
function encode(value, out, used, depth, settings)
  local kind = type(value)
  if kind == "string" then
    out[used + 1] = '"' .. escaped(value) .. '"'
  elseif kind == "number" then
    out[used + 1] = number_text(value, settings)
  elseif kind == "table" then
    return encode_table(value, out, used, depth + 1, settings)
  elseif kind == "boolean" then
    out[used + 1] = value and "true" or "false"
  elseif value == nil or value == null then
    out[used + 1] = "null"
  else
    fail("Cannot serialise %s: type not supported", kind)
  end
  return used + 1
end

return function(value, settings)
  local out = {}
  encode(value, out, 0, 0, settings)
  return table.concat(out)
end
