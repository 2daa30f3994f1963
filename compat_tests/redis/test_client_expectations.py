"""Details of replies and connections on which client libraries depend."""

import re
import socket
import time

import pytest
from redis.cache import CacheConfig

from servers import wait_until


@pytest.mark.parametrize("count", [1, 5, 30])
def test_scan_sees_every_key_while_each_page_is_deleted(redis_server, count):
    client = redis_server.client()
    keys = {b"key:%d" % number for number in range(100)}
    client.mset(dict.fromkeys(keys, 1))
    seen, cursor = set(), None
    while cursor != 0:
        cursor, page = client.scan(cursor or 0, count=count)
        seen.update(page)
        if page:
            client.delete(*page)
    assert seen == keys
    assert client.dbsize() == 0


def test_an_expiry_is_announced_though_nobody_reads_the_key(redis_server, wire):
    client = redis_server.client(decode_responses=True)
    client.config_set("notify-keyspace-events", "Egx")
    assert client.config_get("notify-keyspace-events") == {"notify-keyspace-events": "gxE"}
    wire("SUBSCRIBE __keyevent@0__:expired")
    client.set("t", 1, px=50)
    assert wire.read() == b"*3\r\n$7\r\nmessage\r\n$22\r\n__keyevent@0__:expired\r\n$1\r\nt\r\n"


@pytest.mark.parametrize(
    ("command", "resp2", "resp3"),
    [
        ("GET nope", "$-1", "_"),
        ("HGETALL h", "*2 $1 f $1 v", "%1 $1 f $1 v"),
        ("SMEMBERS s", "*1 $1 m", "~1 $1 m"),
        ("ZSCORE z m", "$3 1.5", ",1.5"),
        ("ZRANGE z 0 -1 WITHSCORES", "*2 $1 m $3 1.5", "*1 *2 $1 m ,1.5"),
        ("INCRBYFLOAT n 0", "$3 2.5", "$3 2.5"),
        ("CONFIG GET databases", "*2 $9 databases $2 16", "%1 $9 databases $2 16"),
    ],
)
def test_a_reply_takes_the_shape_of_its_connections_protocol(wire, command, resp2, resp3):
    for write in ("HSET h f v", "SADD s m", "ZADD z 1.5 m", "SET n 2.5"):
        wire(write)
    assert wire(command).decode().split() == resp2.split()
    wire("HELLO 3")
    assert wire(command).decode().split() == resp3.split()


def test_the_handshake_is_complete_and_probes_do_no_harm(wire):
    greeting = wire("HELLO 3")
    fields = rb"server.*version.*proto\r\n:3.*id.*mode.*standalone.*role.*master.*modules"
    assert re.match(rb"%7\r\n.*" + fields, greeting, re.DOTALL)
    assert wire("HELLO 4").startswith(b"-NOPROTO ")
    assert wire("CLIENT MAINT_NOTIFICATIONS ON").startswith(b"-ERR unknown subcommand ")
    assert wire("GET nope") == b"_\r\n"


def test_blocking_timeouts_may_be_fractions(wire):
    started = time.monotonic()
    assert wire("BLPOP nope 0.2") == b"*-1\r\n"
    assert time.monotonic() - started >= 0.19
    assert wire("BZPOPMIN nope 0.001") == b"*-1\r\n"
    assert wire("BLPOP nope -1") == b"-ERR timeout is negative\r\n"


def test_clients_are_listed_one_a_line(redis_server, dial, wire):
    dial(redis_server)("PING")
    assert wire("CLIENT SETNAME w1") == b"+OK\r\n"
    host, port = wire.socket.getsockname()
    start = f"addr={host}:{port} laddr={host}:{redis_server.port} "
    own = wire("CLIENT INFO").decode().split("\r\n")[1]
    assert re.fullmatch(rf"id=\d+ {start}fd=\d+ name=w1 age=.*\n", own)
    lines = wire("CLIENT LIST").decode().split("\r\n")[1].splitlines(keepends=True)
    assert all(re.fullmatch(r"id=\d+( [a-z-]+=\S*)+\n", line) for line in lines)
    assert sum(" name=w1 " in line for line in lines) == 1
    assert any(" name= " in line and " cmd=ping " in line for line in lines)


def test_a_blocked_client_that_hangs_up_takes_nothing(redis_server, wire):
    client = redis_server.client()
    wire.send("BLPOP q 0")
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1)
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.read() == b""
    client.rpush("q", "x")
    assert client.llen("q") == 1


def test_subscriber_mode_limits_resp2_alone(redis_server, dial, wire):
    wire("SUBSCRIBE c")
    assert wire("PING") == b"*2\r\n$4\r\npong\r\n$0\r\n\r\n"
    assert wire("PING x") == b"*2\r\n$4\r\npong\r\n$1\r\nx\r\n"
    assert wire("GET a").startswith(b"-ERR Can't execute 'get': ")

    modern = dial(redis_server)
    modern("HELLO 3")
    modern("SUBSCRIBE c")
    assert modern("PING") == b"+PONG\r\n"
    assert modern("GET a") == b"_\r\n"


def test_a_client_side_cache_drops_what_another_client_changes(redis_server):
    writer = redis_server.client()
    reader = redis_server.client(protocol=3, cache_config=CacheConfig())
    writer.set("k", "old")
    assert reader.get("k") == b"old"
    writer.set("k", "new")
    wait_until(lambda: reader.get("k") == b"new")


def test_time_stands_still_in_a_script(redis_server):
    script = "local t = redis.call('TIME') for i = 1, 1e5 do end return {t, redis.call('TIME')}"
    first, second = redis_server.client().eval(script, 0)
    assert first == second


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("SET nope v IFNE a XX", "$-1"),
        ("SET nope v IFNE a NX", "+OK"),
        ("SET nope v NX IFNE a", "-ERR syntax error"),
        ("INCREX n BYINT 2 EX 100", "*2 :2 :2"),
        ("HGETEX h EX 10 FIELDS", "-ERR wrong number of arguments for 'hgetex' command"),
        ("HGETEX h EX 10 FIELDS x", "-ERR invalid number of fields"),
        ("BITFIELD b OVERFLOW SAT SET i8 0 -9223372036854775807 GET i8 0", "*2 :0 :127"),
        ("COMMAND GETKEYS PFMERGE k", "*1 $1 k"),
        ("EVAL redis.call('ARSET','a',0,'-0')return(redis.call('AROP','a',0,0,'SUM')) 0", "$2 -0"),
    ],
)
def test_corner_cases(wire, command, reply):
    assert wire(command).decode().split() == reply.split()
