"""Whole frames from clients, damaged anywhere: length, header, body or handshake.

Each connection has one damaged frame under way, so that none is lost behind another's refusal.
Many connections share each turn of the nodes, which makes a case cheap.
"""

from random import Random

import pytest

from compat_tests.zk import wire
from compat_tests.zk.random_requests import RandomRequests
from tests.fuzzing import FUZZ_CASES, cases
from tests.zk.fuzz.damage import LIVE_CASES, mangle
from tests.zk.fuzz.nodes import RARE_REQUESTS, restart, state_of
from tests.zk.harness import World

pytestmark = pytest.mark.fuzz

CONNECTIONS = 100
ROUNDS_A_WORLD = 100
ROUND_MS = 150
LONGEST_SESSION_MS = 2000
SETTINGS = {"reconfigEnabled": "true", "maxClientCnxns": 0, "maxSessionTimeout": LONGEST_SESSION_MS}
CREDENTIALS = [wire.add_auth("digest", "ann:one"), wire.Request(wire.SASL, wire.string(b""))]
HELLO = wire.connect_frame(timeout_ms=1000)
PING = wire.Request(wire.PING).frame(-2)
PONG = wire.int32(16) + wire.int32(-2)  # How the reply begins.


class Vandal:
    def __init__(self, world, rng, frames):
        self._world = world
        self._rng = rng
        self._frames = frames
        self._probe = None
        self._framed = False

    def send_damage(self):
        rng, before, frame = self._rng, b"", self._rng.choice(self._frames)
        if self._probe is None:
            self._probe = self._world.dial(rng.choice(self._world.machines)).probe
            before, frame = (b"", HELLO) if rng.random() < 0.2 else (HELLO, frame)
        self._framed = rng.random() < 0.95
        damaged = wire.string(mangle(rng, frame[4:])) if self._framed else mangle(rng, frame)
        self._probe.send(before + damaged + PING)

    def is_still_served(self):
        """Only after a wrong length may the server be waiting for more."""
        probe = self._probe
        answered = PONG in probe.take()
        assert answered or probe.closed or not self._framed
        if probe.closed or not self._framed:
            probe.close()
            self._probe = None
        return answered


def vandalize(world, rng, rounds, bystander):
    source = RandomRequests(rng, "/r")
    requests = (RARE_REQUESTS + CREDENTIALS) * 20 + [source.next() for _ in range(600)]
    frames = [request.frame(1) for request in requests]
    vandals = [Vandal(world, rng, frames) for _ in range(CONNECTIONS)]
    served = 0
    for _ in range(rounds):
        for vandal in vandals:
            vandal.send_damage()
        world.sim.run_for(ROUND_MS)
        served += sum(vandal.is_still_served() for vandal in vandals)
        bystander.ask(wire.read(wire.EXISTS, "/"))
    assert served > rounds * CONNECTIONS // 2, "the damage is too coarse to get far"


@pytest.mark.parametrize(
    ("size", "count"), [(1, FUZZ_CASES), (3, LIVE_CASES)], ids=["one", "three"]
)
def test_damaged_frames_harm_no_other_client_and_leave_the_members_equal(size, count):
    rng = Random(size)
    rounds = -(-count // CONNECTIONS)
    for seed in cases(-(-rounds // ROUNDS_A_WORLD)):
        world = World(seed, size, SETTINGS)
        bystander = world.connect()
        for path in ("/r", "/r/a", "/r/b"):
            bystander.ask(wire.create(path))

        vandalize(world, rng, min(ROUNDS_A_WORLD, rounds - seed * ROUNDS_A_WORLD), bystander)

        world.sim.run_for(LONGEST_SESSION_MS + 1000)  # Or one could expire between two states.
        before = state_of(world.machines[0])
        restart(world, world.machines[0])
        assert [state_of(machine) for machine in world.machines] == [before] * size
