"""Seeded runs of overlapping crashes, power cuts, partitions, pauses, failovers and resharding."""

import pytest

from tests.redis.cluster.chaos import Chaos
from tests.redis.harness import seeds


@pytest.mark.parametrize("seed", seeds(4))
def test_asynchronous_cluster_converges_and_keeps_what_was_replicated(seed):
    Chaos(seed, sync=False).run()


@pytest.mark.parametrize("seed", seeds(6))
def test_synchronous_cluster_converges_and_loses_no_acknowledged_write(seed):
    Chaos(seed, sync=True).run()
