"""Moving slots between masters while clients go on, by the steps that redis-cli takes."""

from collections.abc import Sequence
from typing import Final

from servers.lab.errors import NotYet
from servers.lab.redis.node import RedisNode, Word

_SLOTS_A_ROUND: Final = 128
_KEYS_A_STEP: Final = 100
_MIGRATE_TIMEOUT_MS: Final = 4000


def move_slots(slots: Sequence[int], source: RedisNode, target: RedisNode) -> None:
    source_id, target_id = source.call("CLUSTER", "MYID"), target.call("CLUSTER", "MYID")
    for start in range(0, len(slots), _SLOTS_A_ROUND):
        batch = slots[start : start + _SLOTS_A_ROUND]
        _set_slots(target, batch, "IMPORTING", source_id)
        _set_slots(source, batch, "MIGRATING", target_id)
        _move_keys(batch, source, target)
        _set_slots(target, batch, "NODE", target_id)
        try:
            _set_slots(source, batch, "NODE", target_id)
        except NotYet:
            # A master that hears that it has lost its last slot becomes a replica at once.
            if source.call("ROLE")[0] == b"master":
                raise


def _set_slots(node: RedisNode, slots: Sequence[int], state: str, node_id: bytes) -> None:
    node.call_all([("CLUSTER", "SETSLOT", slot, state, node_id) for slot in slots])


def _move_keys(slots: Sequence[int], source: RedisNode, target: RedisNode) -> None:
    migrate: list[Word] = ["MIGRATE", target.host, target.port, "", 0, _MIGRATE_TIMEOUT_MS]
    if target.password:
        migrate += ["AUTH", target.password]
    while slots:
        found = source.call_all([("CLUSTER", "GETKEYSINSLOT", s, _KEYS_A_STEP) for s in slots])
        source.call_all([(*migrate, "KEYS", *keys) for keys in found if keys])
        slots = [slot for slot, keys in zip(slots, found, strict=True) if keys]
