"""MULTI and WATCH."""

import pytest

from tests.redis.harness import ReplyError


def run(client, *commands):
    client("MULTI")
    assert [client(command) for command in commands] == [b"QUEUED"] * len(commands)
    return client("EXEC")


def test_an_error_while_running_does_not_stop_the_rest(r):
    not_an_integer = ReplyError("ERR value is not an integer or out of range")
    assert run(r, "SET k v", "INCR k", "GET k") == [b"OK", not_an_integer, b"v"]


def test_an_error_while_queueing_discards_everything(r):
    r("MULTI")
    r("SET k v")
    assert r.error("GET") == "ERR wrong number of arguments for 'get' command"
    assert r.error("EXEC") == "EXECABORT Transaction discarded because of previous errors."
    assert r("EXISTS k") == 0


def test_a_blocking_command_does_not_wait(r):
    assert run(r, "BLPOP q 0", "RPUSH q x") == [None, 1]


def test_waiters_see_only_the_end_of_a_transaction(sim, machine, r):
    waiter = sim.client(machine)
    waiter.send("BLPOP q 0")
    sim.run_until(lambda: machine.node.engine.blocking.waiters)
    run(r, "RPUSH q first", "DEL q", "RPUSH q second")
    assert waiter.read() == [b"q", b"second"]


@pytest.mark.parametrize(
    ("change", "aborts"),
    [
        ("SET k same", True),
        ("EXPIRE k 900", True),
        ("RENAME k j", True),
        ("FLUSHALL", True),
        ("SWAPDB 0 1", True),
        ("SETNX k other", False),
        ("SET j v", False),
        ("SWAPDB 1 2", False),
    ],
)
def test_watch(sim, machine, r, change, aborts):
    r("SET k same")
    r("WATCH k")
    sim.client(machine)(change)
    assert run(r, "INCR n") == (None if aborts else [1])


@pytest.mark.parametrize("expires_first", [True, False])
def test_expiry_breaks_a_watch_only_if_it_comes_later(sim, r, expires_first):
    r("DEBUG SET-ACTIVE-EXPIRE 0")
    r("SET k v PX 50")
    sim.run_for(100 if expires_first else 0)
    r("WATCH k")
    sim.run_for(100)
    assert run(r, "INCR n") == ([1] if expires_first else None)
