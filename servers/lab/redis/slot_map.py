"""One node's view of a cluster, as CLUSTER NODES gives it."""

from binascii import crc_hqx
from collections.abc import Container
from dataclasses import dataclass
from typing import Final

SLOT_COUNT: Final = 16384


def slot_of(key: str | bytes) -> int:
    raw = key.encode() if isinstance(key, str) else key
    tag, closed, _ = raw.partition(b"{")[2].partition(b"}")
    return crc_hqx(tag if closed and tag else raw, 0) % SLOT_COUNT


@dataclass(frozen=True)
class Member:
    id: str
    port: int
    flags: frozenset[str]
    master_id: str | None
    epoch: int
    connected: bool
    ranges: tuple[tuple[int, int], ...]

    @property
    def slots(self) -> list[int]:
        return [slot for first, last in self.ranges for slot in range(first, last + 1)]

    @property
    def in_doubt(self) -> bool:
        return not self.connected or bool(self.flags & {"fail", "fail?", "handshake", "noaddr"})

    def owns(self, slot: int) -> bool:
        return any(first <= slot <= last for first, last in self.ranges)


def _parse_member(line: str) -> Member:
    node_id, address, flags, master_id, _, _, epoch, link, *slots = line.split()
    bounds = [text.split("-") for text in slots if not text.startswith("[")]
    return Member(
        id=node_id,
        port=int(address.partition("@")[0].rpartition(":")[2]),
        flags=frozenset(flags.split(",")),
        master_id=None if master_id == "-" else master_id,
        epoch=int(epoch),
        connected=link == "connected",
        ranges=tuple((int(pair[0]), int(pair[-1])) for pair in bounds),
    )


class SlotMap:
    def __init__(self, reply: bytes) -> None:
        self.members = [_parse_member(line) for line in reply.decode().splitlines()]
        self.myself = next(member for member in self.members if "myself" in member.flags)
        self.migrating = b"[" in reply
        self.by_id = {member.id: member for member in self.members}

    def owners(self) -> list[Member]:
        """The masters that have slots, by their first slot."""
        return sorted((member for member in self.members if member.ranges), key=lambda m: m.ranges)

    def roles(self, awake_ports: Container[int]) -> dict[str, object]:
        """What all agree on once settled. A newcomer cannot learn whom a silent node follows."""
        return {
            member.id: (member.master_id, member.ranges)
            for member in self.members
            if member.ranges or member.port in awake_ports
        }
