"""Slots and node ids among a command's arguments."""

from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.slot_sets import lowest, span
from cluster_redis.cluster.topology import Topology
from cluster_redis.keyspace.slots import SLOT_COUNT
from cluster_redis.resp.errors import CommandError
from cluster_redis.text.numbers import to_int


def parse_slot(raw: bytes) -> int:
    slot = to_int(raw)
    if slot is None or not 0 <= slot < SLOT_COUNT:
        raise CommandError("ERR Invalid or out of range slot")
    return slot


def parse_range(first_raw: bytes, last_raw: bytes) -> int:
    first, last = parse_slot(first_raw), parse_slot(last_raw)
    if first > last:
        raise CommandError(f"ERR start slot number {first} is greater than end slot number {last}")
    return span(first, last)


def add_once(slots: int, more: int) -> int:
    if slots & more:
        raise CommandError(f"ERR Slot {lowest(slots & more)} specified multiple times")
    return slots | more


def parse_ranges(words: list[bytes]) -> int:
    slots = 0
    for at in range(0, len(words), 2):
        slots = add_once(slots, parse_range(words[at], words[at + 1]))
    return slots


def known_node(topology: Topology, node_id: bytes, refusal: bytes = b"Unknown node") -> Peer:
    peer = topology.peers.get(node_id)
    if peer is None:
        raise CommandError(b"ERR %b %b" % (refusal, node_id[:128]))
    return peer
