"""A follower against a scripted leader: the orderings in which catching up has lost data."""

from itertools import count

import pytest

from mini_zk.zab.interface import FOLLOWING
from mini_zk.zab.packets import (
    ACK,
    ACK_EPOCH,
    COMMIT,
    DIFF,
    LEADER_INFO,
    NEW_LEADER,
    PING,
    SNAP,
    SNAPSHOT_SIGNATURE,
    TRUNC,
    UP_TO_DATE,
    packet,
)
from servers.core.host import Fatal
from tests.zk.zab.kit import files, snapshot_body, z
from tests.zk.zab.script import Stage, committed, proposals

OLD = [z(1, 1), z(1, 2), z(1, 3)]
NEW = [z(2, 1), z(2, 2)]


def snap(zxids):
    return packet(SNAP, zxids[-1]) + snapshot_body(zxids) + SNAPSHOT_SIGNATURE


def stage_with_uncommitted_tail(**overrides):
    """The node has logged all of `OLD`, applied only its first, and lost its leader."""
    stage = Stage(**overrides)
    wire = stage.lead_to_broadcast(1)
    wire.send(committed(OLD[:1]), proposals(OLD[1:]))
    for zxid in OLD:
        wire.expect(ACK, zxid)
    wire.link.close()
    stage.wait_looking()
    return stage


@pytest.mark.parametrize("history", [packet(DIFF, OLD[-1]) + committed(OLD), snap(OLD)])
def test_ack_of_newleader_means_the_history_is_on_disk(history):
    stage = Stage()
    stage.machine.disk.sync_delay_ms = (500, 500)
    wire, _ = stage.lead(2)
    wire.send(history, packet(NEW_LEADER, z(2, 0)))
    wire.expect(ACK, z(2, 0))

    stage.restart_after_power_cut()

    assert stage.node.zxids == OLD
    assert stage.node.peer.status().epoch == 2


def test_ack_of_a_proposal_means_it_is_on_disk():
    stage = Stage()
    wire = stage.lead_to_broadcast(1)
    stage.machine.disk.sync_delay_ms = (300, 300)
    wire.send(proposals(OLD))
    wire.expect(ACK, OLD[0])

    stage.restart_after_power_cut()

    assert stage.node.zxids == OLD


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("method", "wanted"),
    [
        (packet(DIFF, NEW[-1]) + committed(NEW), OLD + NEW),
        (packet(TRUNC, OLD[0]) + committed(NEW), OLD[:1] + NEW),
        (snap(OLD[:2] + NEW), OLD[:2] + NEW),
    ],
    ids=["DIFF", "TRUNC", "SNAP"],
)
def test_power_cut_at_any_step_of_a_sync_never_leaves_the_epoch_without_its_history(
    method, wanted, seed
):
    for step in count(1):
        stage = stage_with_uncommitted_tail(seed=seed)
        wire = stage.summon()
        stage.machine.power_cut_at_disk_step(step)
        wire.send(packet(LEADER_INFO, z(3, 0)), method, packet(NEW_LEADER, z(3, 0)))
        stage.sim.run_for(50)
        if stage.machine.running:
            break
        stage.machine.boot()

        held, epochs = stage.node.zxids, stage.node.peer.history.epochs
        assert held in (OLD[: len(held)], wanted[: len(held)]) and held
        assert held == wanted or epochs.current < 3
        assert epochs.accepted >= epochs.current >= held[-1] >> 32
    assert step > 4


def test_ack_of_newleader_precedes_those_of_proposals_and_answers_to_pings():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(packet(DIFF, OLD[-1]), committed(OLD), proposals(NEW), packet(PING, 0))
    stage.sim.run_for(50)
    before = len(wire.raw)
    wire.send(packet(NEW_LEADER, z(2, 0)))

    assert [wire.receive()[:2] for _ in range(3)] == [(ACK, z(2, 0)), (ACK, NEW[0]), (ACK, NEW[1])]
    assert before == 40 + 24  # FOLLOWERINFO and ACKEPOCH alone.


def test_commit_between_newleader_and_uptodate_applies_only_what_it_names():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(packet(DIFF, 0), proposals(NEW), packet(NEW_LEADER, z(2, 0)))
    wire.send(packet(COMMIT, NEW[0]), packet(UP_TO_DATE, -1))
    stage.sim.run_until(lambda: stage.node.serving == FOLLOWING)
    assert stage.node.zxids == NEW[:1]

    wire.send(packet(COMMIT, NEW[1]))
    stage.sim.run_until(lambda: stage.node.zxids == NEW, 100)


def test_diff_is_logged_and_applied_by_the_time_of_its_ack():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(packet(DIFF, OLD[-1]), committed(OLD), packet(NEW_LEADER, z(2, 0)))
    wire.expect(ACK, z(2, 0))

    assert stage.node.zxids == OLD
    assert stage.node.peer.history.log.durable_zxid == OLD[-1]


def test_vote_states_a_log_that_is_on_disk_and_stands_still():
    stage = Stage()
    wire = stage.lead_to_broadcast(1)
    stage.machine.disk.sync_delay_ms = (400, 400)
    wire.send(proposals(OLD[:1]))
    stage.sim.run_for(5)
    wire.send(proposals(OLD[1:]))
    wire.link.close()
    stage.wait_looking()
    vote = stage.ask_vote()[1].vote

    stage.restart_after_power_cut()

    assert vote.zxid == stage.node.zxids[-1] == OLD[-1]


def test_log_that_is_ahead_of_the_tree_is_voted_with_and_replayed():
    stage = stage_with_uncommitted_tail()
    assert stage.node.zxids == OLD[:1]
    assert stage.ask_vote()[1].vote.zxid == OLD[-1]

    stage.lead_to_broadcast(2, NEW)

    assert stage.node.zxids == OLD + NEW


@pytest.mark.parametrize("missing", [0, 1, 14, 18, 60])
def test_broken_snap_leaves_the_state_that_the_disk_holds(missing):
    stage = stage_with_uncommitted_tail()
    wire, _ = stage.lead(3)
    whole = snap(OLD[:1] + NEW)
    wire.send(whole[: len(whole) - missing])
    wire.link.close()
    stage.sim.run_for(10)

    _, last_zxid = stage.lead(4)

    assert last_zxid == OLD[-1]
    assert stage.node.zxids == OLD


def test_gap_in_a_diff_is_refused_and_a_snapshot_asked_for():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(packet(DIFF, OLD[-1]), committed([OLD[0], OLD[2]]), packet(NEW_LEADER, z(2, 0)))
    wire.wait_closed()

    assert stage.node.zxids == OLD[:1]
    assert stage.lead(2)[1] == -1


@pytest.mark.parametrize("restart", [False, True], ids=["unapplied", "applied"])
def test_truncated_transactions_stay_gone(restart):
    stage = stage_with_uncommitted_tail(snap_count=2)
    if restart:
        stage.restart_after_power_cut()
        assert stage.node.zxids == OLD
    wire, _ = stage.lead(2)
    wire.send(packet(TRUNC, OLD[1]))
    stage.finish_sync(wire, 2)
    assert stage.node.zxids == OLD[:2]

    stage.restart_after_power_cut()

    assert stage.node.zxids == OLD[:2]


def test_snapshot_beyond_a_trunc_is_replaced_and_never_loaded_again():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(snap(OLD), packet(NEW_LEADER, z(2, 0)))
    wire.link.close()
    stage.sim.run_for(10)
    wire, last_zxid = stage.lead(3)
    assert last_zxid == OLD[-1]
    wire.send(packet(TRUNC, OLD[0]))
    wire.wait_closed()

    wire, last_zxid = stage.lead(3)
    assert last_zxid == -1
    wire.send(snap(OLD[:1]))
    stage.finish_sync(wire, 3)
    stage.restart_after_power_cut()

    assert stage.node.zxids == OLD[:1]
    assert files(stage.machine, "snapshot")[-1].endswith(f".{OLD[0]:x}")


def test_proposals_that_a_snapshot_already_covers_are_not_applied_twice():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(snap(OLD[:2]), committed(OLD[1:]))
    stage.finish_sync(wire, 2)

    assert stage.node.zxids == OLD


def test_last_zxid_never_passes_what_was_received():
    stage = Stage()
    wire, _ = stage.lead(2)
    wire.send(packet(DIFF, OLD[-1]), committed(OLD[:1]), packet(COMMIT, OLD[1]))
    wire.wait_closed()

    assert stage.lead(3)[1] == OLD[0]


def test_epoch_is_promised_to_one_leader_and_no_earlier_one_is_followed():
    stage = Stage()
    stage.lead(5)
    stage.restart_after_power_cut()

    rival = stage.summon()
    rival.send(packet(LEADER_INFO, z(5, 0)))
    assert rival.expect(ACK_EPOCH)[2] == (-1).to_bytes(4, signed=True)
    rival.link.close()

    stale = stage.summon()
    stale.send(packet(LEADER_INFO, z(4, 0)))
    stale.wait_closed()
    assert stale.poll() is None


def test_silent_leader_is_left_after_sync_limit_and_not_before():
    stage = Stage(tick_ms=100, sync_limit=4)
    stage.lead_to_broadcast(1)
    began_ms = stage.sim.now_ms

    stage.wait_looking()

    assert 395 <= stage.sim.now_ms - began_ms <= 405


@pytest.mark.parametrize("fault", ["full", "failing_syncs"])
def test_follower_that_cannot_store_a_snap_stops_and_says_why(fault):
    stage = Stage()
    wire, _ = stage.lead(2)
    setattr(stage.machine.disk, fault, True)

    wire.send(snap(OLD), packet(NEW_LEADER, z(2, 0)))

    with pytest.raises(Fatal, match="cannot store the leader's history"):
        stage.sim.run_for(100)
    stage.sim.run_for(100)
    assert wire.poll() is None
