-- The part of Lua's own library that scripts get, made safe for them.

local _, modules = ...
local support, watchdog = modules.support, modules.watchdog
local behind, fail = support.behind, support.fail
local pairs, rawget, rawset, setmetatable = pairs, rawget, rawset, setmetatable
local insert, remove, sort = table.insert, table.remove, table.sort
local select, type, unpack = select, type, unpack

local LONG, MAX_RESULTS = 20000, 8000
local MAX_SHIFT = 2 ^ 26 -- More items than fit in the memory that scripts have.

local function copy(original, replacements)
  local twin = {}
  for name, value in pairs(original) do twin[name] = value end
  for name, value in pairs(replacements or {}) do twin[name] = value end
  return twin
end

local rep, strings = string.rep, copy(string, modules.patterns)

-- C would take seconds to repeat nothing, or to fill memory a byte at a time.
function strings.rep(text, count)
  if text == "" and type(count) == "number" then return "" end
  if type(text) == "string" and type(count) == "number" and #text * count > LONG then
    watchdog.look()
  end
  return rep(text, count)
end

local tables = copy(table)

-- C moves every index up to the table's length, whether it holds anything or not.
local function check_shift(target, position)
  position = type(target) == "table" and tonumber(position or "")
  if not position then return end
  local moved = #target - position
  if not (moved <= MAX_SHIFT and position < 2 ^ 31) then fail("position out of bounds") end
  if moved > LONG then watchdog.look() end
end

function tables.insert(target, ...)
  if behind[target] then error(support.READ_ONLY, 0) end
  if select("#", ...) == 2 then check_shift(target, (...)) end
  return insert(target, ...)
end

function tables.remove(target, position)
  if type(position) ~= "number" or position >= 1 then check_shift(target, position) end
  return remove(target, position)
end

local function is_less(first, second)
  return first < second
end

-- The sort is quadratic on some inputs, and the watchdog sees only comparisons made in Lua.
function tables.sort(target, is_before)
  if is_before == nil and type(target) == "table" and #target > LONG then is_before = is_less end
  return sort(target, is_before)
end

local globals = {
  _VERSION = _VERSION,
  assert = assert,
  collectgarbage = collectgarbage,
  error = error,
  gcinfo = gcinfo,
  getmetatable = getmetatable,
  ipairs = ipairs,
  next = next,
  pcall = watchdog.pcall,
  rawequal = rawequal,
  select = select,
  tonumber = tonumber,
  tostring = tostring,
  type = type,
  xpcall = watchdog.xpcall,
  coroutine = support.read_only(
    copy(coroutine, { create = watchdog.create, resume = watchdog.resume, wrap = watchdog.wrap })
  ),
  math = support.read_only(copy(math, modules.random)),
  os = support.read_only({ clock = os.clock }),
  string = support.read_only(strings),
  table = support.read_only(tables),
}

local string_metatable = getmetatable("")
string_metatable.__index = behind[globals.string]
string_metatable.__metatable = support.read_only({ __index = globals.string })

function globals.pairs(source)
  local contents = behind[source]
  return pairs(contents and copy(contents) or source)
end

function globals.rawget(source, key)
  return rawget(behind[source] or source, key)
end

function globals.rawset(target, key, value)
  if behind[target] then error(support.READ_ONLY, 0) end
  return rawset(target, key, value)
end

function globals.setmetatable(target, metatable)
  if behind[target] then error(support.READ_ONLY, 0) end
  return setmetatable(target, metatable)
end

-- The C function's own count of results can overflow.
function globals.unpack(source, first, last)
  if first == nil and last == nil then return unpack(source) end
  first = support.check_integer(first or 1, 2, "unpack")
  last = last and support.check_integer(last, 3, "unpack") or table.getn(source)
  if first > last then return end
  if not (last - first < MAX_RESULTS and first > -2 ^ 30 and last < 2 ^ 30) then
    fail("too many results to unpack")
  end
  return unpack(source, first, last)
end

function globals.loadstring(source, name)
  source = support.check_string(source, 1, "loadstring")
  local chunk, problem = modules.compiler(source, name or source, globals._G)
  if chunk then return chunk end
  return nil, problem
end

function globals.load(read_piece, name)
  support.check_function(read_piece, 1, "load")
  local pieces = {}
  while true do
    local succeeded, piece = watchdog.pcall(read_piece)
    if not succeeded then return nil, piece end
    if piece == nil or piece == "" then break end
    if type(piece) ~= "string" then return nil, "reader function must return a string" end
    pieces[#pieces + 1] = piece
  end
  return globals.loadstring(table.concat(pieces), name or "=(load)")
end

return globals
