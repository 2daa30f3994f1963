-- What the other modules share: raising errors as a C library would, and read-only tables.

local getinfo, gsub, format = debug.getinfo, string.gsub, string.format
local error, setmetatable, tonumber, type = error, setmetatable, tonumber, type

local support = {}

-- The nearest function on the stack that is not ours; with `script_only`, nor written in C.
function support.caller(script_only)
  for level = 2, math.huge do
    local frame = getinfo(level, "Sl")
    if not frame then return nil end
    local ours = frame.source == "=library" or frame.what == "tail"
    if not ours and not (script_only and frame.what == "C") then return frame end
  end
end

local function position(frame)
  if not frame or frame.currentline < 0 then return "" end
  return frame.short_src .. ":" .. frame.currentline .. ": "
end

local function fail(template, ...)
  error(position(support.caller()) .. format(template, ...), 0)
end
support.fail = fail

-- A standard function that we wrap blames the wrapper for its errors. Blame `frame` instead.
function support.relocate(message, frame)
  return (gsub(message, "^library:%d+: ", function() return position(frame) end))
end

local function bad_argument(number, name, reason)
  fail("bad argument #%d to '%s' (%s)", number, name, reason)
end
support.bad_argument = bad_argument

local function mismatch(number, name, expected, value)
  local found = value == nil and "no value" or type(value)
  bad_argument(number, name, expected .. " expected, got " .. found)
end

function support.check_number(value, number, name)
  return value ~= nil and tonumber(value) or mismatch(number, name, "number", value)
end

function support.check_string(value, number, name)
  local kind = type(value)
  if kind == "string" then return value end
  return kind == "number" and value .. "" or mismatch(number, name, "string", value)
end

function support.check_function(value, number, name)
  return type(value) == "function" and value or mismatch(number, name, "function", value)
end

-- Towards zero, as a cast in C does.
function support.check_integer(value, number, name)
  return (math.modf(support.check_number(value, number, name)))
end

-- Lua 5.1 cannot lock a table, so scripts get an empty one that reads through to the real one.
-- This maps each such front to the table behind it, which must never reach a script.
local behind = setmetatable({}, { __mode = "k" })
support.behind = behind
support.READ_ONLY = "Attempt to modify a readonly table"

local function refuse_write()
  fail(support.READ_ONLY)
end

local function front_of(contents, shown_metatable)
  local metatable = { __index = contents, __newindex = refuse_write, __metatable = shown_metatable }
  local front = setmetatable({}, metatable)
  behind[front] = contents
  return front, metatable
end

-- Also returns the front's real metatable, whose `__index` can be pointed elsewhere.
function support.read_only(contents)
  local shown = {}
  local front, metatable = front_of(contents, (front_of(shown, false)))
  shown.__index = front
  return front, metatable
end

-- Makes reading an absent name an error.
function support.strict(contents)
  return setmetatable(contents, {
    __index = function(_, name)
      if type(name) ~= "string" and type(name) ~= "number" then
        fail("Second argument to luaProtectedTableError must be a string or number")
      end
      fail("Script attempted to access nonexistent global variable '%s'", name)
    end,
  })
end

return support
