"""Streams and arrays, as clients see them."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from servers import wait_until


@pytest.fixture
def r(redis_server):
    return redis_server.client(protocol=2)


@pytest.mark.parametrize(
    ("command", "wire"),
    [
        ("XPENDING s g - + 10 c", b"*0\r\n"),
        ("XPENDING s g", b"*4\r\n:0\r\n$-1\r\n$-1\r\n*-1\r\n"),
        ("XREAD STREAMS nope 0", b"*-1\r\n"),
        ("XREADGROUP GROUP g c STREAMS s >", b"*-1\r\n"),
        ("XREADGROUP GROUP g c STREAMS s 0", b"*1\r\n*2\r\n$1\r\ns\r\n*0\r\n"),
        ("XRANGE nope - +", b"*0\r\n"),
        ("XRANGE s - + COUNT 0", b"*-1\r\n"),
        ("XADD nope NOMKSTREAM * a b", b"$-1\r\n"),
        ("XPENDING s nope", b"-NOGROUP No such key 's' or consumer group 'nope'\r\n"),
    ],
)
def test_empty_null_and_error_replies_are_kept_apart(redis_server, r, command, wire):
    r.xgroup_create("s", "g", mkstream=True)
    node = redis_server.nodes[0]
    with socket.create_connection((node.host, node.port)) as connection:
        connection.sendall(command.encode() + b"\r\nQUIT\r\n")
        assert connection.makefile("rb").read() == wire + b"+OK\r\n"


def test_approximate_trimming_removes_whole_nodes(r):
    for key, value in [("small", "v"), ("large", "v" * 1000)]:
        pipeline = r.pipeline()
        for number in range(1, 251):
            pipeline.xadd(key, {"f": value}, id=f"{number}-0")
        pipeline.execute()
    assert r.xtrim("small", maxlen=60) == 100
    assert r.xtrim("small", minid=249) == 100
    assert r.xtrim("large", maxlen=240) == 8
    assert r.xtrim("large", maxlen=0, limit=10) == 8


def test_a_group_hands_out_tracks_and_reassigns_entries(redis_server, r):
    r.xgroup_create("jobs", "g", mkstream=True)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(
            redis_server.client(protocol=2).xreadgroup, "g", "a", {"jobs": ">"}, block=0
        )
        wait_until(lambda: r.info("clients")["blocked_clients"] == 1)
        first = r.xadd("jobs", {"n": 1})
        assert waiting.result() == [[b"jobs", [(first, {b"n": b"1"})]]]
    r.xadd("jobs", {"n": 2})

    assert r.xinfo_groups("jobs")[0]["lag"] == 1
    assert r.xautoclaim("jobs", "g", "b", 0)[1] == [(first, {b"n": b"1"})]
    (pending,) = r.xpending_range("jobs", "g", "-", "+", 10)
    assert (pending["consumer"], pending["times_delivered"]) == (b"b", 2)
    assert r.xdelex("jobs", first, ref_policy="ACKED") == [2]
    assert r.xackdel("jobs", "g", first, ref_policy="ACKED") == [1]
    assert r.xlen("jobs") == 1


@pytest.mark.parametrize(
    ("items", "operation", "result"),
    [
        ("1 -7 text 3", "SUM", b"-3"),
        ("9999999999999999 9999999999999999 0.5 2", "SUM", b"20000000000000000"),
        ("9223372036854775807 9223372036854775807", "SUM", b"1.8446744073709552e+19"),
        ("3 -2.5 -2 10", "MIN", b"-2.5"),
        ("3 10.5 10 -20", "MAX", b"10.5"),
        ("7.9 -2.9", "AND", 6),
        ("text", "MAX", None),
    ],
)
def test_the_numbers_of_an_array_are_aggregated(r, items, operation, result):
    r.execute_command(f"ARSET a 0 {items}")
    assert r.execute_command(f"AROP a 0 9 {operation}") == result


def test_an_array_is_sparse_searchable_and_can_be_a_ring(r):
    run = r.execute_command
    assert run("ARMSET a 3 Apple 1000000000000 banana 5 2.5") == 3
    assert run("ARLEN a") == 1000000000001
    assert run("ARGETRANGE a 5 3") == [b"2.5", None, b"Apple"]
    assert run("ARGREP a - + RE ^[ab] NOCASE") == [3, 1000000000000]
    assert run("AROP a 0 9 SUM") == b"2.5"
    assert run("ARRING log 3 a b c d") == 0
    assert run("ARRING log 5 e") == 3
    assert run("ARLASTITEMS log 9") == [b"b", b"c", b"d", b"e"]
