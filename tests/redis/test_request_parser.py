"""The request parser gives the same requests and errors however its input is cut."""

import random

import pytest

from cluster_redis.resp.encode import encode_command
from cluster_redis.resp.parser import MAX_LINE, ProtocolError, RequestParser
from tests.fuzzing import cases, mangle


def cut(rng, data):
    while data:
        size = rng.choice([1, 2, 3, 7, 50, 5000])
        yield data[:size]
        data = data[size:]


def parse(pieces, parser=None):
    parser = parser or RequestParser(max_bulk=1 << 20)
    found = []
    try:
        for piece in pieces:
            parser.feed(piece)
            while batch := parser.batch(3):
                found += batch
    except ProtocolError as error:
        found.append(str(error))
    return found


def random_request(rng):
    sizes = rng.choices([0, 1, 3, 9, 10, 11, 100, 1500], k=rng.randint(1, 12))
    return [bytes(rng.choices(b"\r\n$*0a\xff", k=size)) for size in sizes]


@pytest.mark.parametrize("seed", range(30))
def test_requests_survive_any_cutting(seed):
    rng = random.Random(seed)
    requests = [random_request(rng) for _ in range(10)]
    wire = b"".join(map(encode_command, requests))
    parser = RequestParser()
    assert parse(cut(rng, wire), parser) == requests
    assert (parser.consumed, parser.unparsed()) == (len(wire), 0)


@pytest.mark.fuzz
def test_damaged_input_reads_the_same_however_it_is_cut():
    rng = random.Random(1)
    for _ in cases():
        wire = bytearray(b"*2\r\n$4\r\nECHO\r\n$10\r\n0123456789\r\nPING 'a b'\r\n*1\r\n$0\r\n\r\n")
        for _ in range(rng.randint(1, 3)):
            wire[rng.randrange(len(wire))] = rng.choice(b"\r\n$*-019 \"'x")
        damaged = mangle(rng, wire) if rng.random() < 0.5 else bytes(wire)
        assert parse(cut(rng, damaged)) == parse([damaged])


def test_consumed_counts_whole_requests_only():
    parser = RequestParser()
    whole = encode_command([b"SET", b"k", b"v"])
    parser.feed(whole + whole[:-3])
    assert parser.batch(5) == [[b"SET", b"k", b"v"]]
    assert (parser.consumed, parser.unparsed()) == (len(whole), len(whole) - 3)


def test_inline_requests_and_empty_ones():
    wire = b'\r\n*0\r\n*-1\r\nSET  k "a\\x41\\n b"\nPING\r\n'
    assert parse([wire]) == [[b"SET", b"k", b"aA\n b"], [b"PING"]]


@pytest.mark.parametrize(
    ("wire", "reason"),
    [
        (b"*x\r\n", "invalid multibulk length"),
        (b"*01\r\n", "invalid multibulk length"),
        (b"*3000000000\r\n", "invalid multibulk length"),
        (b"*1\r\n:1\r\n", "expected '$', got ':'"),
        (b"*1\r\n$-1\r\n", "invalid bulk length"),
        (b"*1\r\n$\r\n", "invalid bulk length"),
        (b"*1\r\n$2000000\r\n", "invalid bulk length"),
        (b"*1\r\n$9223372036854775807\r\n", "invalid bulk length"),
        (b'GET "a\r\n', "unbalanced quotes in request"),
        (b"a" * (MAX_LINE + 1), "too big inline request"),
        (b"*" + b"1" * MAX_LINE, "too big mbulk count string"),
        (b"*1\r\n$" + b"1" * MAX_LINE, "too big bulk count string"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_an_error_follows_the_requests_before_it(wire, reason):
    assert parse([b"PING\r\n" + wire]) == [[b"PING"], reason]


def test_a_request_behind_a_login_is_read_with_the_wider_limits():
    parser = RequestParser()
    parser.unauthenticated = True
    large = [b"SET", b"k", bytes(20_000)]
    parser.feed(b"AUTH secret\r\n" + encode_command(large))
    assert parser.batch(5) == [[b"AUTH", b"secret"]]
    with pytest.raises(ProtocolError, match="unauthenticated bulk length"):
        parser.batch(5)
    parser.unauthenticated = False
    assert parser.batch(5) == [large]


def test_a_batch_says_where_each_request_ends():
    parser, ends = RequestParser(), []
    parser.feed(b"\nPING\r\n\n*1\r\n$4\r\nEXEC\r\n\n*1\r\n$4")
    assert parser.batch(5, ends) == [[b"PING"], [b"EXEC"]]
    assert ends == [7, 22]
