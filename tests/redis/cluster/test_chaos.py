"""Seeded runs of overlapping crashes, power cuts, partitions, pauses, failovers and resharding."""

from functools import partial

import pytest

from tests.redis.cluster.chaos import Chaos
from tests.redis.sweep import SHAPES, chosen_seeds, outcomes, sweep

pytestmark = pytest.mark.simulation


def test_an_asynchronous_cluster_converges_and_loses_only_what_a_replica_lacked():
    lost = sweep(partial(Chaos, sync=False), chosen_seeds(12))
    print(f"{sum(lost)} acknowledged writes lost, in {sum(map(bool, lost))} of {len(lost)} seeds")
    assert any(lost) or len(lost) < 100, "the storm is too mild to show what sync replication adds"


def test_a_synchronous_cluster_converges_and_loses_no_acknowledged_write():
    assert not any(sweep(partial(Chaos, sync=True), chosen_seeds(18)))


def test_a_seed_runs_the_same_in_a_sweep_as_alone():
    class Traced(Chaos):
        def run(self, seed):
            super().run(seed)
            return self.sim.trace

    in_a_sweep = dict(outcomes(partial(Traced, sync=True), [1, 1 + SHAPES]))
    assert in_a_sweep[1] == Traced(1, sync=True).run(1) != in_a_sweep[1 + SHAPES]
