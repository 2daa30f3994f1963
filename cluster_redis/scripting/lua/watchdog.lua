-- Lets the node look in on a long script, and stop it in a way that the script cannot catch.

local host, modules = ...
local support = modules.support
local error, pcall, type, xpcall = error, pcall, type, xpcall
local create, resume, sethook = coroutine.create, coroutine.resume, debug.sethook

local INSTRUCTIONS_BETWEEN_LOOKS = 10000
local should_stop = host.should_stop
local watchdog = { stopping = false }

local function stop()
  watchdog.stopping = true
  error("stopped", 0)
end
watchdog.stop = stop

local function look()
  if should_stop() then stop() end
end
watchdog.look = look
sethook(look, "", INSTRUCTIONS_BETWEEN_LOOKS)

-- What a script may see of an error. Only a fault in the node raises a Python object.
local function visible(problem)
  if watchdog.stopping or (type(problem) == "userdata" and problem ~= modules.null) then stop() end
  return type(problem) == "string" and support.relocate(problem) or problem
end

local function screened(succeeded, ...)
  if succeeded then return true, ... end
  return false, visible((...))
end

local function with_plain_error(succeeded, ...)
  if succeeded then return true, ... end
  local problem = visible((...))
  local message = type(problem) == "table" and rawget(problem, "err")
  return false, (type(message) == "string" or type(message) == "number") and message or problem
end

function watchdog.pcall(...)
  return with_plain_error(pcall(...))
end

function watchdog.xpcall(body, handler)
  support.check_function(handler, 2, "xpcall")
  -- An error from the hook reaches its handler with hooks off, where a loop could not be stopped.
  return screened(xpcall(body, function(problem)
    if watchdog.stopping or type(problem) == "userdata" then return problem end
    return handler(visible(problem))
  end))
end

function watchdog.create(body)
  local thread = create(body)
  sethook(thread, look, "", INSTRUCTIONS_BETWEEN_LOOKS)
  return thread
end

function watchdog.resume(...)
  return screened(resume(...))
end

local function or_raise(succeeded, ...)
  if not succeeded then error((...), 0) end
  return ...
end

function watchdog.wrap(body)
  local thread = watchdog.create(body)
  return function(...) return or_raise(screened(resume(thread, ...))) end
end

return watchdog
