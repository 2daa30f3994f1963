"""CLUSTER MIGRATION."""

from cluster_redis.cluster.commands.arguments import parse_ranges
from cluster_redis.cluster.resharding.resharding import Resharding
from cluster_redis.cluster.resharding.tasks import Task
from cluster_redis.cluster.slot_sets import ranges
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Handler
from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.resp.reply import Reply


class MigrationCommand:
    def __init__(self, topology: Topology, resharding: Resharding) -> None:
        self._topology = topology
        self._resharding = resharding

    def handlers(self) -> dict[bytes, Handler]:
        return {b"migration": self._migration}

    def _migration(self, call: Call, argv: list[bytes]) -> Reply:
        action = argv[2].lower()
        if action == b"import":
            return self._import(call, argv)
        if action == b"status":
            return [task.describe() for task in self._selected(argv)]
        if action == b"cancel":
            is_selected = self._resharding.tasks.active in self._selected(argv)
            return int(is_selected and self._resharding.cancel_task("cancelled by a user"))
        raise CommandError("ERR unknown argument")

    def _selected(self, argv: list[bytes]) -> list[Task]:
        selector = argv[3].lower()
        if selector not in (b"all", b"id"):
            raise CommandError("ERR unknown argument")
        if len(argv) != (4 if selector == b"all" else 5):
            raise wrong_arity(b"cluster|migration")
        tasks = self._resharding.tasks.everything()
        return [task for task in tasks if selector == b"all" or task.id == argv[4]]

    def _import(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) % 2 == 0:
            raise wrong_arity(b"cluster|migration")
        slots = parse_ranges(argv[3:])
        topology = self._topology
        moves = topology.moves
        if not topology.myself.is_master:
            raise CommandError("ERR slot migration not allowed on replica.")
        if moves.migrating or moves.importing:
            raise CommandError("ERR all slot states must be STABLE to start a slot migration task.")
        for first, last in ranges(slots & moves.staged):
            raise CommandError(f"ERR overlapping import exists for slot range: {first}-{last}")
        if moves.staged or self._resharding.tasks.active is not None:
            raise CommandError("ERR another ASM task is already in progress")
        call.client.output_shows_data = True
        return self._resharding.importer.start(slots).id
