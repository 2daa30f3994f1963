-- Compiles source text, and only that, then adjusts the bytecode in two ways.
--
-- Redis's library is C, so `return redis.call(...)` keeps the script's frame and an error can name
-- its line. Ours is Lua, where a tail call would drop that frame, so such calls become plain ones.
--
-- Lua 5.1 also makes too little room on the stack when a variadic function is given fewer
-- arguments than it names (CVE-2014-5461), so such a function is made to ask for more.

local byte, char, sub, floor = string.byte, string.char, string.sub, math.floor

local GETGLOBAL, GETTABLE, CALL, TAILCALL = 5, 6, 28, 29
local NIL, BOOLEAN, NUMBER = 0, 1, 3
local HEADER_BYTES, MAX_STACK = 12, 250

local Patcher = {}
Patcher.__index = Patcher

-- Every supported platform is little-endian, with ints and instructions of four bytes.
function Patcher:number(width)
  local value = 0
  for at = self.at + width - 1, self.at, -1 do value = value * 256 + byte(self.dump, at) end
  self.at = self.at + width
  return value
end

function Patcher:skip(size)
  self.at = self.at + size
end

function Patcher:skip_string()
  self:skip(self:number(self.size_bytes))
end

function Patcher:replace(at, value)
  self.pieces[#self.pieces + 1] = sub(self.dump, self.copied + 1, at - 1) .. char(value)
  self.copied = at
end

-- A field of a global is a library function, since scripts cannot define globals.
function Patcher:code(is_main)
  local holds_library, previous = {}, nil
  for _ = 1, self:number(4) do
    local at = self.at
    local low, high = byte(self.dump, at, at + 1)
    local operation, register = low % 64, floor(low / 64) + high % 64 * 4
    if operation == TAILCALL and (is_main or holds_library[register]) then
      self:replace(at, low - TAILCALL + CALL)
    end
    holds_library[register] = operation == GETTABLE and previous == GETGLOBAL
    previous = operation
    self:skip(4)
  end
end

function Patcher:constants()
  for _ = 1, self:number(4) do
    local kind = self:number(1)
    if kind == BOOLEAN or kind == NUMBER then
      self:skip(kind == NUMBER and 8 or 1)
    elseif kind ~= NIL then
      self:skip_string()
    end
  end
end

function Patcher:skip_debug_information()
  self:skip(4 * self:number(4))
  for _ = 1, self:number(4) do
    self:skip_string()
    self:skip(8)
  end
  for _ = 1, self:number(4) do self:skip_string() end
end

function Patcher:prototype(is_main)
  self:skip_string()
  self:skip(9)
  local parameters, variadic, stack = byte(self.dump, self.at, self.at + 2)
  if variadic > 0 and parameters > 0 then
    self.too_large = self.too_large or stack + parameters > MAX_STACK
    self:replace(self.at + 2, math.min(stack + parameters, MAX_STACK))
  end
  self:skip(3)
  self:code(is_main)
  self:constants()
  for _ = 1, self:number(4) do self:prototype(false) end
  self:skip_debug_information()
end

-- Returns the function, or nil and a message.
return function(source, name, environment)
  if byte(source) == 27 then return nil, "attempt to load a binary chunk" end
  local chunk, problem = loadstring(source, name)
  if not chunk then return nil, problem end
  local dump = string.dump(chunk)
  local patcher = setmetatable(
    { dump = dump, at = HEADER_BYTES + 1, size_bytes = byte(dump, 9), pieces = {}, copied = 0 },
    Patcher
  )
  patcher:prototype(true)
  if patcher.too_large then return nil, "variadic function has too many parameters" end
  if patcher.copied > 0 then
    chunk, problem = loadstring(table.concat(patcher.pieces) .. sub(dump, patcher.copied + 1))
    if not chunk then return nil, problem end
  end
  return setfenv(chunk, environment)
end
