"""Details of Lua scripts on which job queues and lock libraries depend."""

from hashlib import sha1

WRONG_TYPE = b"WRONGTYPE Operation against a key holding the wrong kind of value"


def test_a_missing_value_is_false(wire):
    assert wire("EVAL", "return type(redis.call('GET', 'nope'))", 0) == b"$7\r\nboolean\r\n"


def test_a_failed_call_ends_the_script_and_keeps_earlier_writes(wire):
    wire("HSET h f v")
    script = "redis.call('SET', 'before', 1) redis.call('INCR', 'h') redis.call('SET', 'after', 1)"
    sha = sha1(script.encode()).hexdigest().encode()
    assert wire("EVAL", script, 0) == b"-%b script: %b, on @user_script:1.\r\n" % (WRONG_TYPE, sha)
    assert wire("MGET before after") == b"*2\r\n$1\r\n1\r\n$-1\r\n"


def test_a_failed_protected_call_returns_a_table(redis_server):
    client = redis_server.client()
    client.hset("h", "f", "v")
    assert client.eval("return redis.pcall('INCR', 'h').err", 0) == WRONG_TYPE


def test_an_unknown_script_keeps_its_error_code(wire):
    assert wire("EVALSHA", "f" * 40, 0) == b"-NOSCRIPT No matching script. Please use EVAL.\r\n"
    assert wire("PING") == b"+PONG\r\n"


def test_scripts_run_in_transactions_and_on_undeclared_keys(wire):
    wire("MULTI")
    wire("EVAL", "return redis.call('INCR', ARGV[1])", 0, "k")
    assert wire("EXEC") == b"*1\r\n:1\r\n"
    assert wire("EVAL", "return redis.replicate_commands()", 0) == b":1\r\n"


def test_messagepack_round_trips(redis_server):
    client = redis_server.client()
    packed = client.eval("return cmsgpack.pack({1, 'a', {k = 1.5}})", 0)
    assert packed == bytes.fromhex("93 01 a1 61 81 a1 6b ca 3f c0 00 00")
    script = "local t = cmsgpack.unpack(ARGV[1]) return {t[1], type(t[2]), t[3]}"
    assert client.eval(script, 0, bytes.fromhex("93 01 c0 03")) == [1, b"nil", 3]


def test_a_number_is_formatted_by_where_it_goes(redis_server):
    script = """
        local n = 1700000000000 * 4096
        return {redis.call('ECHO', n), tostring(n), cjson.encode({n}), 3.9}
    """
    replies = [b"6963200000000000", b"6.9632e+15", b"[6.9632e+15]", 3]
    assert redis_server.client().eval(script, 0) == replies


def test_time_stands_still_in_a_script(redis_server):
    script = "local t = redis.call('TIME') for i = 1, 1e5 do end return {t, redis.call('TIME')}"
    first, second = redis_server.client().eval(script, 0)
    assert first == second
