"""Clients that wait for a key."""

import pytest


@pytest.fixture
def blocked(sim, machine):
    def block(command):
        waiters = machine.node.engine.blocking.waiters
        before = len(waiters)
        client = sim.client(machine)
        client.send(command)
        sim.run_until(lambda: len(waiters) > before)
        return client

    return block


@pytest.mark.parametrize(("command", "wait_ms"), [("BLPOP q 0.2", 200), ("BZPOPMIN q 0.001", 1)])
def test_a_timeout_may_be_a_fraction_of_a_second(sim, r, command, wait_ms):
    started_ms = sim.now_ms
    assert r.raw(command) == b"*-1\r\n"
    assert wait_ms <= sim.now_ms - started_ms < wait_ms + 20


def test_a_negative_timeout_is_refused(r):
    assert r.error("BLPOP q -1") == "ERR timeout is negative"


def test_a_client_that_has_left_takes_nothing(sim, machine, r, blocked):
    blocked("BLPOP q 0").close()
    sim.run_until(lambda: not machine.node.engine.blocking.waiters)
    r("RPUSH q x")
    assert r("LLEN q") == 1


def test_waiters_are_served_in_arrival_order(r, blocked):
    clients = [blocked("BLPOP q 0") for _ in range(3)]
    r("RPUSH q a b")
    r("RPUSH q c")
    assert [client.read()[1] for client in clients] == [b"a", b"b", b"c"]


def test_a_served_waiter_can_serve_the_next(r, blocked):
    last, _ = blocked("BLPOP second 0"), blocked("BLMOVE first second LEFT LEFT 0")
    r("RPUSH first x")
    assert last.read() == [b"second", b"x"]


def test_a_value_of_another_type_wakes_nobody(r, blocked):
    client = blocked("BLPOP q 0")
    r("SET q text")
    r("RPUSH other x")
    r("RENAME other q")
    assert client.read() == [b"q", b"x"]


def test_requests_behind_a_blocked_one_wait_their_turn(sim, r, blocked):
    client = blocked("BLPOP q 0")
    client.send("INCR n")
    sim.run_for(50)
    assert r("EXISTS n") == 0
    r("RPUSH q x")
    assert [client.read(), client.read()] == [[b"q", b"x"], 1]
