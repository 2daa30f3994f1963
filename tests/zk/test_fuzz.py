"""Damaged requests and configuration files. FUZZ_CASES sets how many of each are tried."""

import os
from random import Random

import pytest

from compat_tests.zk import wire
from compat_tests.zk.random_requests import RandomRequests
from servers.core.host import Fatal
from tests.zk.harness import World, snapshot_of
from tests.zk.test_config import ENSEMBLE, load

CASES = int(os.environ.get("FUZZ_CASES", "600"))
BATCH = 200
BATCHES = range(-(-CASES // BATCH))
EDGES = [wire.int32(n) for n in (-(2**31), -2, -1, 0, 1, 255, 2**20, 2**31 - 1)]
WORDS = [*(each.encode() for each in '=:;\\"{}#.-[]|\n\0é'), b"\\u12", b"9" * 30, b"\xff", b"/*"]
RARE_REQUESTS = [
    wire.add_auth("digest", "ann:one"),
    wire.set_watches(1, ["/r"], ["/r/a"], ["/r"], ["/"], ["/r"]),
    wire.Request(wire.SASL, wire.string(b"")),
    wire.Request(wire.RECONFIG, wire.string("server.4=a:1:2;3") * 3 + wire.int64(-1)),
]
SETTINGS = """java.security.auth.login.config=/jaas
authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
server.3=[::1]:2888:3888:observer;0.0.0.0:2181
group.1=1:2
weight.1=2
4lw.commands.whitelist=stat, ruok
maxSessionTimeout=40000
"""
JAAS = b'Server { DigestLoginModule required user_a="b"; };'


def damage(rng, data, inserts):
    data = bytearray(data)
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([b"", rng.randbytes(1), rng.choice(inserts)])
        data[at : at + rng.choice([0, len(new), len(new), rng.randrange(9)])] = new
    return bytes(data)


def is_answered(session, frame):
    """False if the connection was closed instead."""
    session.transport.write(frame + wire.Request(wire.PING).frame(-2))
    while prefix := session.transport.read(4):
        if session.transport.read(int.from_bytes(prefix)).startswith(wire.int32(-2)):
            return True
    return False


@pytest.mark.parametrize("seed", BATCHES)
def test_damaged_requests_harm_no_other_client_and_leave_the_members_equal(seed):
    """The simulator also fails a test on any exception that escapes a node."""
    rng, world = Random(seed), World(seed, 3, {"reconfigEnabled": "true", "maxClientCnxns": 0})
    source = RandomRequests(rng, "/r")
    bystander = world.connect(timeout_ms=600_000)
    bystander.ask(wire.create("/r"))
    session = world.connect()
    for _ in range(BATCH):
        request = rng.choice(RARE_REQUESTS) if rng.random() < 0.1 else source.next()
        frame = wire.string(damage(rng, request.frame(1)[4:], EDGES))
        if not is_answered(session, frame):
            world.dial().write(damage(rng, wire.connect_frame(), EDGES))
            session = world.connect(rng.choice(world.machines))
    assert bystander.call(wire.read(wire.EXISTS, "/")).error == 0
    world.sim.run_for(100)
    digests = {world.exchange(b"hash", machine) for machine in world.machines}
    assert len(digests) == 1
    follower = world.followers()[0]
    before = len(snapshot_of(follower))
    follower.kill()
    follower.boot()
    world.settle()
    assert len(snapshot_of(follower)) == before


@pytest.mark.parametrize("seed", BATCHES)
def test_a_damaged_config_loads_or_is_refused_with_the_name_of_a_file(seed):
    rng = Random(seed)
    for _ in range(BATCH):
        text, jaas = (ENSEMBLE + SETTINGS).encode(), JAAS
        if rng.random() < 0.8:
            text = damage(rng, text, WORDS)
        else:
            jaas = damage(rng, jaas, WORDS)
        try:
            assert load(text, {"/jaas": jaas}).zab.tick_ms == 3000
        except Fatal as error:
            assert str(error).startswith(("/zoo.cfg:", "/jaas:", "cannot read ")), text
