"""Seeded storms, which take the shapes of ensemble in turn. SEEDS and FIRST_SEED say which."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.zk.simulation.storm import Storm

pytestmark = pytest.mark.simulation

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SEEDS", "40")))


@pytest.mark.parametrize("seed", SEEDS)
def test_guarantees_hold_through_a_storm_and_the_ensemble_recovers(seed):
    Storm(seed).run()


def test_seed_replays_exactly_in_another_process():
    storm = Storm(3)
    storm.run()

    command = [sys.executable, "-m", "tests.zk.simulation.storm", "3"]
    replay = subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True)

    assert replay.splitlines() == storm.sim.trace != []
