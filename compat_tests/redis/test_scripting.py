"""Lua scripts and functions, as clients see them."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from servers import wait_until

LIBRARY = """#!lua name=shop
local function take(keys, args)
  return redis.call('DECRBY', keys[1], args[1])
end
redis.register_function('take', take)
redis.register_function{function_name = 'peek', flags = {'no-writes'},
                        callback = function(keys) return redis.call('GET', keys[1]) end}
"""


@pytest.fixture
def r(redis_server):
    return redis_server.client(protocol=2)


def error_of(call, *arguments):
    with pytest.raises(redis.RedisError) as caught:
        call(*arguments)
    return str(caught.value)


def test_a_missing_value_is_false_and_not_nil(r):
    assert r.eval("return tostring(redis.call('GET', 'nope'))", 0) == b"false"
    assert r.eval("return #redis.call('MGET', 'a', 'b')", 0) == 2
    assert r.eval("redis.setresp(3) return tostring(redis.call('GET', 'nope'))", 0) == b"nil"


def test_call_ends_the_script_at_its_line_and_earlier_writes_stay(r):
    r.hset("h", "f", "v")
    script = "redis.call('SET', 'before', 1)\nreturn redis.call('INCR', 'h')"
    digest = hashlib.sha1(script.encode()).hexdigest()
    message = error_of(r.eval, script, 0)
    assert message.startswith("WRONGTYPE")
    assert message.endswith(f" script: {digest}, on @user_script:2.")
    assert r.get("before") == b"1"
    assert r.eval("return redis.pcall('INCR', 'h').err", 0).startswith(b"WRONGTYPE")


def test_an_unknown_digest_keeps_its_code_so_that_clients_reload(r):
    with pytest.raises(redis.exceptions.NoScriptError, match=r"^No matching script\. Please use"):
        r.evalsha("0" * 40, 0)
    assert r.ping()
    script = r.register_script("return ARGV[1]")
    r.script_flush()
    assert script(args=["again"]) == b"again"


def test_undeclared_keys_transactions_and_old_calls_are_allowed(r):
    assert r.pipeline().eval("return redis.call('INCR', ARGV[1])", 0, "k").execute() == [1]
    assert r.eval("return redis.replicate_commands()", 0) == 1


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("cmsgpack.pack({1, 'a', {k = 1.5}})", bytes.fromhex("9301a16181a16bca3fc00000")),
        ("tostring(cmsgpack.unpack('\\147\\1\\192\\3')[2])", b"nil"),
        ("cmsgpack.unpack('\\147\\1\\192\\3')[3]", 3),
        ("{cmsgpack.unpack_one('\\1\\2')}", [1, 1]),
        ("redis.call('ECHO', 1700000000000 * 4096)", b"6963200000000000"),
        ("redis.call('ECHO', 0.1)", b"0.1"),
        ("tostring(1700000000000 * 4096)", b"6.9632e+15"),
        ("cjson.encode({1700000000000 * 4096})", b"[6.9632e+15]"),
        ("{3.9, -3.9, true, false, 'after'}", [3, -3, 1, None, b"after"]),
        ("{1, nil, 3}", [1]),
        ("cjson.encode({a = {}})", b'{"a":{}}'),
        ("cjson.encode({[1] = '/', [3] = cjson.null})", b'["\\/",null,null]'),
        ("cjson.decode('\"\\\\ud83d\\\\ude00\"')", "\U0001f600".encode()),
        (
            "select(2, pcall(cjson.decode, '[1,]'))",
            b"Expected value but found T_ARR_END at character 4",
        ),
        ("{bit.tohex(-1, -4), bit.rol(1, 33), bit.arshift(-256, 4)}", [b"FFFF", 2, -16]),
        ("{struct.unpack('>I2Bc0s', '\\0\\1\\2abxy\\0')}", [1, b"ab", b"xy", 9]),
        ("math.randomseed(1) or {math.random(100), math.random(5, 1000)}", [5, 457]),
        ("redis.sha1hex('')", hashlib.sha1().hexdigest().encode()),
    ],
)
def test_libraries_and_number_formats(r, expression, expected):
    assert r.eval(f"return {expression}", 0) == expected


@pytest.mark.parametrize("count", [0, 3, 100, 101, 7000])
def test_any_number_of_arguments_goes_into_a_script_and_on_to_a_command(r, count):
    words = [b"%d" % number for number in range(count)]
    script = "redis.call('RPUSH', 'l', 'first', unpack(ARGV)) return {KEYS, ARGV}"
    assert r.eval(script, count // 3, *words) == [words[: count // 3], words[count // 3 :]]
    assert r.lrange("l", 1, -1) == words[count // 3 :]


def test_resp3_shapes_pass_through_a_script(redis_server):
    r = redis_server.client(protocol=3)
    r.hset("h", "f", "v")
    r.zadd("z", {"m": 1.5})
    script = "redis.setresp(3) return {redis.call('HGETALL', 'h'), redis.call('ZSCORE', 'z', 'm')}"
    assert r.eval(script, 0) == [{b"f": b"v"}, 1.5]


def test_a_script_has_the_rights_of_its_caller(redis_server, r):
    r.execute_command("ACL SETUSER reader on nopass +@scripting +get ~public:*")
    reader = redis_server.client(username="reader", password="any")
    script = "return redis.call(ARGV[1], ARGV[2])"
    assert reader.eval(script, 0, "GET", "public:a") is None
    assert "ACL failure in script" in error_of(reader.eval, script, 0, "GET", "secret")
    assert "ACL failure in script" in error_of(reader.eval, script, 0, "DEL", "public:a")
    check = "return {redis.acl_check_cmd('GET', 'public:a'), redis.acl_check_cmd('GET', 'x')}"
    assert reader.eval(check, 0) == [1, None]
    r.acl_deluser("reader")


def test_a_script_stays_within_its_node_and_slot(redis_cluster):
    owner = redis_cluster.master_of("{a}")
    elsewhere = next(key for key in "bcdefg" if redis_cluster.master_of(key) is not owner)
    nearby = next(key for key in "bcdefghijklm" if redis_cluster.master_of(key) is owner)
    r = owner.client()
    script = "return redis.call('EXISTS', ARGV[1])"
    assert r.eval(script, 1, "{a}", nearby) == 0
    assert "non local key" in error_of(r.eval, script, 1, "{a}", elsewhere)
    assert "same slot" in error_of(r.eval, f"#!lua\n{script}", 1, "{a}", nearby)
    assert "'no-cluster'" in error_of(r.eval, "#!lua flags=no-cluster\nreturn 1", 0)


@pytest.mark.parametrize(
    "endless",
    [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() while true do end end)()",
        pytest.param(
            "return ('a'):rep(10000):find(('.-'):rep(9) .. 'b')",
            marks=pytest.mark.ours_only("Redis cannot interrupt a search"),
        ),
    ],
)
def test_an_endless_script_makes_others_busy_until_it_is_killed(redis_server, r, endless):
    r.config_set("busy-reply-threshold", 10)

    def is_busy():
        try:
            return not r.ping()
        except redis.ResponseError as error:
            return str(error).startswith("BUSY")

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(error_of, redis_server.client().eval, endless, 0)
        wait_until(is_busy)
        assert r.script_kill()
        assert "killed by user" in outcome.result()
    assert r.ping()


def test_functions_load_run_and_move_by_dump(r):
    assert r.function_load(LIBRARY) == b"shop"
    assert r.fcall("take", 1, "stock", 2) == -2
    assert "write flag" in error_of(r.fcall_ro, "take", 1, "stock", 2)
    assert error_of(r.fcall, "take", 1, "stock", "x").endswith("script: take, on @user_function:3.")
    dump = r.function_dump()
    r.function_flush()
    assert error_of(r.fcall, "peek", 0) == "Function not found"
    r.function_restore(dump)
    assert r.fcall_ro("PEEK", 1, "stock") == b"-2"


def test_a_library_that_fails_to_load_leaves_the_old_one(r):
    r.function_load(LIBRARY)
    assert "registering functions" in error_of(r.function_load, LIBRARY + "boom()", True)
    assert "Function take already exists" in error_of(
        r.function_load, "#!lua name=other\nredis.register_function('take', function() end)"
    )
    assert r.fcall("take", 1, "stock", 1) == -1
