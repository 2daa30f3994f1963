"""The bus codec, slot sets and stored state, against known bytes and by round trips."""

from random import Random

import pytest

from cluster_redis.cluster import wire
from cluster_redis.cluster.moves import Moves, parse_moves
from cluster_redis.cluster.slot_sets import each, format_slots, parse_slots, ranges, set_of
from cluster_redis.cluster.sync.records import RecordBook
from servers.core.links import Address
from tests.fuzzing import FUZZ_CASES, cases
from tests.redis.cluster.harness import ClusterSim, myself
from tests.redis.cluster.impostor import BUS_PORT, compose
from tests.redis.cluster.mutation import mutate


def random_id(rng):
    return rng.randbytes(20).hex().encode()


def attributes(value):
    """As `vars`, which a compiled class does not have."""
    found = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {name: each for name, each in found.items() if not callable(each)}


def random_message(rng):
    kind = rng.choice([*wire.KIND_NAMES, wire.TRANSFER])
    message = wire.Message(kind, random_id(rng))
    message.current_epoch, message.config_epoch, message.offset, message.boot, message.serial = (
        rng.getrandbits(63) for _ in range(5)
    )
    message.port, message.other_port, message.bus_port, message.flags = (
        rng.getrandbits(16) for _ in range(4)
    )
    message.slots = rng.getrandbits(16384)
    message.master = rng.choice([b"", random_id(rng)])
    message.ip = rng.choice(["", "10.1.2.3", "fe80::1"])
    message.is_down = rng.random() < 0.5
    message.traits = rng.getrandbits(24) | wire.READS_EXTENSIONS
    if kind in (wire.PING, wire.PONG, wire.MEET):
        for _ in range(rng.randrange(4)):
            message.gossip.append(wire.Gossip(random_id(rng), 1, 2, "10.0.0.9", 3, 4, 5, 6))
            message.extensions.append((rng.randrange(9), rng.randbytes(8 * rng.randrange(6))))
    else:
        message.body = rng.randbytes(rng.randrange(100))
    return message


def test_header_fields_lie_where_redis_has_them():
    message = wire.Message(wire.MEET, b"a" * 40)
    message.port, message.current_epoch, message.config_epoch, message.offset = 7001, 5, 4, 99
    message.slots, message.master, message.ip = set_of([0, 9]), b"b" * 40, "10.0.0.1"
    message.other_port, message.bus_port, message.flags = 7101, 17001, 0x11
    message.is_down, message.traits = True, wire.READS_EXTENSIONS | wire.PAUSED
    frame = wire.encode(message)

    assert len(frame) == 2256
    assert frame[:16] == b"RCmb" + bytes.fromhex("000008d0 0001 1b59 0002 0000")
    assert [int.from_bytes(frame[at : at + 8]) for at in (16, 24, 32)] == [5, 4, 99]
    assert frame[40:83] == b"a" * 40 + b"\x01\x02\x00"
    assert frame[2128:2177] == b"b" * 40 + b"10.0.0.1\0"
    assert frame[2246:] == bytes.fromhex("1bbd 4269 0011 01 050000")


@pytest.mark.parametrize("seed", range(5))
def test_messages_survive_being_cut_anywhere(seed):
    rng = Random(seed)
    messages = [random_message(rng) for _ in range(20)]
    stream = b"".join(map(wire.encode, messages))
    framer, frames = wire.Framer(), []
    while stream:
        size = rng.choice([1, 7, 2256, 5000])
        frames += framer.feed(stream[:size])
        stream = stream[size:]
    assert [attributes(wire.decode(frame)) for frame in frames] == [
        attributes(each) for each in messages
    ]


def test_a_length_field_alone_allocates_nothing_and_a_huge_control_message_is_refused():
    def prefix(kind):
        return b"RCmb" + (2**32 - 1).to_bytes(4) + b"\0\1\0\0" + kind.to_bytes(2)

    assert wire.Framer().feed(prefix(wire.PUBLISH)) == []
    with pytest.raises(wire.Malformed):
        wire.Framer().feed(prefix(wire.PING))


@pytest.mark.parametrize("seed", range(5))
def test_slot_sets_agree_with_plain_sets(seed):
    rng = Random(seed)
    slots = {0, 16383, *rng.sample(range(16384), 300), *range(500, 900)}
    bits = set_of(slots)
    assert each(bits) == sorted(slots)
    assert all(first - 1 not in slots and last + 1 not in slots for first, last in ranges(bits))
    assert parse_slots(format_slots(bits, " ").split()) == bits


def test_the_state_of_moves_survives_its_text_form():
    moves = Moves()
    moves.migrating = {1: b"a" * 40, 2: b"a" * 40, 9: b"b" * 40}
    moves.importing = {16383: b"c" * 40}
    moves.staged = set_of([5, 6, 8])
    moves.note_taken(set_of([3]), b"d" * 40)
    moves.note_given(set_of([4, 7]), b"e" * 40)
    moves.unsettled = {b"", b"a key,\r\n"}
    assert attributes(parse_moves(moves.fields())) == attributes(moves)


@pytest.mark.fuzz
def test_damaged_frames_and_records_raise_nothing_but_the_codecs_own_errors():
    rng = Random(1)
    frames = [wire.encode(random_message(rng)) for _ in range(50)]
    record = b"%b 2 %b 2 %b 1 %b:7 %b 1" % ((b"a" * 40,) * 5)
    readers = [wire.read_publish, wire.read_update, wire.read_words, wire.read_forgotten]
    refused = 0
    for _ in cases():
        try:
            for frame in wire.Framer().feed(mutate(rng, rng.choice(frames))):
                message = wire.decode(frame)
                if message is not None and message.body:
                    rng.choice(readers)(message.body)
        except wire.Malformed:
            refused += 1
        try:
            RecordBook().merge(mutate(rng, record))
        except ValueError:
            refused += 1
    assert refused > FUZZ_CASES // 10


@pytest.mark.fuzz
@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("peers_run", [False, True])
def test_a_node_outlives_damaged_messages_from_its_peers_and_can_restart(sync, peers_run):
    for batch in range(max(FUZZ_CASES // 1600, 1)):
        _damage_a_node(batch, sync, peers_run)


def _damage_a_node(seed, sync, peers_run):
    rng = Random(seed)
    sim = ClusterSim(seed, shards=2, sync=sync)
    victim = rng.choice(sim.machines)
    frames = _genuine_frames(sim, victim)
    # Peers that run put its picture right again, but also hear the damage from it.
    for machine in sim.machines:
        if machine is not victim and not peers_run:
            machine.pause()
    for _ in cases(400):
        probe = sim.dial(Address(victim.ip, BUS_PORT))
        probe.send(mutate(rng, rng.choice(frames)))
        sim.run_for(5)
        probe.close()
    for command in ("NODES", "INFO", "SHARDS"):
        assert sim.call(victim, "CLUSTER", command)
    assert not [line for line in victim.log if "Internal error" in line]
    victim.kill()
    victim.boot()
    assert sim.call(victim, "CLUSTER MYID") == sim.ids[victim]


def _genuine_frames(sim, victim):
    frames = []
    for machine in sim.machines:
        me = myself(machine)
        bodies = {
            wire.FAIL: sim.ids[sim.masters[0]],
            wire.PUBLISH: wire.publish_body(b"channel", b"text"),
            wire.UPDATE: wire.update_body(me.config_epoch + 1, me.id, me.slots),
            wire.TRANSFER: wire.words_body([b"start", me.id, b"0-10"]),
        }
        for kind in [*wire.KIND_NAMES, wire.TRANSFER] if machine is not victim else []:
            message = compose(machine, kind, bodies.get(kind, b""))
            message.serial = 1 << 60
            if kind in (wire.PING, wire.PONG, wire.MEET):
                link = machine.node.cluster.bus.outbound[
                    machine.node.cluster.topology.peers[sim.ids[victim]]
                ]
                link.records_sent = 0
                message.gossip = [wire.Gossip(b"f" * 40, 0, 0, "10.0.0.77", 1, 2, 1, 0)]
                message.extensions = [(wire.EXT_SHARD_ID, me.shard_id), (wire.EXT_HOSTNAME, b"h\0")]
                message.extensions += machine.node.cluster.rules.extensions_for(link)
            frames.append(wire.encode(message))
    return frames
