-- Lua's string patterns, matched in Lua so that the watchdog can stop a search that runs away.

local _, modules = ...
local fail = modules.support.fail
local byte, char, find, sub = string.byte, string.char, string.find, string.sub

local MAX_CAPTURES = 32
local matcher = {}

-- Which bytes one element, such as `%d` or `[^,]`, accepts. Lua's own matcher decides.
local function byte_set(element)
  local whole = (#element == 1 and find(element, "%p") and element ~= "." and "^%" or "^") .. element
  return setmetatable({}, {
    __index = function(set, code)
      set[code] = find(char(code), whole) ~= nil
      return set[code]
    end,
  })
end

-- Where the element at `at` ends, or nil and what is wrong with it.
local function element_end(pattern, at)
  local first = sub(pattern, at, at)
  if first == "%" then
    if at == #pattern then return nil, "malformed pattern (ends with '%')" end
    return at + 1
  elseif first ~= "[" then
    return at
  end
  at = at + (sub(pattern, at + 1, at + 1) == "^" and 2 or 1)
  repeat
    if at > #pattern then return nil, "malformed pattern (missing ']')" end
    at = at + (sub(pattern, at, at) == "%" and 2 or 1)
  until sub(pattern, at, at) == "]"
  return at
end

-- The step at `at` and where the next one starts. `open` lists the captures not yet closed.
local function parse_step(pattern, at, program, open)
  local first, pair = sub(pattern, at, at), sub(pattern, at, at + 1)
  if first == "(" then
    if program.captures == MAX_CAPTURES then return { problem = "too many captures" } end
    program.captures = program.captures + 1
    if pair == "()" then return { position = program.captures }, at + 2 end
    open[#open + 1] = program.captures
    return { opens = program.captures }, at + 1
  elseif first == ")" then
    if #open == 0 then return { problem = "invalid pattern capture" } end
    return { closes = table.remove(open) }, at + 1
  elseif first == "$" and at == #pattern then
    return { at_end = true }, at + 1
  elseif pair == "%b" then
    if at + 3 > #pattern then return { problem = "unbalanced pattern" } end
    return { left = byte(pattern, at + 2), right = byte(pattern, at + 3) }, at + 4
  elseif find(pair, "^%%%d") then
    local number = byte(pair, 2) - byte("0")
    local usable = number >= 1 and number <= program.captures
    for _, unclosed in ipairs(open) do usable = usable and unclosed ~= number end
    return usable and { repeats = number } or { problem = "invalid capture index" }, at + 2
  end
  local is_frontier = pair == "%f"
  if is_frontier then
    at = at + 2
    if sub(pattern, at, at) ~= "[" then return { problem = "missing '[' after '%f' in pattern" } end
  end
  local last, problem = element_end(pattern, at)
  if not last then return { problem = problem } end
  local set, size = byte_set(sub(pattern, at, last)), last - at + 1
  if is_frontier then return { frontier = set, size = size }, last + 1 end
  local _, _, times = find(pattern, "^([?*+-])", last + 1)
  return { set = set, size = size, times = times }, last + (times and 2 or 1)
end

-- A list of steps. As in Lua, a malformed step is an error only if a match gets as far as it.
function matcher.compile(pattern)
  pattern = sub(pattern, 1, (find(pattern, "\0", 1, true) or 0) - 1)
  local program, open = { captures = 0, anchored = sub(pattern, 1, 1) == "^" }, {}
  local at = program.anchored and 2 or 1
  while at and at <= #pattern do
    program[#program + 1], at = parse_step(pattern, at, program, open)
  end
  program.unfinished = {}
  for _, number in ipairs(open) do program.unfinished[number] = true end
  return program
end

local function after_balanced(text, at, step)
  if byte(text, at) ~= step.left then return nil end
  local depth = 1
  for position = at + 1, #text do
    local code = byte(text, position)
    if code == step.right then
      depth = depth - 1
      if depth == 0 then return position + 1 end
    elseif code == step.left then
      depth = depth + 1
    end
  end
end

-- Where a step that offers no choice ends, or nil if it does not match.
local function after_step(text, at, step, found)
  if step.set then
    return at <= #text and step.set[byte(text, at)] and at + 1 or nil
  elseif step.opens or step.position then
    found[step.opens or step.position] = at
  elseif step.closes then
    found[-step.closes] = at
  elseif step.at_end then
    return at > #text and at or nil
  elseif step.left then
    return after_balanced(text, at, step)
  elseif step.frontier then
    local before = at > 1 and byte(text, at - 1) or 0
    return not step.frontier[before] and step.frontier[byte(text, at) or 0] and at or nil
  elseif step.repeats then
    local start, stop = found[step.repeats], found[-step.repeats]
    if not stop then return nil end
    modules.watchdog.look()
    local after = at + stop - start
    return sub(text, at, after - 1) == sub(text, start, stop - 1) and after or nil
  else
    fail("%s", step.problem)
  end
  return at
end

local function match_from(text, at, program, first, found)
  for number = first, #program do
    local step = program[number]
    local times, set, size = step.times, step.set, #text
    if times == "-" then
      while true do
        local after = match_from(text, at, program, number + 1, found)
        if after or at > size or not set[byte(text, at)] then return after end
        at = at + 1
      end
    elseif times then
      local stop, last = at, times == "?" and math.min(at, size) or size
      while stop <= last and set[byte(text, stop)] do stop = stop + 1 end
      for resume = stop, times == "+" and at + 1 or at, -1 do
        local after = match_from(text, resume, program, number + 1, found)
        if after then return after end
      end
      return nil
    end
    at = after_step(text, at, step, found)
    if not at then return nil end
  end
  return at
end

-- The first match at or after `at`: its start, the place after it, and a reader of its captures.
function matcher.search(text, program, at)
  local found = {}
  for start = at, program.anchored and at or #text + 1 do
    local after = match_from(text, start, program, 1, found)
    if after then
      return start, after, function(number)
        if number > program.captures then
          if number > 1 then fail("invalid capture index") end
          return sub(text, start, after - 1)
        end
        if program.unfinished[number] then fail("unfinished capture") end
        return found[-number] and sub(text, found[number], found[-number] - 1) or found[number]
      end
    end
  end
end

return matcher
