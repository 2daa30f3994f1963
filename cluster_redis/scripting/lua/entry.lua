-- What Python calls. Functions stay here, known to Python by number, and only scalars go back.

local host, modules = ...
local support, watchdog, redis = modules.support, modules.watchdog, modules.redis
local rawget, select, type, xpcall = rawget, select, type, xpcall
local ERROR, COUNTED_ERROR, WIRE = host.ERROR, host.COUNTED_ERROR, host.WIRE

local globals = modules.standard
for _, name in ipairs({ "bit", "struct", "cmsgpack" }) do
  globals[name] = support.read_only(modules[name])
end
globals.redis = support.read_only(redis.api)
local environment, environment_metatable = support.read_only(support.strict(globals))
globals._G = environment

local entry, functions = {}, {}

function entry.reset()
  functions = {}
  globals.cjson = support.read_only(modules.cjson())
  collectgarbage()
end
entry.reset()

function entry.forget(handle)
  functions[handle] = nil
end

function entry.collect()
  collectgarbage()
end

-- Runs where the error was raised, while the script's frames can still be seen.
local function describe(problem)
  local frame = support.caller(true)
  local failure = { place = frame and frame.source .. ":" .. frame.currentline }
  if type(problem) == "table" then
    local message = rawget(problem, "err")
    local is_text = type(message) == "string" or type(message) == "number"
    failure.message = is_text and message .. "" or "ERR unknown error"
    failure.counted = rawget(problem, "ignore_error_stats_update")
  else
    local text = type(problem) == "userdata" and "userdata" or tostring(problem)
    failure.message = "ERR " .. support.relocate(text, frame)
  end
  return failure
end

-- Lua calls no handler when it is out of memory.
local function failed(failure)
  if type(failure) ~= "table" then return "ERR " .. tostring(failure), ERROR, false end
  return failure.message, failure.counted and COUNTED_ERROR or ERROR, failure.place or false
end

-- Returns a message if the source does not compile.
function entry.compile(handle, source)
  local chunk, problem = modules.compiler(source, "@user_script", environment)
  functions[handle] = chunk
  return problem
end

local running, keys, arguments

local function run_script()
  globals.KEYS, globals.ARGV = keys, arguments
  return (running())
end

local function run_function()
  return (running(keys, arguments))
end

local start = host.for_eval and run_script or run_function

-- Returns a string or number as it is, and anything else with its kind.
local function run(handle, protocol, given_keys, given_arguments)
  running, keys, arguments = functions[handle], given_keys, given_arguments
  watchdog.stopping = false
  local succeeded, value = xpcall(start, describe)
  running, keys, arguments, globals.KEYS, globals.ARGV = nil, nil, nil, nil, nil
  if not succeeded then return failed(value) end
  local kind = type(value)
  if kind == "string" or kind == "number" or kind == "nil" then return value end
  local message = kind == "table" and rawget(value, "err")
  if type(message) == "string" then
    return message, rawget(value, "ignore_error_stats_update") and COUNTED_ERROR or ERROR, false
  end
  return modules.reply(value, protocol), WIRE, false
end

-- Passing values one by one is much cheaper than passing a table, but there is a limit to them.
function entry.run(handle, protocol, key_count, ...)
  local given_keys = { ... }
  for at = #given_keys, key_count + 1, -1 do given_keys[at] = nil end
  return run(handle, protocol, given_keys, { select(key_count + 1, ...) })
end
entry.run_with_tables = run

local loading = false
local load_api = redis.basics()

function load_api.register_function(...)
  if not loading then
    redis.refuse("redis.register_function can only be called on FUNCTION LOAD command")
  end
  local name, callback, description, flags = modules.registration(...)
  redis.require_room()
  local handle, problem = host.register(name, description, flags or "")
  if problem then redis.refuse(problem) end
  functions[handle] = callback
end

local load_globals = support.strict({ redis = (support.read_only(support.strict(load_api))) })

-- Runs a library's code, which can do little but register functions. Returns a message if it fails.
function entry.load_library(source)
  local chunk, problem = modules.compiler(source, "@user_function", environment)
  if not chunk then return "Error compiling function: " .. problem end
  loading, environment_metatable.__index, watchdog.stopping = true, load_globals, false
  local succeeded, failure = xpcall(chunk, describe)
  if not succeeded then return "Error registering functions: " .. failed(failure) end
end

-- Apart from the loading, which the watchdog may cut short at any instruction.
function entry.end_load()
  loading, environment_metatable.__index = false, globals
end

return entry
