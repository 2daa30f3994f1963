"""The commands that assign slots, open them for a migration, and list or delete their keys."""

from cluster_redis.cluster.commands.arguments import (
    add_once,
    known_node,
    parse_range,
    parse_ranges,
    parse_slot,
)
from cluster_redis.cluster.ownership import Ownership
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.resharding.fence import FENCE, Fence
from cluster_redis.cluster.resharding.move_log import STATE_NAME
from cluster_redis.cluster.resharding.resharding import Resharding
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import holds, lowest
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Handler
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import SLOT_COUNT, key_slot
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import parse_int, to_int


class SlotCommands:
    def __init__(
        self,
        engine: Engine,
        topology: Topology,
        resharding: Resharding,
        ownership: Ownership,
        rules: Rules,
    ) -> None:
        self._db = engine.keyspace.dbs[0]
        self._fence = Fence(engine.clients, rules)
        self._topology = topology
        self._handover = resharding.handover
        self._move_log = resharding.move_log
        self._trimmer = resharding.trimmer
        self._tasks = resharding.tasks
        self._ownership = ownership
        self._rules = rules

    def handlers(self) -> dict[bytes, Handler]:
        return {
            b"addslots": self._add_slots,
            b"addslotsrange": self._add_slots,
            b"countkeysinslot": self._count_keys,
            b"delslots": self._delete_slots,
            b"delslotsrange": self._delete_slots,
            b"flushslots": self._flush_slots,
            b"getkeysinslot": self._get_keys,
            b"keyslot": lambda call, argv: key_slot(argv[2]),
            b"setslot": self._set_slot,
            b"syncslots": self._sync_slots,
            b"trimslots": self._trim_slots,
        }

    def _add_slots(self, call: Call, argv: list[bytes]) -> Reply:
        slots = _listed_slots(argv, self._topology.assigned, "busy")
        if not self._topology.myself.is_master:
            raise CommandError("ERR Only a master can be assigned slots")
        self._handover.assume(slots)
        return OK

    def _delete_slots(self, call: Call, argv: list[bytes]) -> Reply:
        self._unassign(_listed_slots(argv, ~self._topology.assigned, "unassigned"))
        return OK

    def _flush_slots(self, call: Call, argv: list[bytes]) -> Reply:
        if call.db.size():
            raise CommandError("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
        self._unassign(self._topology.myself.slots)
        return OK

    def _unassign(self, slots: int) -> None:
        topology = self._topology
        if slots & topology.myself.slots:
            self._rules.void_promise("Unassigning slots")
        moves = topology.moves
        moves.importing = {
            slot: node for slot, node in moves.importing.items() if not holds(slots, slot)
        }
        topology.assign(slots, None)

    def _set_slot(self, call: Call, argv: list[bytes]) -> Reply:
        topology = self._topology
        if not topology.myself.is_master:
            raise CommandError("ERR Please use SETSLOT only with masters.")
        slot = parse_slot(argv[2])
        actions = {
            b"migrating": self._migrating,
            b"importing": self._importing,
            b"node": self._node,
        }
        action = argv[3].lower()
        if len(argv) != (4 if action == b"stable" else 5 if action in actions else 0):
            raise CommandError(
                "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP"
            )
        self._require_settled(slot)
        opening = self._opening_of(slot)
        if action == b"stable":
            topology.moves.importing.pop(slot, None)
            topology.moves.migrating.pop(slot, None)
        else:
            actions[action](slot, argv[4])
        # Tools send NODE to every master, and most of those have nothing to sync to disk.
        if action != b"node" or opening != self._opening_of(slot):
            topology.changed()
        if topology.myself.is_master:
            self._move_log.share_before_replies()
            # Under sync replication, the reply then waits until the replicas know.
            call.client.output_shows_data = True
        return OK

    def _opening_of(self, slot: int) -> tuple[bytes | None, bytes | None]:
        moves = self._topology.moves
        return moves.migrating.get(slot), moves.importing.get(slot)

    def _require_settled(self, slot: int) -> None:
        task = self._tasks.active
        if task is not None and holds(task.slots, slot):
            raise CommandError(f"ERR Slot {slot} is part of an atomic slot migration")
        if not self._rules.may_serve():
            raise CommandError("CLUSTERDOWN The cluster is down")
        refusal = self._rules.refuse_write()
        if refusal is not None:
            raise CommandError(refusal.message)

    def _master_named(self, node_id: bytes, refusal: bytes) -> Peer:
        peer = known_node(self._topology, node_id, refusal)
        if not peer.is_master:
            raise CommandError("ERR Target node is not a master")
        return peer

    def _migrating(self, slot: int, node_id: bytes) -> None:
        topology = self._topology
        if topology.owners[slot] is not topology.myself:
            raise CommandError(f"ERR I'm not the owner of hash slot {slot}")
        topology.moves.migrating[slot] = self._master_named(node_id, b"I don't know about node").id
        topology.moves.forget_history(1 << slot)

    def _importing(self, slot: int, node_id: bytes) -> None:
        topology = self._topology
        if topology.owners[slot] is topology.myself:
            raise CommandError(f"ERR I'm already the owner of hash slot {slot}")
        topology.moves.importing[slot] = self._master_named(node_id, b"I don't know about node").id
        self._trimmer.reclaim(1 << slot)

    def _node(self, slot: int, node_id: bytes) -> None:
        topology = self._topology
        moves = topology.moves
        myself = topology.myself
        receiver = self._master_named(node_id, b"Unknown node")
        is_mine = topology.owners[slot] is myself
        has_keys = bool(self._keys_in(slot, 1))
        if is_mine and receiver is not myself and has_keys:
            raise CommandError(
                f"ERR Can't assign hashslot {slot} to a different node "
                "while I still hold keys for this hash slot."
            )
        if not has_keys:
            moves.migrating.pop(slot, None)
        if receiver is not myself and is_mine:
            self._handover.give(1 << slot, receiver)
            self._ownership.follow_if_emptied(receiver)
        elif receiver is not myself:
            topology.assign(1 << slot, receiver)
        elif slot in moves.importing:
            self._handover.take(1 << slot, topology.acting_master(moves.importing[slot]))
        elif not is_mine:
            self._rules.void_promise("A slot assigned without a migration")
            self._handover.assume(1 << slot)

    def _deleted_unsettled(self, slot: int) -> list[bytes]:
        """Keys that MIGRATE has yet to delete on the target, so tools must be shown them."""
        table = self._db.store.table
        unsettled = self._topology.moves.unsettled
        return sorted(
            key for key in unsettled if key_slot(key) == slot and table.find(key) == ABSENT
        )

    def _keys_in(self, slot: int, limit: int) -> list[bytes]:
        return (self._deleted_unsettled(slot) + self._db.store.keys_in_slot(slot, limit))[:limit]

    def _count_keys(self, call: Call, argv: list[bytes]) -> Reply:
        slot = parse_int(argv[2])
        if not 0 <= slot < SLOT_COUNT:
            raise CommandError("ERR Invalid slot")
        call.client.output_shows_data = True
        return self._db.store.count_in_slot(slot) + len(self._deleted_unsettled(slot))

    def _get_keys(self, call: Call, argv: list[bytes]) -> Reply:
        slot, limit = parse_int(argv[2]), parse_int(argv[3])
        if not 0 <= slot < SLOT_COUNT or limit < 0:
            raise CommandError("ERR Invalid slot or number of keys")
        # A tool that is told a slot is empty goes on to hand it over.
        call.client.output_shows_data = True
        return self._keys_in(slot, limit)

    def _trim_slots(self, call: Call, argv: list[bytes]) -> Reply:
        if argv[1].lower() != b"ranges":
            raise CommandError("ERR missing ranges argument")
        count = to_int(argv[2])
        if count is None or 2 * count != len(argv) - 3:
            raise CommandError("ERR invalid number of ranges")
        slots = parse_ranges(argv[3:])
        topology = self._topology
        served = slots & (topology.my_master().slots | topology.moves.staged)
        if served and not call.from_primary:
            raise CommandError(f"ERR the slot {lowest(served)} is served by this node")
        call.replicate_nothing()
        self._trimmer.delete(slots)
        return OK

    def _sync_slots(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) == 6 and argv[2] == FENCE and self._topology.shard(argv[3]):
            self._fence.admit(call.client, argv[3], (parse_int(argv[4]), parse_int(argv[5])))
            return OK
        if not call.from_primary:
            raise CommandError(
                "ERR CLUSTER SYNCSLOTS subcommands are only allowed for internal clients"
            )
        # A master that runs Redis describes its tasks with other options, for STATUS alone.
        if len(argv) == 5 and argv[3] == STATE_NAME:
            self._move_log.adopt(argv[4])
        return OK


def _listed_slots(argv: list[bytes], unavailable: int, state: str) -> int:
    name = argv[1].lower()
    if not name.endswith(b"range"):
        runs = [(word, word) for word in argv[2:]]
        for word in argv[2:]:
            parse_slot(word)
    elif len(argv) % 2:
        raise wrong_arity(b"cluster|" + name)
    else:
        runs = list(zip(argv[2::2], argv[3::2], strict=True))
    slots = 0
    for first, last in runs:
        run = parse_range(first, last)
        if run & unavailable:
            raise CommandError(f"ERR Slot {lowest(run & unavailable)} is already {state}")
        slots = add_once(slots, run)
    return slots
