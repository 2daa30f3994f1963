"""One simulated node and a client of it."""

import pytest

from tests.redis.harness import RedisSim


@pytest.fixture
def sim():
    return RedisSim()


@pytest.fixture
def machine(sim):
    machine = sim.node(enable_debug_command="yes")
    yield machine
    assert not [line for line in machine.log if "Internal error" in line], "\n".join(machine.log)


@pytest.fixture
def r(sim, machine):
    return sim.client(machine)
