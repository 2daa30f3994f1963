"""String commands. The expected replies are those of Redis 8.8."""

import random

import pytest

from cluster_redis.commands.lcs import common_runs

INT64_MAX = 2**63 - 1


def test_set_conditions(r):
    assert r("SET k v XX") is None
    assert r("SET k v NX") == b"OK"
    assert r("SET k w NX GET") == b"v"
    assert r("SET k w IFEQ other") is None
    assert r("SET k w IFDEQ F7042BE43FB80714") == b"OK"
    assert r("SET k x IFNE w GET") == b"w"
    assert r("SET absent x IFNE w") == b"OK"
    assert r("MGET k absent nothing") == [b"w", b"x", None]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("SET k v NX XX", "ERR syntax error"),
        ("SET k v EX 1 PX 1", "ERR syntax error"),
        ("SET k v EX", "ERR syntax error"),
        ("SET k v EX 0", "ERR invalid expire time in 'set' command"),
        (f"SET k v PX {INT64_MAX}", "ERR invalid expire time in 'set' command"),
        ("SET k v IFDEQ 12", "ERR must be exactly 16 hexadecimal characters"),
        ("GETEX k NX", "ERR syntax error"),
        ("MSET a b c", "ERR wrong number of arguments for 'mset' command"),
        ("MSETEX 2 a b", "ERR wrong number of key-value pairs"),
        ("DELEX k IS v", "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"),
        ("SETRANGE k 536870912 a", "ERR string exceeds maximum allowed size (proto-max-bulk-len)"),
        ("INCR k", "ERR value is not an integer or out of range"),
        ("INCREX n ENX", "ERR ENX flag requires an expiration"),
        ("INCREX n LBOUND 2 UBOUND 1", "ERR LBOUND can't be greater than UBOUND"),
    ],
)
def test_a_refused_command_changes_nothing(r, command, message):
    r("SET k old")
    assert r.error(command) == message
    assert (r("KEYS *"), r("GET k"), r("TTL k")) == ([b"k"], b"old", -1)


def test_set_replaces_or_keeps_the_deadline(r):
    r("SET k v EX 100")
    r("SET k w KEEPTTL")
    r("APPEND k x")
    assert r("TTL k") == 100
    assert r("GETEX k PERSIST") == b"wx"
    assert r("MSETEX 2 k a j b EX 50") == 1
    assert (r("TTL k"), r("TTL j")) == (50, 50)
    r("SET k v")
    assert r("TTL k") == -1
    r("SET k v PXAT 1")
    assert r("EXISTS k") == 0


def test_parts_of_a_string(r):
    assert r("SETRANGE k 2 ab") == 4
    assert r("APPEND k cd") == 6
    assert r("GET k") == b"\0\0abcd"
    assert [r("GETRANGE", "k", *span) for span in [(-2, -1), (3, 99), (-1, -5), (4, 2)]] == [
        b"cd",
        b"bcd",
        b"",
        b"",
    ]


def test_counters(r):
    assert r(f"INCRBY n {INT64_MAX}") == INT64_MAX
    assert r.error("INCR n") == "ERR increment or decrement would overflow"
    r("SET f 0.1")
    assert r("INCRBYFLOAT f 0.2") == b"0.3"


def test_increx_keeps_within_its_bounds(r):
    assert r("INCREX n BYINT 5 UBOUND 3") == [0, 0]
    assert r("EXISTS n") == 0
    assert r("INCREX n BYINT 5 UBOUND 3 SATURATE EX 100") == [3, 3]
    assert r("INCREX n EX 900 ENX") == [4, 1]
    assert r("TTL n") == 100
    assert r("INCREX n BYFLOAT 0.5 UBOUND 4.25 SATURATE PERSIST") == [b"4.25", b"0.25"]
    assert r("TTL n") == -1


def test_lcs_reports_its_matches(r):
    r("MSET a ohmytext b mynewtext")
    assert r("LCS a b") == b"mytext"
    matches = [[[4, 7], [5, 8], 4], [[2, 3], [0, 1], 2]]
    assert r("LCS a b IDX WITHMATCHLEN") == [b"matches", matches, b"len", 6]


def pairs_by_table(first, second):
    table = [[0] * (len(second) + 1) for _ in range(len(first) + 1)]
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            table[i + 1][j + 1] = (
                table[i][j] + 1 if a == b else max(table[i][j + 1], table[i + 1][j])
            )
    pairs, i, j = set(), len(first), len(second)
    while i and j:
        if first[i - 1] == second[j - 1]:
            i, j = i - 1, j - 1
            pairs.add((i, j))
        elif table[i - 1][j] > table[i][j - 1]:
            i -= 1
        else:
            j -= 1
    return pairs


def test_lcs_picks_what_the_plain_table_picks():
    rng = random.Random(1)
    for _ in range(300):
        first, second = (bytes(rng.choices(b"abc\xff", k=rng.randrange(14))) for _ in range(2))
        runs = common_runs(first, second)
        pairs = {(i + step, j + step) for i, j, length in runs for step in range(length)}
        assert pairs == pairs_by_table(first, second)


def test_lcs_crosses_a_long_stretch_without_matches():
    gap = 4_000_000  # Column by column, this takes minutes.
    assert common_runs(b"abc", b"a" + b"x" * gap + b"cb") == [(2, gap + 1, 1), (0, 0, 1)]
