"""What a shard knows about slots on their way in or out. Its replicas keep a copy."""

from cluster_redis.cluster.slot_sets import each, format_slots, parse_slots, set_of
from cluster_redis.cluster.wire import checked_id


class Moves:
    def __init__(self) -> None:
        self.migrating: dict[int, bytes] = {}  # The id of the node at the other end, by slot.
        self.importing: dict[int, bytes] = {}
        self.staged = 0  # Being filled by an atomic migration.
        # By shard id: slots that came from there, and that a node there may still claim.
        self.taken: dict[bytes, int] = {}
        # By node id: slots that went there, whatever an older heartbeat of the master says.
        self.given: dict[bytes, int] = {}
        # Keys that a MIGRATE may have left on both nodes. Kept under sync replication only.
        self.unsettled: set[bytes] = set()
        # Those of them that the running MIGRATE found here. If a restart finds one gone, it has
        # moved; any other unsettled key that is gone was deleted by a client.
        self.sending: set[bytes] = set()
        # On a replica: slots that are known to have left the shard, though the stream does not
        # say so. Their keys here are outdated. It is stored, but is no part of the shared state.
        self.lost = 0

    def is_empty(self) -> bool:
        return not (self.migrating or self.taken or self.given or self.are_incoming())

    def are_incoming(self) -> bool:
        return bool(self.importing or self.staged)

    def all_taken(self) -> int:
        return _union(self.taken)

    def all_given(self) -> int:
        return _union(self.given)

    def all_incoming(self) -> int:
        return self.staged | set_of(self.importing)

    def all_gone(self) -> int:
        return self.lost | self.all_given()

    def note_taken(self, slots: int, shard_id: bytes) -> None:
        self.taken[shard_id] = self.taken.get(shard_id, 0) | slots

    def note_given(self, slots: int, node_id: bytes) -> None:
        self.given[node_id] = self.given.get(node_id, 0) | slots

    def forget_history(self, slots: int) -> None:
        self.taken = _without(self.taken, slots)
        self.given = _without(self.given, slots)

    def redirect(self, old_id: bytes, new_id: bytes) -> None:
        """The node at the other end was replaced by `new_id`, or forgotten if that is empty."""
        for moves in (self.migrating, self.importing):
            for slot in [slot for slot, node_id in moves.items() if node_id == old_id]:
                if new_id:
                    moves[slot] = new_id
                else:
                    del moves[slot]

    def stored_part(self) -> tuple[object, ...]:
        return self.migrating, self.importing, self.history_fields()

    def history_fields(self) -> dict[str, str]:
        """What nodes.conf has no notation for, as words without spaces. Empty ones are left out."""
        fields = {
            "stagedSlots": format_slots(self.staged, ","),
            "takenSlots": _format_by_id(self.taken),
            "givenSlots": _format_by_id(self.given),
            "unsettledKeys": _format_keys(self.unsettled),
            "sendingKeys": _format_keys(self.sending),
        }
        return {name: text for name, text in fields.items() if text}

    def fields(self) -> dict[str, str]:
        fields = {
            "migratingSlots": _format_by_id(_by_id(self.migrating)),
            "importingSlots": _format_by_id(_by_id(self.importing)),
        }
        return {name: text for name, text in fields.items() if text} | self.history_fields()


def parse_moves(fields: dict[str, str]) -> Moves:
    """From `Moves.fields` or the variables of nodes.conf. Raises `ValueError`."""
    moves = Moves()
    moves.migrating = _by_slot(_parse_by_id(fields.get("migratingSlots", "")))
    moves.importing = _by_slot(_parse_by_id(fields.get("importingSlots", "")))
    moves.staged = parse_slots(_parts(fields.get("stagedSlots", ""), ","))
    moves.taken = _parse_by_id(fields.get("takenSlots", ""))
    moves.given = _parse_by_id(fields.get("givenSlots", ""))
    moves.lost = parse_slots(_parts(fields.get("lostSlots", ""), ","))
    moves.unsettled = _parse_keys(fields.get("unsettledKeys", ""))
    moves.sending = _parse_keys(fields.get("sendingKeys", ""))
    return moves


def _union(by_id: dict[bytes, int]) -> int:
    union = 0
    for slots in by_id.values():
        union |= slots
    return union


def _without(by_id: dict[bytes, int], slots: int) -> dict[bytes, int]:
    return {name: held & ~slots for name, held in by_id.items() if held & ~slots}


def _by_id(by_slot: dict[int, bytes]) -> dict[bytes, int]:
    grouped: dict[bytes, list[int]] = {}
    for slot, node_id in by_slot.items():
        grouped.setdefault(node_id, []).append(slot)
    return {node_id: set_of(slots) for node_id, slots in grouped.items()}


def _by_slot(by_id: dict[bytes, int]) -> dict[int, bytes]:
    return {slot: node_id for node_id, slots in by_id.items() for slot in each(slots)}


def _format_by_id(by_id: dict[bytes, int]) -> str:
    return ";".join(f"{name.decode()}:{format_slots(by_id[name], ',')}" for name in sorted(by_id))


def _parse_by_id(text: str) -> dict[bytes, int]:
    groups = [group.partition(":") for group in _parts(text, ";")]
    return {checked_id(name.encode()): parse_slots(runs.split(",")) for name, _, runs in groups}


def _format_keys(keys: set[bytes]) -> str:
    return ",".join(sorted("k" + key.hex() for key in keys))


def _parse_keys(text: str) -> set[bytes]:
    return {bytes.fromhex(key[1:]) for key in _parts(text, ",")}


def _parts(text: str, separator: str) -> list[str]:
    return text.split(separator) if text else []
