-- `redis.register_function`, which a library calls while it is being loaded.

local host, modules = ...
local refuse = modules.redis.refuse

local function is_text(value)
  return type(value) == "string" or type(value) == "number"
end

local function flag_names(flags)
  if type(flags) ~= "table" then
    refuse("flags argument to redis.register_function must be a table representing function flags")
  end
  local names = {}
  for at, name in ipairs(flags) do
    if not is_text(name) or not host.is_flag(name .. "") then refuse("unknown flag given") end
    names[at] = name
  end
  return table.concat(names, ",")
end

local function wrong_type(argument, kind)
  refuse(argument .. " argument given to redis.register_function must be a " .. kind)
end

local function from_table(arguments)
  if type(arguments) ~= "table" then
    refuse(
      "calling redis.register_function with a single argument is only applicable to Lua table "
        .. "(representing named arguments)."
    )
  end
  local name, callback, description, flags
  for key, value in next, arguments do
    if not is_text(key) then
      refuse("named argument key given to redis.register_function is not a string")
    end
    key = string.lower(key)
    if key == "function_name" then
      name = is_text(value) and value .. "" or wrong_type(key, "string")
    elseif key == "description" then
      description = is_text(value) and value .. "" or wrong_type(key, "string")
    elseif key == "callback" then
      callback = type(value) == "function" and value or wrong_type(key, "function")
    elseif key == "flags" then
      flags = flag_names(value)
    else
      refuse("unknown argument given to redis.register_function")
    end
  end
  if not name then refuse("redis.register_function must get a function name argument") end
  if not callback then refuse("redis.register_function must get a callback argument") end
  return name, callback, description, flags
end

-- Returns the function's name, callback, description and flags.
return function(...)
  local count, name, callback = select("#", ...), ...
  if count == 1 then return from_table(name) end
  if count ~= 2 then refuse("wrong number of arguments to redis.register_function") end
  if not is_text(name) then refuse("first argument to redis.register_function must be a string") end
  if type(callback) ~= "function" then
    refuse("second argument to redis.register_function must be a function")
  end
  return name .. "", callback
end
