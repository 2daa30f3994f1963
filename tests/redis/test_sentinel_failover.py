"""Sentinels replacing masters, under the simulator."""

import pytest

from tests.redis.harness import ReplyError, seeds
from tests.redis.sentinel_harness import DOWN_AFTER_MS, SentinelSim, record
from tests.redis.sentinel_storm import SentinelStorm
from tests.redis.sweep import chosen_seeds, sweep


@pytest.mark.parametrize("seed", seeds(3))
def test_a_dead_master_is_replaced_and_rejoins_as_a_replica(seed):
    sim = SentinelSim(seed)
    writer = sim.client(sim.first_master)
    writer("SET job claimed")
    assert writer("WAIT 2 0") == 2
    events = sim.ask(sim.sentinels[0])
    events("SUBSCRIBE +switch-master")

    sim.first_master.kill()
    successor = sim.wait_for_successor(sim.first_master, within_ms=DOWN_AFTER_MS + 3000)

    assert sim.client(successor)("GET job") == b"claimed"
    assert events.read()[2].decode() == f"main {sim.first_master.ip} 6379 {successor.ip} 6379"
    sim.first_master.boot()
    assert sim.run_until(sim.settled_master) is successor


def test_the_replica_with_the_most_data_wins_unless_a_priority_says_otherwise():
    sim = SentinelSim(replicas=3)
    ahead, behind, preferred = sim.replicas
    sim.partition([sim.first_master], [behind, preferred])
    writer = sim.client(sim.first_master)
    writer("SET job claimed")
    assert writer("WAIT 1 0") == 1
    sim.first_master.kill()
    assert sim.wait_for_successor(sim.first_master) is ahead

    sim.client(preferred)("CONFIG SET replica-priority 1")
    sim.run_until(lambda: sim.follows(behind, ahead) and sim.follows(preferred, ahead))
    ahead.kill()
    assert sim.wait_for_successor(ahead) is preferred


def test_a_minority_of_sentinels_promotes_nobody_even_with_a_quorum_of_one():
    sim = SentinelSim()
    lonely, *others = sim.sentinels
    sim.ask(lonely)("SENTINEL SET main quorum 1")
    sim.partition([lonely, sim.replicas[0]], [*others, sim.first_master, sim.replicas[1]])

    sim.run_until(lambda: sim.logged("-failover-abort-not-elected"))

    assert not sim.logged("+elected-leader")
    assert sim.ask(lonely).error("SENTINEL CKQUORUM main").startswith("NOQUORUM 1 usable")
    sim.heal()
    assert sim.run_until(sim.settled_master) is sim.first_master


def test_a_manual_failover_loses_no_acknowledged_write():
    sim = SentinelSim(delay_ms=(1, 30))
    writer = sim.client(sim.first_master)
    operator = sim.ask(sim.sentinels[0])
    operator.send("SENTINEL FAILOVER main")
    acknowledged = 0
    with pytest.raises((ConnectionError, ReplyError)):
        while acknowledged < 1000:
            acknowledged = writer("INCR counter")

    assert operator.read() == b"OK"
    successor = sim.wait_for_successor(sim.first_master)
    assert int(sim.client(successor)("GET counter")) == acknowledged > 0
    assert sim.run_until(sim.settled_master, within_ms=5000) is successor


def test_a_stale_replica_is_refused_with_the_reason_and_can_be_forced():
    sim = SentinelSim(replicas=1, sentinels=1, repl_timeout=2, repl_ping_replica_period=1)
    sim.partition([sim.first_master], sim.replicas)
    sim.run_for(15 * DOWN_AFTER_MS)
    sim.first_master.kill()

    sim.run_until(lambda: sim.logged("-failover-abort-no-good-slave"))

    assert sim.logged("may be stale; SENTINEL FAILOVER main FORCE")
    operator = sim.ask(sim.sentinels[0])
    assert operator.error("SENTINEL FAILOVER main").startswith("NOGOODSLAVE")
    assert operator("SENTINEL FAILOVER main FORCE") == b"OK"
    assert sim.wait_for_successor(sim.first_master) is sim.replicas[0]


def test_tilt_holds_a_failover_back_says_so_and_yields_to_an_order():
    sim = SentinelSim(replicas=1, sentinels=1)
    (sentinel,) = sim.sentinels
    sentinel.pause()
    sim.run_for(3000)
    sentinel.resume()
    sim.first_master.kill()
    sim.run_for(4 * DOWN_AFTER_MS)

    operator = sim.ask(sentinel)
    assert operator.info("sentinel")["sentinel_tilt"] == "1"
    assert sim.master_by(sentinel) is sim.first_master
    assert sim.logged("Not failing over main: this Sentinel was held up")
    assert operator("SENTINEL FAILOVER main") == b"OK"
    assert sim.wait_for_successor(sim.first_master, within_ms=1000) is sim.replicas[0]
    sim.run_until(lambda: sim.logged("-tilt"))


@pytest.mark.parametrize("point", ["crash-after-election", "crash-after-promotion"])
def test_the_others_finish_what_a_crashed_leader_began(point):
    sim = SentinelSim()
    for sentinel in sim.sentinels:
        sim.ask(sentinel)(f"SENTINEL SIMULATE-FAILURE {point}")
    sim.first_master.kill()
    crashed = sim.run_until(lambda: next((s for s in sim.sentinels if not s.running), None))
    for sentinel in sim.sentinels:
        sentinel.kill()
        sentinel.boot()
    assert crashed.running

    successor = sim.wait_for_successor(sim.first_master)

    sim.first_master.boot()
    assert sim.run_until(sim.settled_master) is successor


def test_passwords_and_renamed_commands_are_used():
    lines = "sentinel auth-pass main secret\nsentinel rename-command main SLAVEOF hidden\n"
    sim = SentinelSim(
        lines=lines + "requirepass other",
        requirepass="secret",
        masterauth="secret",
        rename_command="SLAVEOF hidden",
    )
    sim.first_master.kill()
    successor = sim.wait_for_successor(sim.first_master)
    assert successor.node.replication.master is None


def test_a_master_that_was_made_a_replica_by_hand_is_replaced():
    sim = SentinelSim(replicas=1, sentinels=1)
    sim.ask(sim.sentinels[0])("SENTINEL DEBUG INFO-PERIOD 500")
    sim.client(sim.first_master)("REPLICAOF 10.9.9.9 6379")
    assert sim.wait_for_successor(sim.first_master) is sim.replicas[0]
    assert sim.run_until(sim.settled_master) is sim.replicas[0]
    assert record(sim.ask(sim.sentinels[0])("SENTINEL MASTER main"))["config-epoch"] == "1"


@pytest.mark.simulation
def test_an_epoch_has_one_leader_and_one_master_whatever_fails():
    sweep(SentinelStorm, chosen_seeds(8))
