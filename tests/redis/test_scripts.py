"""Scripts and functions on a simulated node: the sandbox, limits, flags and replication."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.redis.harness import PORT

LIBRARY = """#!lua name=counters
redis.register_function('bump', function(keys, args)
  return redis.call('INCRBY', keys[1], args[1])
end)
"""
ON_ONE_NODE = settings(
    derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck)
)


def test_scripts_have_no_way_to_the_outside(r):
    for name in ["python", "io", "debug", "require", "dofile", "loadfile", "getfenv", "newproxy"]:
        assert f"nonexistent global variable '{name}'" in r.error("EVAL", f"return {name}", 0)
    assert r("EVAL", "local t = {} for k in pairs(os) do t[#t+1] = k end return t", 0) == [b"clock"]
    assert r("EVAL", "return loadstring(string.dump(function() end)) == nil", 0) == 1
    reader = "local code = string.dump(function() end) "
    reader += "return load(function() local piece = code code = nil return piece end) == nil"
    assert r("EVAL", reader, 0) == 1


def test_nothing_that_a_script_can_reach_is_a_python_object_or_can_be_changed(r):
    survey = """
        local seen, count = {[cjson.null] = true, [KEYS] = true, [ARGV] = true}, 0
        local function visit(value)
          if value == nil or seen[value] then return end
          seen[value] = true
          assert(type(value) ~= 'userdata')
          if type(value) ~= 'table' then return end
          count = count + 1
          assert(not pcall(function() value.x = 1 end))
          assert(not pcall(rawset, value, 'x', 1) and not pcall(table.insert, value, 1))
          assert(not pcall(setmetatable, value, {}))
          visit(getmetatable(value))
          for _, item in pairs(value) do visit(item) end
        end
        visit(_G) visit(getmetatable('')) visit(getmetatable(cjson.null))
        return count
    """
    assert r("EVAL", survey, 0) > 20


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("local function f() return 1 + f() end return f()", "stack overflow"),
        ("local function f() return ('x'):gsub('.', f) end return f()", "stack overflow"),
        ("return string.find(('a'):rep(1e6), ('a?'):rep(1e6))", "pattern too complex"),
        ("return unpack({}, -2^31, 2^31 - 1)", "too many results"),
        ("return cmsgpack.unpack(('\\145'):rep(1e5))", "stack overflow"),
        ("cjson.decode_max_depth(1e9) return cjson.decode(('['):rep(1e5))", "stack overflow"),
        ("return " + "(" * 1000 + "1" + ")" * 1000, "too many syntax levels"),
    ],
    ids=range(7),
)
def test_recursion_ends_the_script_and_not_the_node(r, script, reason):
    assert reason in r.error("EVAL", script, 0)
    assert r("EVAL", "return 1", 0) == 1


@pytest.mark.parametrize(
    "step",
    [
        "t[#t + 1] = ('x'):rep(1e5) .. #t",
        "t[#t + 1] = redis.call('GET', 'big') .. #t",
        "t[#t + 1] = redis.call('MGET', 'big', 'a', 'b') t[#t + 1] = ('y'):rep(1e4) .. #t",
        "local function grow() t[#t + 1] = ('x'):rep(1e5) .. #t end "
        "if not pcall(grow) then redis.call('GET', 'big') end",
    ],
    ids=range(4),
)
def test_filling_memory_ends_the_script_and_not_the_node(r, machine, step):
    machine.node.scripting.for_scripts.memory_limit = 32 << 20
    r("SET", "big", "x" * 100_000)
    assert "not enough memory" in r.error("EVAL", f"local t = {{}} while true do {step} end", 0)
    assert r("EVAL", "return #redis.call('GET', 'big')", 0) == 100_000


def test_a_library_that_hoards_all_memory_can_still_be_dropped(r, machine):
    machine.node.scripting.for_functions.memory_limit = 8 << 20
    hoarder = """#!lua name=hoarder
        local hoard
        local function grow() while true do hoard = {hoard} end end
        redis.register_function('fill', function() pcall(grow) end)
    """
    r("FUNCTION", "LOAD", hoarder)
    r.raw("FCALL fill 0")
    assert r.error("FCALL fill 0") == "ERR not enough memory"
    assert r("FUNCTION DELETE hoarder") == b"OK"
    assert r("FUNCTION", "LOAD", LIBRARY) == b"counters"


def test_a_variadic_function_may_be_given_fewer_arguments_than_it_names(r):
    names = ", ".join(f"p{n}" for n in range(100))
    script = f"local function f({names}, ...) return 7 end "
    script += "return coroutine.wrap(function() return (f()) end)()"
    assert r("EVAL", script, 0) == 7


def test_tail_recursion_is_still_unbounded(r):
    script = "local function f(n) if n == 0 then return 'end' end return f(n - 1) end return f(1e5)"
    assert r("EVAL", script, 0) == b"end"


def test_effects_reach_replicas_and_the_append_only_file(sim):
    master = sim.node(appendonly="yes")
    replica = sim.node(replicaof=f"{master.ip} {PORT}")
    r = sim.client(master)
    r("FUNCTION", "LOAD", LIBRARY)
    r("WAIT 1 0")
    script = """
        redis.call('SET', 'random', math.random(1e9))
        redis.set_repl(redis.REPL_AOF) redis.call('SET', 'local', 1) redis.set_repl(redis.REPL_ALL)
        redis.call('SELECT', 2) redis.call('SET', 'elsewhere', 1)
        error('late')
    """
    assert "late" in r.error("EVAL", script, 0)
    assert r("FCALL bump 1 counter 5") == 5
    assert r("WAIT 1 0") == 1
    random = r("GET random")

    copy = sim.client(replica)
    assert copy("MGET random local counter") == [random, None, b"5"]
    assert copy.error("FCALL bump 1 counter 1").startswith("READONLY")
    assert copy.error("EVAL", "return redis.call('DEL', 'a')", 0).startswith("READONLY")
    master.kill()
    r = sim.client(master.boot())
    assert r("MGET random local elsewhere") == [random, b"1", None]
    assert r("FCALL bump 1 counter 1") == 6


def test_only_scripts_that_nobody_asked_to_keep_are_evicted(r):
    kept = r("SCRIPT", "LOAD", "return 'kept'")
    for number in range(502):
        r.send("EVAL", f"return {number}", 0)
    assert [r.read() for _ in range(502)] == list(range(502))
    assert r("EVALSHA", kept, 0) == b"kept"
    info = r.info()
    assert (info["number_of_cached_scripts"], info["evicted_scripts"]) == ("501", "2")


TEXTS = st.text('a "\\/\0\n\x7fé€\U0001f600', max_size=40)
SCALARS = st.booleans() | st.integers(-(10**14) + 1, 10**14 - 1) | TEXTS
DOCUMENTS = st.recursive(
    SCALARS | st.sampled_from([0.5, -1.25e-7, 3.14]),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
    max_leaves=20,
)


@ON_ONE_NODE
@given(document=DOCUMENTS, ascii_only=st.booleans(), indent=st.sampled_from([None, 1]))
def test_a_document_survives_cjson_and_cmsgpack(r, document, ascii_only, indent):
    script = "return cjson.encode(cmsgpack.unpack(cmsgpack.pack(cjson.decode(ARGV[1]))))"
    text = json.dumps(document, ensure_ascii=ascii_only, indent=indent)
    assert json.loads(r("EVAL", script, 0, text.encode())) == document


@ON_ONE_NODE
@given(first=st.integers(-(2**40), 2**40), second=st.integers(-(2**40), 2**40))
def test_bit_and_struct_agree_with_twos_complement(r, first, second):
    script = """
        local a, b = tonumber(ARGV[1]), tonumber(ARGV[2])
        return struct.pack('>i4i4i4<i8', bit.bxor(a, b), bit.lshift(a, b), bit.rshift(a, b), a)
    """
    words = [first ^ second, first << second % 32, first % 2**32 >> second % 32]
    expected = b"".join((word % 2**32).to_bytes(4, "big") for word in words)
    assert r("EVAL", script, 0, first, second) == expected + first.to_bytes(
        8, "little", signed=True
    )


@pytest.mark.parametrize(("protocol", "kind"), [(2, b"number"), (3, b"boolean")])
def test_a_boolean_reply_stays_one_in_resp3(r, protocol, kind):
    r("DEBUG SET-DISABLE-DENY-SCRIPTS 1")
    script = f"redis.setresp({protocol}) return type(redis.call('DEBUG', 'PROTOCOL', 'true'))"
    assert r("EVAL", script, 0) == kind


@pytest.mark.parametrize("position", ["-2e9", "'-2e9'", "0/0", "2^31"])
def test_an_insertion_cannot_spin_in_c(r, position):
    assert "position out of bounds" in r.error("EVAL", f"table.insert({{}}, {position}, 1)", 0)


def test_the_guarded_table_functions_still_work(r):
    script = """
        local items = {}
        for n = 1, 30000 do table.insert(items, -n) end
        table.sort(items)
        table.insert(items, 1, 'front')
        return {table.remove(items, 1), table.remove(items), items[1], #items}
    """
    assert r("EVAL", script, 0) == [b"front", -1, -30000, 29999]


@pytest.mark.parametrize("seed", ["1/0", "-1/0", "0/0"])
def test_a_seed_that_is_no_number_counts_as_zero(r, seed):
    draws = []
    for text in ("0", seed):
        r("EVAL", f"math.randomseed({text})", 0)
        draws.append(r("EVAL", "return math.random(1000000)", 0))
    assert draws == [170_829, 170_829]
