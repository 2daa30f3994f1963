-- math.random as in Redis: POSIX's 48-bit generator, so that a seed gives the same numbers.

local host, modules = ...
local support = modules.support
local floor = math.floor

-- The state and the multiplier are in halves, whose products a double holds exactly.
local HALF, MULTIPLIER_HIGH, MULTIPLIER_LOW, INCREMENT = 2 ^ 24, 0x5DE, 0xECE66D, 0xB
local LARGEST = 2 ^ 31 - 1
local high, low

local function randomseed(seed)
  local state = support.check_integer(seed, 1, "randomseed") % 2 ^ 32 * 2 ^ 16 + 0x330E
  -- An infinite seed gives NaN, which would stay for the scripts of every client.
  if state ~= state then state = 0x330E end
  high, low = floor(state / HALF), state % HALF
end
randomseed(host.seed)

local function random(...)
  local product = low * MULTIPLIER_LOW + INCREMENT
  high = (high * MULTIPLIER_LOW + low * MULTIPLIER_HIGH + floor(product / HALF)) % HALF
  low = product % HALF
  local fraction = (high * 2 ^ 7 + floor(low / 2 ^ 17)) % LARGEST / LARGEST
  local count, first, second = select("#", ...), ...
  if count == 0 then return fraction end
  if count > 2 then support.fail("wrong number of arguments") end
  local from, to = 1, support.check_integer(first, 1, "random")
  if count == 2 then from, to = to, support.check_integer(second, 2, "random") end
  if from > to then support.bad_argument(count, "random", "interval is empty") end
  return floor(fraction * (to - from + 1)) + from
end

return { random = random, randomseed = randomseed }
