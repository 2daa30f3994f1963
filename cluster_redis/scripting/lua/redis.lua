-- The `redis` table: how a script reaches the node.

local host, modules = ...
local error, gcinfo, select, type = error, gcinfo, select, type
local STATUS, ERROR, STOP = host.STATUS, host.ERROR, host.STOP
local run_command, crowded_kb = host.run_command, host.crowded_kb

-- The binding takes quadratic time over one call's arguments, so a long list goes in parts.
local ARGUMENTS_PER_CALL = 100
local REPL_NONE, REPL_AOF, REPL_REPLICA, REPL_ALL = 0, 1, 2, 3
local LOG_DEBUG, LOG_VERBOSE, LOG_NOTICE, LOG_WARNING = 0, 1, 2, 3

-- Running out of memory inside a call to Python would take the process down, so look first.
local function require_room()
  if gcinfo() < crowded_kb then return end
  collectgarbage()
  if gcinfo() >= crowded_kb then error("not enough memory", 0) end
end

local function refuse(reason)
  error({ err = "ERR " .. reason })
end

local function in_parts(finish, ...)
  local arguments, first, count = { ... }, 1, select("#", ...)
  while count - first >= ARGUMENTS_PER_CALL do
    host.hold_arguments(first == 1, unpack(arguments, first, first + ARGUMENTS_PER_CALL - 1))
    first = first + ARGUMENTS_PER_CALL
  end
  host.hold_arguments(first == 1, unpack(arguments, first, count))
  return finish()
end

local function command_function(raises)
  return function(...)
    if gcinfo() >= crowded_kb then require_room() end
    local value, kind
    if select("#", ...) <= ARGUMENTS_PER_CALL then
      value, kind = run_command(...)
    else
      value, kind = in_parts(host.run_held_command, ...)
    end
    if not kind then return value end
    if kind == STATUS then return { ok = value } end
    if kind == STOP then modules.watchdog.stop() end
    local problem = { err = value, ignore_error_stats_update = kind ~= ERROR or nil }
    if raises then error(problem) end
    return problem
  end
end

local function log(level, ...)
  if select("#", ...) == 0 then refuse("redis.log() requires two arguments or more.") end
  level = level ~= nil and tonumber(level) or refuse("First argument must be a number (log level).")
  if not (level > LOG_DEBUG - 1 and level < LOG_WARNING + 1) then refuse("Invalid log level.") end
  local given, words = { ... }, {}
  for at = 1, select("#", ...) do
    local kind = type(given[at])
    if kind == "string" or kind == "number" then words[#words + 1] = given[at] end
  end
  host.log((math.modf(level)), table.concat(words, " "))
end

-- What a library may also use while it is being loaded.
local function basics()
  return {
    log = log,
    LOG_DEBUG = LOG_DEBUG,
    LOG_VERBOSE = LOG_VERBOSE,
    LOG_NOTICE = LOG_NOTICE,
    LOG_WARNING = LOG_WARNING,
    REDIS_VERSION = host.version,
    REDIS_VERSION_NUM = host.version_number,
  }
end

local redis = basics()
redis.call = command_function(true)
redis.pcall = command_function(false)
redis.REPL_NONE, redis.REPL_AOF, redis.REPL_ALL = REPL_NONE, REPL_AOF, REPL_ALL
redis.REPL_REPLICA, redis.REPL_SLAVE = REPL_REPLICA, REPL_REPLICA

function redis.sha1hex(...)
  if select("#", ...) ~= 1 then refuse("wrong number of arguments") end
  local kind = type((...))
  local text = (kind == "string" or kind == "number") and ... .. "" or ""
  require_room()
  return (host.sha1hex(text))
end

local function is_one_string(...)
  return select("#", ...) == 1 and type((...)) == "string"
end

function redis.error_reply(...)
  if not is_one_string(...) then return { err = "ERR wrong number or type of arguments" } end
  local message = string.match(..., "^%-?(%Z*)")
  local code, rest = string.match(message, "^([^ ]*) (.*)")
  rest = string.match(rest or message, "[^\r\n].*") or ""
  return { err = (code or "ERR") .. " " .. (string.match(rest, "^.*[^\r\n]") or "") }
end

function redis.status_reply(...)
  if not is_one_string(...) then return { err = "ERR wrong number or type of arguments" } end
  return { ok = ... }
end

local function only_number(name, ...)
  if select("#", ...) ~= 1 then refuse("redis." .. name .. "() requires one argument.") end
  return (math.modf(tonumber((...)) or 0))
end

function redis.setresp(...)
  local version = only_number("setresp", ...)
  if version ~= 2 and version ~= 3 then refuse("RESP version must be 2 or 3.") end
  host.set_protocol(version)
end

function redis.set_repl(...)
  local targets = only_number("set_repl", ...)
  if not (targets >= REPL_NONE and targets <= REPL_ALL) then
    refuse("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
  end
  host.set_targets(targets)
end

function redis.acl_check_cmd(...)
  require_room()
  local value, kind = in_parts(host.may_run_held_command, ...)
  if kind then error({ err = value }) end
  return value
end

if host.for_eval then
  -- Effects are always what is replicated, and the other two only act in the debugger.
  function redis.replicate_commands() return true end
  function redis.breakpoint() return false end
  function redis.debug() end
end

return { api = redis, basics = basics, refuse = refuse, require_room = require_room }
