-- JSON as Lua values.

local _, modules = ...
local fail, null = modules.support.fail, modules.null
local byte, char, find, match, sub = string.byte, string.char, string.find, string.match, string.sub
local floor, tonumber = math.floor, tonumber

local QUOTE, COMMA, COLON, BACKSLASH = byte('",:\\', 1, 4)
local OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = byte("[]{}", 1, 4)
local SPACE = { [9] = true, [10] = true, [13] = true, [32] = true }
local ESCAPES = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }
for plain in string.gmatch('"\\/', ".") do ESCAPES[plain] = plain end
local WORDS = { ["true"] = true, ["false"] = false, null = null }
local TOKENS = {
  [OPEN_ARRAY] = "T_ARR_BEGIN",
  [CLOSE_ARRAY] = "T_ARR_END",
  [OPEN_OBJECT] = "T_OBJ_BEGIN",
  [CLOSE_OBJECT] = "T_OBJ_END",
  [COMMA] = "T_COMMA",
  [COLON] = "T_COLON",
}
local VALUE_TOKENS = { string = "T_STRING", number = "T_NUMBER", boolean = "T_BOOLEAN" }
local ARRAY_METATABLE = modules.support.read_only({ __is_cjson_array = true })

-- Each `scan_` function returns a value and where it ends, or nil, where the fault is and its name.

local function utf8(code)
  if code < 0x80 then return char(code) end
  local tail, room = "", 0x40
  while code >= room do
    tail = char(0x80 + code % 0x40) .. tail
    code, room = floor(code / 0x40), room / 2
  end
  return char(0x100 - 2 * room + code) .. tail
end

local function code_unit(text, at)
  local digits = match(text, "^\\u(%x%x%x%x)", at)
  return digits and tonumber(digits, 16) or -1
end

local function scan_escape(text, at)
  local letter = sub(text, at + 1, at + 1)
  if ESCAPES[letter] then return ESCAPES[letter], at + 2 end
  if letter ~= "u" then return nil, at, "invalid escape code" end
  local first = code_unit(text, at)
  if first >= 0 and (first < 0xD800 or first > 0xDFFF) then return utf8(first), at + 6 end
  local second = code_unit(text, at + 6)
  if first < 0 or first > 0xDBFF or second < 0xDC00 or second > 0xDFFF then
    return nil, at, "invalid unicode escape code"
  end
  return utf8(0x10000 + (first - 0xD800) * 0x400 + second - 0xDC00), at + 12
end

local function scan_string(text, at)
  local pieces
  at = at + 1
  while true do
    local piece, stop = match(text, '^([^"\\%z]*)()', at)
    local ending = byte(text, stop)
    if ending == QUOTE then return pieces and table.concat(pieces) .. piece or piece, stop + 1 end
    if ending ~= BACKSLASH then return nil, stop, "unexpected end of string" end
    local plain, following, fault = scan_escape(text, stop)
    if not plain then return nil, following, fault end
    pieces = pieces or {}
    pieces[#pieces + 1] = piece .. plain
    at = following
  end
end

-- What C's strtod takes beyond JSON's own numbers.
local function scan_lenient_number(text, at)
  local word = string.lower(match(text, "^[+-]?%w*", at))
  local special = match(word, "^[+-]?0x%x+") or match(word, "^[+-]?infinity")
  return special or match(word, "^[+-]?inf") or match(word, "^[+-]?nan")
end

local function scan_number(text, at, settings)
  local digits = match(text, "^[+-]?%d*%.?%d*", at)
  local following = byte(text, at + #digits) or 0
  if following ~= CLOSE_ARRAY and following ~= CLOSE_OBJECT and following > 64 then
    local lenient = settings.decode_invalid and scan_lenient_number(text, at)
    digits = lenient or digits .. (match(text, "^[eE][+-]?%d+", at + #digits) or "")
  end
  local number = tonumber(digits)
  if not settings.decode_invalid and (find(digits, "^+") or find(digits, "^%-?0%d")) then
    number = nil
  end
  if number and not find(digits, "^%.") then return number, at + #digits end
  return nil, at, find(text, "^[%d-]", at) and "invalid number" or "invalid token"
end

local function scan_scalar(text, at, first, settings)
  if first == QUOTE then return scan_string(text, at) end
  if not first or first == 0 then return nil, at, "T_END" end
  if TOKENS[first] then return nil, at, TOKENS[first] end
  if first > 96 then
    local word = sub(text, at, first == 102 and at + 4 or at + 3)
    if WORDS[word] ~= nil then return WORDS[word], at + #word end
  end
  return scan_number(text, at, settings)
end

local function unexpected(expected, text, at, settings)
  local value, fault_at, found = scan_scalar(text, at, byte(text, at), settings)
  if value ~= nil then fault_at, found = at, VALUE_TOKENS[type(value)] or "T_NULL" end
  fail("Expected %s but found %s at character %d", expected, found, fault_at)
end

-- The next byte that is not space, and where it is.
local function peek(text, at)
  local first = byte(text, at)
  if not SPACE[first] then return first, at end
  at = match(text, "^[ \t\r\n]*()", at)
  return byte(text, at), at
end

local decode

local function decode_array(text, at, depth, settings)
  local items = settings.mark_arrays and setmetatable({}, ARRAY_METATABLE) or {}
  local mark, count = nil, 0
  mark, at = peek(text, at)
  if mark == CLOSE_ARRAY then return items, at + 1 end
  while true do
    count = count + 1
    items[count], at = decode(text, at, depth, settings)
    mark, at = peek(text, at)
    if mark == CLOSE_ARRAY then return items, at + 1 end
    if mark ~= COMMA then unexpected("comma or array end", text, at, settings) end
    at = at + 1
  end
end

local function decode_object(text, at, depth, settings)
  local items, mark = {}, nil
  mark, at = peek(text, at)
  if mark == CLOSE_OBJECT then return items, at + 1 end
  while true do
    local key, following
    if mark == QUOTE then key, following = scan_string(text, at) end
    if not key then unexpected("object key string", text, at, settings) end
    mark, at = peek(text, following)
    if mark ~= COLON then unexpected("colon", text, at, settings) end
    items[key], at = decode(text, at + 1, depth, settings)
    mark, at = peek(text, at)
    if mark == CLOSE_OBJECT then return items, at + 1 end
    if mark ~= COMMA then unexpected("comma or object end", text, at, settings) end
    mark, at = peek(text, at + 1)
  end
end

function decode(text, start, depth, settings)
  local first, at = peek(text, start)
  if first == OPEN_OBJECT or first == OPEN_ARRAY then
    if depth >= settings.decode_depth then
      fail("Found too many nested data structures (%d) at character %d", depth + 1, at)
    end
    local decode_items = first == OPEN_ARRAY and decode_array or decode_object
    return decode_items(text, at + 1, depth + 1, settings)
  end
  local value, following = scan_scalar(text, at, first, settings)
  if value == nil then unexpected("value", text, at, settings) end
  return value, following
end

return function(text, settings)
  if #text > 1 and find(sub(text, 1, 2), "%z") then
    fail("JSON parser does not support UTF-16 or UTF-32")
  end
  local value, following = decode(text, 1, 0, settings)
  local mark, at = peek(text, following)
  if mark and mark ~= 0 then unexpected("the end", text, at, settings) end
  return value
end
