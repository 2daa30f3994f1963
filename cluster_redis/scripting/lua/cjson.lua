-- Makes instances of the `cjson` library, each with settings of its own.

local _, modules = ...
local support = modules.support

local MAX_INT = 2 ^ 31 - 1
local SWITCH_WORDS = { on = true, off = false }

-- Each `_option` function checks one argument. An absent one leaves the current value.

local function integer_option(value, current, position, name, low, high)
  if value == nil then return current end
  value = support.check_integer(value, position, name)
  if not (value >= low and value <= high) then
    support.bad_argument(1, name, string.format("expected integer between %d and %d", low, high))
  end
  return value
end

local function switch_option(value, current, name, extra_word)
  if value == nil then return current end
  if type(value) == "boolean" or value == extra_word then return value end
  value = support.check_string(value, 1, name)
  if SWITCH_WORDS[value] == nil then
    support.bad_argument(1, name, "invalid option '" .. value .. "'")
  end
  return SWITCH_WORDS[value]
end

local function add_setters(cjson, settings)
  local switches = {
    encode_keep_buffer = "keep_buffer",
    encode_invalid_numbers = "encode_invalid",
    decode_invalid_numbers = "decode_invalid",
    decode_array_with_array_mt = "mark_arrays",
  }
  for name, field in pairs(switches) do
    cjson[name] = function(value)
      local extra_word = field == "encode_invalid" and "null"
      settings[field] = switch_option(value, settings[field], name, extra_word)
      return settings[field]
    end
  end

  local depths = { encode_max_depth = "encode_depth", decode_max_depth = "decode_depth" }
  for name, field in pairs(depths) do
    cjson[name] = function(value)
      settings[field] = integer_option(value, settings[field], 1, name, 1, MAX_INT)
      return settings[field]
    end
  end

  function cjson.encode_number_precision(value)
    local name = "encode_number_precision"
    settings.precision = integer_option(value, settings.precision, 1, name, 1, 14)
    settings.number_format = "%." .. settings.precision .. "g"
    return settings.precision
  end

  function cjson.encode_sparse_array(convert, ratio, safe)
    local name = "encode_sparse_array"
    settings.sparse_convert = switch_option(convert, settings.sparse_convert, name)
    settings.sparse_ratio = integer_option(ratio, settings.sparse_ratio, 2, name, 0, MAX_INT)
    settings.sparse_safe = integer_option(safe, settings.sparse_safe, 3, name, 0, MAX_INT)
    return settings.sparse_convert, settings.sparse_ratio, settings.sparse_safe
  end
end

local function new()
  local settings = {
    decode_depth = 1000,
    decode_invalid = true,
    encode_depth = 1000,
    encode_invalid = false,
    keep_buffer = true,
    mark_arrays = false,
    number_format = "%.14g",
    precision = 14,
    sparse_convert = false,
    sparse_ratio = 2,
    sparse_safe = 10,
  }
  local cjson = { _NAME = "cjson", _VERSION = "2.1.0", new = new, null = modules.null }
  add_setters(cjson, settings)

  function cjson.encode(...)
    if select("#", ...) ~= 1 then support.bad_argument(1, "encode", "expected 1 argument") end
    return modules.json_encoder(..., settings)
  end

  function cjson.decode(...)
    if select("#", ...) ~= 1 then support.bad_argument(1, "decode", "expected 1 argument") end
    return modules.json_decoder(support.check_string(..., 1, "decode"), settings)
  end

  return cjson
end

return new
