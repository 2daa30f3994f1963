"""Fields whose deadline has passed but that nothing has reclaimed yet."""

import pytest

from tests.redis.harness import RedisSim


@pytest.fixture
def stale():
    """A client, and a hash whose field `old` has expired."""
    sim = RedisSim()
    client = sim.client(sim.node(enable_debug_command="yes"))
    client("DEBUG SET-ACTIVE-EXPIRE 0")
    client("HSET h kept 1")
    client("HSETEX h PX 50 FIELDS 1 old 7")
    sim.run_for(100)
    return client


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("HGET h old", None),
        ("HMGET h old kept old", [None, b"1", None]),
        ("HEXISTS h old", 0),
        ("HSTRLEN h old", 0),
        ("HGETALL h", [b"kept", b"1"]),
        ("HKEYS h", [b"kept"]),
        ("HVALS h", [b"1"]),
        ("HSCAN h 0", [b"0", [b"kept", b"1"]]),
        ("HRANDFIELD h 5", [b"kept"]),
        ("HTTL h FIELDS 1 old", [-2]),
        ("HPERSIST h FIELDS 1 old", [-2]),
        ("HEXPIRE h 100 FIELDS 1 old", [-2]),
        ("HGETEX h PERSIST FIELDS 1 old", [None]),
        ("HGETDEL h FIELDS 1 old", [None]),
        ("HSETEX h FXX FIELDS 1 old 1", 0),
    ],
)
def test_no_command_sees_or_revives_an_expired_field(stale, command, reply):
    assert stale(command) == reply
    assert stale("HGETALL h") == [b"kept", b"1"]


@pytest.mark.parametrize(
    "command",
    [
        "HSET h old 1",
        "HSETNX h old 1",
        "HINCRBY h old 1",
        "HINCRBYFLOAT h old 1",
        "HSETEX h KEEPTTL FIELDS 1 old 1",
    ],
)
@pytest.mark.parametrize("alone", [False, True])
def test_a_write_starts_an_expired_field_afresh(stale, command, alone):
    if alone:
        stale("HDEL h kept")
    stale(command)
    assert stale("HGET h old") == b"1"
    assert stale("HTTL h FIELDS 1 old") == [-1]


def test_reading_the_last_field_too_late_deletes_the_key(stale):
    stale("HDEL h kept")
    assert stale("HGET h old") is None
    assert stale("DBSIZE") == 0


def test_a_replica_hides_an_expired_field_until_its_master_deletes_it():
    sim = RedisSim()
    master = sim.node()
    writer = sim.client(master)
    reader = sim.client(sim.node(replicaof=f"{master.ip} 6379"))
    writer("HSET h kept 1")
    writer("HSETEX h PX 20000 FIELDS 1 old 7")
    assert writer("WAIT 1 0") == 1
    master.pause()
    sim.run_for(21_000)
    assert reader("HMGET h old kept") == [None, b"1"]
    assert reader("HLEN h") == 2
    master.resume()
    sim.run_for(1000)
    assert reader("HLEN h") == 1
