"""The matcher that can be interrupted gives what Lua's own gives."""

import pkgutil
from random import Random

import pytest
from lupa import lua51

from tests.fuzzing import FUZZ_CASES, cases

PIECES = [*"aab.1 ()^$*+-?[]%\0", "%d", "%A", "%b()", "%baa", "%f[a]", "%f[%z]", "%1", "%2"]
PIECES += ["[^a]", "[a-c]", "[]]", "[%]a]", "()", "(a*)", "(.-)", ".*", "%s+", "%."]
COMPARE = b"""
local ours = ...
local function outcome(library, name, text, pattern, ...)
  local results = { pcall(function(...)
    if name ~= "gmatch" then return library[name](text, pattern, ...) end
    local all = {}
    for a, b in library.gmatch(text, pattern) do all[#all + 1] = a .. "|" .. tostring(b) end
    return unpack(all)
  end, ...) }
  for at, value in ipairs(results) do results[at] = tostring(value):gsub('^.-"%]:%d+: ', "") end
  return table.concat(results, ",")
end
local replacements = { "<%0%1%%>", "%2", "%", { a = 1, b = false, [1] = {} }, string.upper }
return function(name, text, pattern, number)
  local third, fourth = number, nil
  if name == "gsub" then
    third, fourth = replacements[number % 5 + 1], number > 0 and number or nil
  end
  return outcome(ours, name, text, pattern, third, fourth),
    outcome(string, name, text, pattern, third, fourth)
end
"""


@pytest.fixture(scope="module")
def compare():
    lua = lua51.LuaRuntime(encoding=None)
    modules = lua.eval("{watchdog = {look = function() end}}")
    for name in ("support", "matcher", "patterns"):
        source = pkgutil.get_data("cluster_redis.scripting", f"lua/{name}.lua")
        source = source.replace(b"= 1e8,", b"= 0,")  # No text is then short enough for C.
        modules[name.encode()] = lua.compile(source, name="=library")(None, modules)
    return lua.execute(COMPARE, modules[b"patterns"])


@pytest.mark.fuzz
def test_both_matchers_agree(compare):
    rng = Random(1)
    for _ in cases(max(FUZZ_CASES, 5000)):
        name = rng.choice([b"find", b"match", b"gmatch", b"gsub"])
        text = "".join(rng.choices("aaab1 ()]^\0", k=rng.randrange(9))).encode()
        pattern = "".join(rng.choices(PIECES, k=rng.randrange(6))).encode()
        number = rng.randint(-10, 10)
        ours, theirs = compare(name, text, pattern, number)
        assert ours == theirs, (name, text, pattern, number)


def test_long_texts_and_needles(r):
    script = """
        local text = ('a'):rep(1e5) .. ' key = value '
        local needle = ('a'):rep(70) .. ' k'
        return {select(2, text:match('^(%a+)%s*(.-)%s*=')), text:find(needle, 99000, true)}
    """
    assert r("EVAL", script, 0) == [b"key", 99_931, 100_002]
