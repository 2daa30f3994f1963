-- A table that a script returns, as RESP. Reading it here is cheap, and runs no metamethod.

local host, modules = ...
local format, gsub, match = string.format, string.gsub, string.match
local getmetatable, next, rawget, type = debug.getmetatable, next, rawget, type

local MAX_DEPTH = 1000
local resp3

local function one_line(text)
  return (gsub(text, "[\r\n]", " "))
end

local function bulk(text)
  return "$" .. #text .. "\r\n" .. text .. "\r\n"
end

local function scalar(value)
  local kind = type(value)
  if kind == "number" then return format(":%d\r\n", value) end
  if kind == "boolean" and host.script_protocol() == 3 then
    return resp3 and (value and "#t\r\n" or "#f\r\n") or (value and ":1\r\n" or ":0\r\n")
  end
  return value == true and ":1\r\n" or resp3 and "_\r\n" or "$-1\r\n"
end

local function field(source, name, kind)
  local value = rawget(source, name)
  return type(value) == kind and value
end

local function verbatim(source)
  local kind, text = field(source, "format", "string"), field(source, "string", "string")
  if not (kind and text) then return nil end
  if not resp3 then return bulk(text) end
  return format("=%d\r\n%-3.3s:", #text + 4, match(kind, "%Z*")) .. text .. "\r\n"
end

-- The tables that stand for one value of another type.
local function tagged(source)
  local value = field(source, "err", "string")
  if value then return "-" .. one_line(match(value, "%Z*")) .. "\r\n" end
  value = field(source, "ok", "string")
  if value then return "+" .. one_line(match(value, "%Z*")) .. "\r\n" end
  value = field(source, "double", "number")
  if value then
    modules.redis.require_room()
    local text = value == 0 and format("%g", value) or host.format_double(value)
    return resp3 and "," .. text .. "\r\n" or bulk(text)
  end
  value = field(source, "big_number", "string")
  if value then return resp3 and "(" .. one_line(value) .. "\r\n" or bulk(one_line(value)) end
  value = field(source, "verbatim_string", "table")
  return value and verbatim(value)
end

local write

local function write_members(members, with_values, out, used, depth)
  local header_at, count = used + 1, 0
  out[header_at], used = "", header_at
  for key, value in next, members do
    count = count + 1
    used = write(key, out, used, depth)
    if with_values then used = write(value, out, used, depth) end
  end
  local marker = not resp3 and "*" or with_values and "%" or "~"
  out[header_at] = marker .. ((with_values and not resp3) and 2 * count or count) .. "\r\n"
  return used
end

local function write_array(source, out, used, depth)
  local header_at, count = used + 1, 0
  out[header_at], used = "", header_at
  for at, item in ipairs(source) do
    count = at
    used = write(item, out, used, depth)
  end
  out[header_at] = format("*%d\r\n", count)
  return used
end

local function has_named_fields(source)
  return getmetatable(source) or source.err or source.ok or source.double or source.big_number
    or source.verbatim_string or source.map or source.set
end

local BULK_HEADERS = {}
for length = 0, 255 do BULK_HEADERS[length] = "$" .. length .. "\r\n" end

-- Appends to `out`, which has `used` pieces, and returns how many it has then.
function write(value, out, used, depth)
  local kind = type(value)
  if kind == "string" then
    out[used + 1] = BULK_HEADERS[#value] or format("$%d\r\n", #value)
    out[used + 2], out[used + 3] = value, "\r\n"
    return used + 3
  elseif kind ~= "table" then
    out[used + 1] = scalar(value)
  elseif depth == MAX_DEPTH then
    out[used + 1] = "-ERR reached lua stack limit\r\n"
  elseif not has_named_fields(value) then
    return write_array(value, out, used, depth + 1)
  else
    local single, map = tagged(value), field(value, "map", "table")
    local members = map or field(value, "set", "table")
    if not single and members then return write_members(members, map, out, used, depth + 1) end
    if not single then return write_array(value, out, used, depth + 1) end
    out[used + 1] = single
  end
  return used + 1
end

return function(value, protocol)
  resp3 = protocol == 3
  local out = {}
  write(value, out, 0, 0)
  return table.concat(out)
end
