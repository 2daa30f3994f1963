"""Elections among real peers: how soon they end, and what must not stall them."""

from itertools import pairwise

import pytest

from mini_zk.zab.interface import LEADING
from servers.core.links import Address
from servers.sim import Simulation
from tests.zk.zab.kit import (
    ELECTION_PORT,
    add_peer,
    ensemble,
    in_turn,
    ip_of,
    settled_leader,
    write,
    z,
)
from tests.zk.zab.script import Wire, greeting


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("size", [1, 3, 5])
def test_starting_and_failing_over_take_only_round_trips(size, seed):
    sim, machines = ensemble(size, seed, tick_ms=2000)
    leader = settled_leader(sim, machines, within_ms=100)
    written = write(sim, leader, 3)
    if size > 1:
        leader.kill()
        machines.remove(leader)

        assert settled_leader(sim, machines, within_ms=50).node.zxids == written


@pytest.mark.parametrize("seed", range(20))
def test_servers_that_start_a_moment_apart_never_wait_out_a_timeout(seed):
    sim = Simulation(seed, (1, 8))
    machines = [add_peer(sim, server, 5, tick_ms=2000) for server in range(1, 6)]
    for machine in sim.rng.sample(machines, 5):
        sim.run_for(sim.rng.randrange(40))
        machine.boot()

    assert settled_leader(sim, machines, within_ms=600)


def test_server_with_the_longest_history_wins():
    sim, (first, second, third) = ensemble()
    settled_leader(sim, [first, second, third])
    second.kill()
    write(sim, settled_leader(sim, [first, third]))
    third.kill()
    second.boot()

    assert settled_leader(sim, [first, second]) is first


def test_unanswering_server_holds_up_nobody():
    sim, machines = ensemble(tick_ms=2000)
    machines.pop().power_cut()

    assert settled_leader(sim, machines, within_ms=150)


def test_knock_is_answered_at_the_configured_address_not_an_announced_wildcard():
    sim = Simulation(0)
    add_peer(sim, 3, 3).boot()
    sim.run_for(2100)  # Its own attempts are now a second apart.
    knocker = sim.machine(ip_of(1), lambda host: None).boot()
    calls = []
    knocker.host.network.listen(
        Address(knocker.ip, ELECTION_PORT), lambda link: calls.append(link) or Wire(sim)
    )
    knock = sim.dial(Address(ip_of(3), ELECTION_PORT), knocker)
    knock.send(greeting(1, f"0.0.0.0:{ELECTION_PORT}"))

    assert sim.run_until(lambda: calls, within_ms=50)


@pytest.mark.parametrize("seed", range(5))
def test_leader_that_is_heard_but_deaf_is_replaced_without_waiting_out_init_limit(seed):
    sim, machines = ensemble(seed=seed, init_limit=100, sync_limit=5)
    leader = settled_leader(sim, machines)
    others = [machine for machine in machines if machine is not leader]

    sim.partition(others, leader, one_way=True)
    in_turn(leader, leader.node.write)

    assert settled_leader(sim, others, within_ms=2500) in others


def test_minority_elects_nobody():
    sim, machines = ensemble(5)
    sim.partition(machines[:2], machines[2:])
    settled_leader(sim, machines[2:])
    sim.run_for(10_000)

    assert [machine.node.serving for machine in machines[:2]] == [None, None]


def test_deposed_leader_commits_no_write_and_answers_no_sync():
    sim, machines = ensemble()
    old = settled_leader(sim, machines)
    sim.isolate(old)
    old.pause()
    others = [machine for machine in machines if machine is not old]
    write(sim, settled_leader(sim, others))
    answers = []
    assert old.node.serving == LEADING
    in_turn(old, lambda: old.node.peer.sync(1, 1, b"", lambda: answers.append(True)))
    in_turn(old, old.node.write)
    old.resume()
    sim.run_for(5000)

    assert (answers, old.node.zxids, old.node.serving) == ([], [], None)


def test_leader_opens_a_new_epoch_before_its_zxids_run_out():
    sim, machines = ensemble()
    leader = settled_leader(sim, machines)
    near_the_end = z(1, 0xFFFFFFFC)
    leader.node.peer.role.broadcast.start_at(near_the_end)
    for machine in machines:
        machine.node.peer.history.log.continue_from(near_the_end)
        if machine is not leader:
            machine.node.peer.role._acked_zxid = near_the_end
    write(sim, leader, 2)

    in_turn(leader, leader.node.write)
    sim.run_until(lambda: leader.node.serving is None, 10)
    write(sim, settled_leader(sim, machines))
    sim.run_for(10)

    for one, other in pairwise(machines):
        assert one.node.zxids == other.node.zxids == [near_the_end + 1, near_the_end + 2, z(2, 1)]
