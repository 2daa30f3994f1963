"""The parts of resharding, put together."""

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.migrate.command import Migrate
from cluster_redis.cluster.ownership import Ownership
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.resharding.exporter import Exporter
from cluster_redis.cluster.resharding.handover import Handover
from cluster_redis.cluster.resharding.importer import Importer
from cluster_redis.cluster.resharding.move_log import MoveLog
from cluster_redis.cluster.resharding.safeguards import ClusterSafeguards
from cluster_redis.cluster.resharding.tasks import Tasks
from cluster_redis.cluster.resharding.trimmer import Trimmer
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.replication import Replication


class Resharding:
    def __init__(
        self,
        engine: Engine,
        replication: Replication,
        topology: Topology,
        bus: Bus,
        ownership: Ownership,
        rules: Rules,
        agenda: Agenda,
    ) -> None:
        self._executor = engine.executor
        log = self.move_log = MoveLog(engine, replication, topology, rules, agenda)
        trimmer = self.trimmer = Trimmer(engine, topology, rules, agenda)
        handover = self.handover = Handover(engine, topology, log, trimmer, rules, agenda)
        tasks = self.tasks = Tasks(engine.host.clock, engine.config)
        self.importer = Importer(
            engine, topology, bus, tasks, handover, log, trimmer, rules, agenda
        )
        self.exporter = Exporter(
            engine, topology, bus, tasks, handover, log, ownership, rules, agenda
        )
        self._safeguards = ClusterSafeguards(engine, topology, log, rules)
        Migrate(engine, self._safeguards)
        bus.handlers[wire.TRANSFER] = self._on_transfer

    def on_loaded(self) -> None:
        self.handover.adopt_stray_keys()
        self._safeguards.on_loaded()

    def _on_transfer(self, link: BusLink, sender: Peer, message: wire.Message) -> None:
        words = wire.read_words(message.body)
        if not words:
            raise wire.Malformed("a transfer message is empty")
        if link.inbound:
            self.exporter.on_message(link, sender, words)
        else:
            self.importer.on_message(link, words)

    def step(self) -> None:
        self.exporter.step()
        self.importer.step()
        self.handover.step()
        self._executor.end_step()
        self.move_log.step()
        self.trimmer.step()

    def cancel_task(self, reason: str) -> bool:
        return self.importer.cancel(reason) or self.exporter.cancel(reason)

    def info(self) -> dict[str, object]:
        trimmer = self.trimmer
        return {
            "cluster_slot_migration_active_tasks": int(self.tasks.active is not None),
            "cluster_slot_migration_active_trim_running": int(trimmer.is_running),
            "cluster_slot_migration_active_trim_current_job_keys": trimmer.job_keys,
            "cluster_slot_migration_active_trim_current_job_trimmed": trimmer.job_trimmed,
            "cluster_slot_migration_stats_active_trim_started": trimmer.started,
            "cluster_slot_migration_stats_active_trim_completed": trimmer.completed,
            "cluster_slot_migration_stats_active_trim_cancelled": (
                trimmer.started - trimmer.completed - trimmer.is_running
            ),
        }
