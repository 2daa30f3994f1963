"""A leader against scripted followers."""

from struct import pack

import pytest

from mini_zk.zab.interface import LEADING
from mini_zk.zab.packets import (
    ACK,
    COMMIT,
    DIFF,
    NEW_LEADER,
    PING,
    PROPOSAL,
    REQUEST,
    REVALIDATE,
    SNAP,
    SNAPSHOT_SIGNATURE,
    SYNC,
    TRUNC,
    UP_TO_DATE,
    packet,
)
from tests.zk.zab.kit import in_turn, snapshot_body, z
from tests.zk.zab.script import Stage

HISTORY = [z(1, 1), z(1, 2), z(1, 3), z(3, 1), z(3, 2)]


def leading_stage(**overrides):
    """The node holds `HISTORY` and leads epoch 4, with server 2 as its follower."""
    stage = Stage(**overrides)
    stage.lead_to_broadcast(3, HISTORY).link.close()
    stage.elect()
    return stage, stage.follow_to_broadcast(2, 3, HISTORY[-1])


def request(opcode, body=b""):
    return packet(REQUEST, -1, pack(">qii", 7, 1, opcode) + body)


@pytest.mark.parametrize(
    ("last_zxid", "first", "sent"),
    [
        (0, DIFF, HISTORY),
        (z(1, 2), DIFF, HISTORY[2:]),
        (z(3, 0), DIFF, HISTORY[3:]),
        (z(3, 2), DIFF, []),
        (z(3, 9), TRUNC, []),
    ],
)
def test_follower_is_sent_just_what_it_lacks(last_zxid, first, sent):
    stage, _ = leading_stage()
    wire, _ = stage.follow(3, last_zxid >> 32, last_zxid)

    wire.expect(first, HISTORY[-1])
    for zxid in sent:
        wire.expect(PROPOSAL, zxid)
        wire.expect(COMMIT, zxid)
    wire.expect(NEW_LEADER, z(4, 0))


@pytest.mark.parametrize(
    ("last_zxid", "kept"),
    [(z(1, 1), 2), (z(1, 4), 500), (z(2, 1), 500), (-1, 500)],
    ids=["too far behind", "diverged", "from a lost epoch", "asking"],
)
def test_follower_whose_log_cannot_be_continued_is_sent_a_snapshot(last_zxid, kept):
    stage, _ = leading_stage(commit_log_count=kept)
    wire, _ = stage.follow(3, 1, last_zxid)

    wire.expect(SNAP, HISTORY[-1])


def test_newleader_and_later_commits_wait_behind_a_point_in_time_snapshot():
    stage, follower = leading_stage()
    wire, _ = stage.follow(3, 1, -1)
    wire.expect(SNAP)
    follower.send(request(5))
    follower.send(packet(ACK, follower.expect(PROPOSAL)[1]))
    stage.sim.run_until(lambda: packet(COMMIT, z(4, 1)) in wire.raw)

    body, _, rest = wire.raw.partition(SNAPSHOT_SIGNATURE)
    assert body.endswith(packet(SNAP, HISTORY[-1]) + snapshot_body(HISTORY))
    assert rest.startswith(pack(">iq", NEW_LEADER, z(4, 0)))


def test_uncommitted_proposals_follow_newleader():
    """ZooKeeper 3.8.0 forgets those that precede it, and fails on their commit."""
    stage, follower = leading_stage()
    follower.send(request(5))
    follower.expect(PROPOSAL)
    wire, _ = stage.follow(3, 3, HISTORY[-1])

    assert [wire.receive()[0] for _ in range(3)] == [DIFF, NEW_LEADER, PROPOSAL]


def test_acks_that_overtake_the_ack_of_newleader_neither_count_nor_end_the_sync():
    stage = Stage()
    stage.lead_to_broadcast(3, HISTORY).link.close()
    stage.elect()
    wire, _ = stage.follow(2)
    while wire.receive()[0] != NEW_LEADER:
        pass
    wire.send(packet(ACK, HISTORY[0]))
    stage.sim.run_for(20)
    assert stage.node.serving is None

    wire.send(packet(ACK, z(4, 0)))
    wire.expect(UP_TO_DATE)
    assert stage.node.serving == LEADING


def test_candidate_yields_to_a_follower_with_a_later_history():
    stage = Stage()
    stage.elect()
    wire, _ = stage.follow(2, 1, z(1, 5))

    wire.wait_closed()
    assert stage.node.peer.status().epoch == 0


def test_promise_made_to_a_rival_is_not_counted():
    stage = Stage()
    stage.elect()
    stage.follow(2, current_epoch=-1)
    stage.sim.run_for(100)

    assert stage.node.peer.status().phase == "discovery"


def test_member_that_accepted_a_later_epoch_is_not_shut_out():
    stage, _ = leading_stage()
    stage.introduce(3, accepted_epoch=9).wait_closed()
    stage.elect()

    assert stage.follow(2)[1] == 10


def test_commit_needs_the_leaders_own_fsync_unless_followers_are_a_quorum():
    stage, second = leading_stage()
    third = stage.follow_to_broadcast(3, 3, HISTORY[-1])
    stage.machine.disk.sync_delay_ms = (500, 500)
    second.send(request(5))
    second.send(packet(ACK, second.expect(PROPOSAL)[1]))
    stage.sim.run_for(50)
    assert second.poll() is None

    third.send(packet(ACK, z(4, 1)))
    stage.sim.run_for(5)
    assert second.poll()[:2] == (COMMIT, z(4, 1))


def test_ack_is_forgotten_when_its_follower_reconnects_and_is_truncated():
    stage, second = leading_stage()
    stage.follow_to_broadcast(3, 3, HISTORY[-1])
    stage.machine.disk.sync_delay_ms = (100, 100)
    second.send(request(5))
    second.send(packet(ACK, second.expect(PROPOSAL)[1]))
    stage.sim.run_for(5)
    stage.follow(2, 4, z(4, 1))[0].expect(TRUNC, HISTORY[-1])
    stage.sim.run_for(200)

    assert stage.node.zxids == HISTORY


def test_sync_waits_for_a_quorum_to_answer_a_later_ping():
    stage, follower = leading_stage()
    stage.sim.run_for(5)
    answers = []
    in_turn(stage.machine, lambda: stage.node.peer.sync(7, 1, b"", lambda: answers.append(True)))
    stage.sim.run_for(5)
    pings = follower.raw.count(packet(PING, z(4, 0)))
    follower.send(packet(PING, 0, b"") * (pings - 1))
    stage.sim.run_for(20)
    assert not answers

    follower.send(packet(PING, 0, b""))
    stage.sim.run_until(lambda: answers, 5)


def test_sync_is_answered_between_the_commits_of_the_writes_around_it():
    _, follower = leading_stage()
    follower.send(request(5), request(9), request(5))
    follower.send(*[packet(ACK, follower.expect(PROPOSAL)[1]) for _ in range(2)])

    assert [follower.receive()[0] for _ in range(3)] == [COMMIT, SYNC, COMMIT]


def test_sessions_are_touched_and_revalidated():
    stage, follower = leading_stage()
    follower.send(packet(PING, 0, pack(">qiqi", 11, 4000, -12, 4000)))
    follower.send(packet(REVALIDATE, -1, pack(">qi", 11, 1)), packet(REVALIDATE, -1, bytes(12)))

    assert follower.expect(REVALIDATE)[2] == pack(">q?", 11, True)
    assert follower.expect(REVALIDATE)[2] == pack(">q?", 0, False)
    assert stage.node.touched == [11, -12]


def test_follower_that_answers_pings_but_stores_nothing_is_dropped():
    stage, follower = leading_stage()
    follower.send(request(5))
    for _ in range(15):
        follower.send(packet(PING, 0, b""))
        stage.sim.run_for(100)

    assert follower.closed


def test_ack_of_an_unmade_proposal_costs_the_link_and_commits_nothing():
    stage, follower = leading_stage()
    follower.send(packet(ACK, z(4, 1)))

    follower.wait_closed()
    assert stage.node.zxids == HISTORY
