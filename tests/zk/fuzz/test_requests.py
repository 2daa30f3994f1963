"""Damaged requests from clients. Any exception that escapes a simulated node fails a test."""

from random import Random

import pytest

from compat_tests.zk import wire
from compat_tests.zk.random_requests import USERS, RandomRequests
from mini_zk.auth.digest_md5 import DigestMd5, SaslFailure
from tests.fuzzing import FUZZ_CASES, cases
from tests.zk.fuzz.damage import WORDS, mangle
from tests.zk.fuzz.nodes import RARE_REQUESTS, restart, state_of
from tests.zk.harness import World

pytestmark = pytest.mark.fuzz

BATCH = 100


def count_replies(session, frames):
    """None if the connection was closed instead."""
    session.transport.write(b"".join(frames) + wire.Request(wire.PING).frame(-2))
    count = 0
    while prefix := session.transport.read(4):
        xid = int.from_bytes(session.transport.read(int.from_bytes(prefix))[:4], signed=True)
        if xid == -2:
            return count
        count += xid > 0
    return None


def test_each_damaged_body_gets_one_reply_and_what_it_stores_can_be_replayed():
    rng = Random(0)
    for number in cases(-(-FUZZ_CASES // BATCH)):
        if number % 50 == 0:
            world = World(number)
            source = RandomRequests(rng, "/r")
            valid = RARE_REQUESTS * 4 + [source.next() for _ in range(300)]
            session = world.connect(timeout_ms=600_000)
            session.ask(wire.add_auth("digest", USERS[0]))
            for path in ("/r", "/r/a", "/r/b", "/r/a/a"):
                session.ask(wire.create(path))
        requests = rng.choices(valid, k=BATCH)
        frames = [each._replace(body=mangle(rng, each.body)).frame(1) for each in requests]
        assert count_replies(session, frames) == BATCH
        if number % 50 == 49 or (number + 1) * BATCH >= FUZZ_CASES:
            before = state_of(world.machines[0])
            restart(world, world.machines[0])
            assert state_of(world.machines[0]) == before


def test_no_damaged_sasl_response_logs_in():
    rng = Random(2)
    guess = (
        b'charset=utf-8,username="ann",realm="zk-sasl-md5",nonce="AAAA",nc=00000001,cnonce="x",'
        b'digest-uri="zookeeper/zk-sasl-md5",response=' + b"0" * 32 + b",qop=auth"
    )
    for _ in cases():
        exchange = DigestMd5({"ann": "secret"}, bytes(3))
        exchange.step(b"")
        with pytest.raises(SaslFailure):
            exchange.step(mangle(rng, guess, WORDS))
