"""Damaged quorum packets, votes and memberships."""

from random import Random
from struct import pack
from types import SimpleNamespace

import pytest
from librt.strings import BytesWriter

from mini_zk.zab import packets
from mini_zk.zab.election_links import _parse_address, _Wire
from mini_zk.zab.interface import FOLLOWING, LOOKING
from mini_zk.zab.membership import parse_membership_text
from mini_zk.zab.packets import PacketStream, ProtocolError, packet, write_request
from mini_zk.zab.votes import Notification, Vote, decode_notification, encode_notification
from servers.core.clock import Timer
from servers.core.links import Address
from tests.fuzzing import cases
from tests.zk.fuzz.damage import LIVE_CASES, WORDS, mangle
from tests.zk.zab.kit import (
    ELECTION_PORT,
    QUORUM_PORT,
    ensemble,
    membership_of,
    record,
    settled_leader,
    snapshot_body,
    write,
    z,
)
from tests.zk.zab.script import Stage, committed, greeting, proposals

pytestmark = pytest.mark.fuzz


def request(body, who):
    out = BytesWriter()
    write_request(out, 7, 1, 5, body, who)
    return out.getvalue()


def parse(pieces):
    stream, parsed = PacketStream(4096), []
    try:
        for piece in pieces:
            stream.feed(piece)
            while stream.advance():
                parsed.append((stream.kind, stream.zxid, stream.data, stream.who))
    except ProtocolError:
        parsed.append("refused")
    return parsed


def cut_up(rng, data):
    cuts = sorted(rng.randrange(len(data) + 1) for _ in range(rng.randrange(8)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def test_packets_parse_the_same_however_they_are_cut():
    rng = Random(1)
    who = [("ip", "10.0.0.1"), ("digest", "zoë:hash")]
    valid = request(b"body", who) + proposals([z(1, 1)]) + packet(packets.ACK, 5) + request(b"", [])
    assert [each[3] for each in parse(cut_up(rng, valid))] == [who, [], [], []]
    for _ in cases():
        data = mangle(rng, valid)
        assert parse(cut_up(rng, data)) == parse([data]), data


def test_memberships_are_refused_or_survive_a_round_trip():
    rng = Random(2)
    valid = b"server.1=[::1]:1:2;3\nserver.2=b:1:2:observer;b:3\ngroup.1=1\nweight.1=2\nversion=1f"
    for _ in cases():
        try:
            text = parse_membership_text(mangle(rng, valid, WORDS).decode("latin-1")).text()
        except ValueError:
            continue
        assert parse_membership_text(text).text() == text


def test_votes_are_refused_or_survive_a_round_trip():
    rng = Random(3)
    valid = encode_notification(Notification(LOOKING, 1, Vote(1, z(1, 1), 2), b"server.1=a:1:2"))
    for _ in cases():
        try:
            notification = decode_notification(mangle(rng, valid))
        except ProtocolError:
            continue
        assert decode_notification(encode_notification(notification)) == notification


def read_election_link(pieces):
    """What an accepted link makes of its bytes: an address, then votes, until any refusal."""
    heard = []
    clock = SimpleNamespace(monotonic_ms=int, call_later=lambda *_: Timer(int))
    links = SimpleNamespace(
        host=SimpleNamespace(clock=clock, log=SimpleNamespace(warning=heard.append)),
        on_greeted=lambda wire, announced: heard.append((wire.server, _parse_address(announced))),
        on_message=lambda _, message: heard.append(message),
        on_lost=lambda wire: wire.hang_up(),
    )
    wire = _Wire(links, -1)
    wire.link = SimpleNamespace(abort=int)
    for piece in pieces:
        wire.on_data(piece)
    return heard


def test_an_election_link_reads_the_same_however_it_is_cut():
    rng = Random(5)
    valid = greeting(7) + record(b"a vote") * 2
    assert read_election_link([valid])[1:] == [b"a vote"] * 2
    for _ in cases():
        data = mangle(rng, valid)
        cut = rng.randrange(len(data) + 1)
        assert read_election_link([data[:cut], data[cut:]]) == read_election_link([data])


def test_stranger_on_the_peer_ports_does_not_disturb_an_ensemble():
    rng = Random(4)
    vote = Notification(LOOKING, 1, Vote(1, z(1, 1), 77), membership_of(3).text().encode())
    conversations = {
        ELECTION_PORT: (greeting(77), record(encode_notification(vote)) * 2),
        QUORUM_PORT: (
            packet(packets.OBSERVER_INFO, 0, pack(">qiq", 77, 0x10000, 0)),
            packet(packets.ACK_EPOCH, 0, bytes(4))
            + packet(packets.ACK, z(1, 0))
            + packet(packets.PING, 0, bytes(24))
            + packet(packets.REVALIDATE, -1, bytes(12))
            + request(b"body", [("ip", "1")]),
        ),
    }
    for case in cases(LIVE_CASES):
        if case % 100 == 0:
            sim, machines = ensemble(seed=case)
            leader = settled_leader(sim, machines)
        port, (opening, rest) = rng.choice(list(conversations.items()))
        probe = sim.dial(Address(rng.choice([leader, machines[0]]).ip, port))
        # With a member's id it would be that member: these ports trust whoever reaches them.
        probe.send(opening + mangle(rng, rest) if case % 3 else mangle(rng, rest))
        sim.run_for(15)
        probe.close()
        assert write(sim, leader)[0] >> 32 == 1


def test_follower_of_a_garbled_leader_starts_again_and_can_be_repaired():
    rng = Random(5)
    valid = [
        packet(packets.DIFF, z(1, 2)) + committed([z(1, 1), z(1, 2)]),
        packet(packets.TRUNC, 0) + packet(packets.INFORM, z(1, 1), proposals([z(1, 1)])[16:-4]),
        packet(packets.SNAP, z(1, 1)) + snapshot_body([z(1, 1)]) + packets.SNAPSHOT_SIGNATURE,
    ]
    ending = packet(packets.NEW_LEADER, z(2, 0)) + packet(packets.UP_TO_DATE, -1)
    for case in cases(LIVE_CASES):
        stage = Stage(case)
        wire, _ = stage.lead(2)
        wire.send(mangle(rng, rng.choice(valid) + ending + committed([z(2, 1)])))
        wire.link.close()
        stage.sim.run_for(10)
        stage.restart_after_power_cut()

        wire, _ = stage.lead(3)
        wire.send(valid[2])
        stage.finish_sync(wire, 3)
        assert (stage.node.serving, stage.node.zxids) == (FOLLOWING, [z(1, 1)])
