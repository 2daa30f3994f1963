"""Simulated clusters of three shards with one replica each."""

import pytest

from tests.redis.cluster.harness import ClusterSim


def _checked(sim):
    yield sim
    errors = [line for machine in sim.machines for line in machine.log if "Internal error" in line]
    assert not errors, sim.describe()


@pytest.fixture
def cluster():
    yield from _checked(ClusterSim())


@pytest.fixture
def sync_cluster():
    yield from _checked(ClusterSim(sync=True, appendonly="yes"))


@pytest.fixture(params=[False, True], ids=["async", "sync"])
def either_cluster(request):
    yield from _checked(ClusterSim(sync=request.param, appendonly="yes"))
