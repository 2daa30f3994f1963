"""Seeded storms. SEEDS sets how many of each shape; a failure's test id replays it."""

import os

import pytest

from tests.zk.simulation.storm import SHAPES, run_storm

SEEDS = range(int(os.environ.get("SEEDS", "10")))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", SEEDS)
def test_guarantees_hold_through_a_storm_and_the_ensemble_recovers(seed, shape):
    run_storm(shape, seed)


def test_seed_replays_exactly():
    first, second = run_storm("reconfig", 1), run_storm("reconfig", 1)

    assert first.sim.trace == second.sim.trace
    assert first.referee.ledger.txns == second.referee.ledger.txns != {}
