-- `find`, `match`, `gmatch` and `gsub`. Nothing can interrupt Lua's own, which are written in C
-- and may backtrack for years, so they get only the texts that they are sure to finish soon.

local _, modules = ...
local support, matcher, look = modules.support, modules.matcher, modules.watchdog.look
local fail, search = support.fail, matcher.search
local find, match, gmatch, gsub = string.find, string.match, string.gmatch, string.gsub
local sub, max, min, type = string.sub, math.max, math.min, type

local MAX_STEPS, MAX_REPETITIONS, MAX_CACHED = 1e8, 5000, 200

-- The longest text on which trying every way to match takes at most MAX_STEPS.
local function longest_safe(program)
  local steps, choices, repetitions, can_fail = 1, program.anchored and 0 or 1, 0, false
  for number = #program, 1, -1 do
    local step = program[number]
    local times = step.times
    if times then repetitions = repetitions + 1 end
    -- A choice is tried again only if something after it can fail.
    if times == "?" and can_fail then
      steps = steps * 2
    elseif (times and can_fail) or step.left or step.repeats then
      choices = choices + 1
    end
    local always_matches = step.opens or step.closes or step.position or (times and times ~= "+")
    can_fail = can_fail or not always_matches
    steps = steps + (step.size or 1)
  end
  -- Either matcher recurses for each repetition.
  if repetitions > MAX_REPETITIONS then fail("pattern too complex") end
  local longest, length = -1, 1
  while length < MAX_STEPS do
    local ways = steps * length ^ (choices == 0 and 1 or 0)
    for choice = 1, choices do ways = ways * (length + choice) / choice end
    if ways > MAX_STEPS then break end
    longest, length = length, math.ceil(length * 1.25)
  end
  return longest
end

local programs, quick_lengths, cached = {}, {}, 0

-- The pattern's program if it has to be matched in Lua. C itself refuses other types than these.
local function slow_program(text, pattern)
  if type(pattern) ~= "string" or (type(text) ~= "string" and type(text) ~= "number") then return end
  local program = programs[pattern]
  if not program then
    program = matcher.compile(pattern)
    program.longest_safe = longest_safe(program)
    if #pattern <= MAX_CACHED then
      if cached == MAX_CACHED then programs, quick_lengths, cached = {}, {}, 0 end
      programs[pattern], quick_lengths[pattern] = program, program.longest_safe / 16
      cached = cached + 1
    end
  end
  if #(text .. "") > program.longest_safe then return program end
  look() -- The watchdog counts a call as one instruction, however long it takes.
end

local function is_quick(text, pattern)
  return type(text) == "string" and #text <= (quick_lengths[pattern] or -1)
end

local function start_in(text, start, name)
  start = support.check_integer(start or 1, 3, name)
  return min(max(start < 0 and #text + start + 1 or start, 1), #text + 1)
end

local function captures(capture, count)
  local values = {}
  for number = 1, count do values[number] = capture(number) end
  return unpack(values)
end

-- C would compare the whole of a long needle at every place where its first byte is.
local function find_plainly(text, needle, start)
  if type(text) ~= "string" or type(needle) ~= "string" or #needle <= 64 then
    return find(text, needle, start, true)
  end
  local head, at = sub(needle, 1, 64), find(text, sub(needle, 1, 64), start, true)
  while at and sub(text, at, at + #needle - 1) ~= needle do
    look()
    at = find(text, head, at + 1, true)
  end
  if not at then return nil end
  return at, at + #needle - 1
end

local patterns = {}

function patterns.find(text, pattern, start, plain)
  if not plain and is_quick(text, pattern) then return find(text, pattern, start) end
  if plain or (type(pattern) == "string" and not find(pattern, "^%Z-[%^$*+?.([%%-]")) then
    return find_plainly(text, pattern, start)
  end
  local program = slow_program(text, pattern)
  if not program then return find(text, pattern, start) end
  text = text .. ""
  local first, after, capture = search(text, program, start_in(text, start, "find"))
  if not first then return nil end
  return first, after - 1, captures(capture, program.captures)
end

function patterns.match(text, pattern, start)
  local program = not is_quick(text, pattern) and slow_program(text, pattern)
  if not program then return match(text, pattern, start) end
  text = text .. ""
  local first, _, capture = search(text, program, start_in(text, start, "match"))
  if not first then return nil end
  return captures(capture, max(program.captures, 1))
end

function patterns.gmatch(text, pattern)
  -- Here alone, a leading ^ stands for itself.
  if type(pattern) == "string" and sub(pattern, 1, 1) == "^" then pattern = "%" .. pattern end
  local program = not is_quick(text, pattern) and slow_program(text, pattern)
  if not program then return gmatch(text, pattern) end
  local at = 1
  text = text .. ""
  return function()
    local first, after, capture = search(text, program, at)
    if not first then return end
    at = max(after, first + 1)
    return captures(capture, max(program.captures, 1))
  end
end
patterns.gfind = patterns.gmatch

local function replacement_for(whole, capture, count, replacement)
  local kind, value = type(replacement), nil
  if kind == "function" then
    value = replacement(captures(capture, max(count, 1)))
  elseif kind == "table" then
    value = replacement[capture(1)]
  else
    value = gsub(replacement, "%%(.?)", function(code)
      if code == "0" then return whole end
      return find(code, "%d") and capture(tonumber(code)) or (code == "" and "\0" or code)
    end)
  end
  if value and type(value) ~= "string" and type(value) ~= "number" then
    fail("invalid replacement value (a %s)", type(value))
  end
  return value or whole
end

local REPLACEMENTS = { ["function"] = true, number = true, string = true, table = true }

function patterns.gsub(text, pattern, replacement, limit)
  local program = not is_quick(text, pattern) and slow_program(text, pattern)
  if not (program and REPLACEMENTS[type(replacement)]) then
    return gsub(text, pattern, replacement, limit)
  end
  text = text .. ""
  limit = support.check_integer(limit or #text + 1, 4, "gsub")
  local pieces, count, copied, at = {}, 0, 1, 1
  while count < (program.anchored and min(limit, 1) or limit) do
    local first, after, capture = search(text, program, at)
    if not first then break end
    local whole = sub(text, first, after - 1)
    pieces[#pieces + 1] = sub(text, copied, first - 1)
    pieces[#pieces + 1] = replacement_for(whole, capture, program.captures, replacement)
    count, copied, at = count + 1, after, max(after, first + 1)
  end
  return table.concat(pieces) .. sub(text, copied), count
end

return patterns
