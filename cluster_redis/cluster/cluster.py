"""The parts of a cluster node, put together, and the order in which they take their steps."""

from typing import Final

from cluster_redis.cluster import wire
from cluster_redis.cluster.agenda import Agenda
from cluster_redis.cluster.async_rules import AsyncRules
from cluster_redis.cluster.bus import Bus
from cluster_redis.cluster.commands.connection import connection_handlers
from cluster_redis.cluster.commands.debug import BusDebug
from cluster_redis.cluster.commands.migration import MigrationCommand
from cluster_redis.cluster.commands.nodes import NodeCommands
from cluster_redis.cluster.commands.slot_stats import SlotStats
from cluster_redis.cluster.commands.slots import SlotCommands
from cluster_redis.cluster.commands.table import declare
from cluster_redis.cluster.commands.views import Views
from cluster_redis.cluster.election import Election
from cluster_redis.cluster.failures import FailureDetector
from cluster_redis.cluster.health import Health
from cluster_redis.cluster.heartbeats import Heartbeats
from cluster_redis.cluster.identity import Identity
from cluster_redis.cluster.listener import HeartbeatListener
from cluster_redis.cluster.manual_failover import ManualFailover
from cluster_redis.cluster.membership import Membership
from cluster_redis.cluster.ownership import Ownership
from cluster_redis.cluster.relay import Relay
from cluster_redis.cluster.replica_migration import ReplicaMigration
from cluster_redis.cluster.replication_hooks import ClusterHooks
from cluster_redis.cluster.resharding.resharding import Resharding
from cluster_redis.cluster.role import Role
from cluster_redis.cluster.routing import Router
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.slot_sets import holds
from cluster_redis.cluster.sync.sync_rules import SyncRules
from cluster_redis.cluster.topology import Topology
from cluster_redis.cluster.voter import Voter
from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.admission import STAGE_CLUSTER
from cluster_redis.engine.parts import Engine
from cluster_redis.pubsub.broker import Broker
from cluster_redis.replication.replication import Replication
from servers.core.host import Fatal

_TICK_MS: Final = 100
_MIN_TICK_MS: Final = 10
_BUS_SETTINGS: Final = (
    "bind tls-cluster tls-cert-file tls-key-file tls-key-file-pass tls-ca-cert-file "
    "tls-ca-cert-dir tls-protocols tls-ciphers"
)


class Cluster:
    """Messages and commands change the topology; a step then acts on the state that it finds."""

    def __init__(self, engine: Engine, replication: Replication, broker: Broker) -> None:
        host, config = engine.host, engine.config
        if config.replicaof is not None:
            raise ConfigError("replicaof directive not allowed in cluster mode")
        self._engine = engine
        self._is_loaded = False
        agenda = self._agenda = Agenda(host.clock, self._step)
        topology = self.topology = Topology(host, agenda)
        self._identity = Identity(host, config, topology)
        topology.set_trait(wire.LOADING, True)

        bus = self.bus = Bus(host, config, topology, replication.offset)
        heartbeats = self._heartbeats = Heartbeats(host, config, topology, bus)
        rules: Rules
        if config.cluster_sync_replication:
            rules = SyncRules(engine, replication, topology, heartbeats, agenda)
        else:
            rules = AsyncRules(engine, replication, topology, bus, agenda)
        self.rules = heartbeats.rules = rules

        failures = self._failures = FailureDetector(host, config, topology, bus, agenda)
        membership = self._membership = Membership(host, config, topology, bus, failures)
        role = self._role = Role(engine, replication, topology, rules)
        ownership = Ownership(host.log, config, topology, bus, role, rules)
        HeartbeatListener(topology, bus, heartbeats, membership, failures, ownership, rules, agenda)
        Voter(host, config, topology, bus, ownership, rules)
        manual = self._manual = ManualFailover(engine, topology, bus, heartbeats, agenda)
        self._election = Election(host, config, topology, bus, role, manual, rules, agenda)
        self._replica_migration = ReplicaMigration(host.clock, config, topology, role)
        self.health = Health(host, config, topology, rules, agenda)
        self._router = Router(engine, topology, self.health, rules)
        self.resharding = Resharding(engine, replication, topology, bus, ownership, rules, agenda)
        self._relay = Relay(broker, topology, bus)
        self._slot_stats = SlotStats(engine, topology)

        move_log = self.resharding.move_log
        replication.hooks = ClusterHooks(
            self._on_loaded, role, manual, heartbeats, move_log, rules, agenda
        )
        self._install(ownership)
        role.apply()

    def _install(self, ownership: Ownership) -> None:
        engine, topology, bus, rules = self._engine, self.topology, self.bus, self.rules
        handlers = (
            Views(engine, topology, bus, self.health, self._failures, self._info).handlers()
            | NodeCommands(
                topology, bus, self._membership, self._role, self._manual, rules
            ).handlers()
            | SlotCommands(engine, topology, self.resharding, ownership, rules).handlers()
            | MigrationCommand(topology, self.resharding).handlers()
            | self._slot_stats.handlers()
            | connection_handlers()
        )
        handlers[b"saveconfig"] = self._identity.save_config
        engine.commands.add(declare(handlers))
        engine.admission.set(STAGE_CLUSTER, self._router)
        BusDebug(engine.reports, topology, bus)
        engine.reports.add_info(
            "clients", lambda: {"cluster_connections": 2 * (len(topology.peers) - 1)}
        )
        engine.reports.on_reset_stats(bus.reset_stats)
        engine.host.at_turn_end(self._save)
        self._listen()
        engine.config.on_change(self._listen, *_BUS_SETTINGS.split())
        engine.config.on_change(self._agenda.soon, "min-replicas-to-write", "cluster-node-timeout")

    def serves(self, slot: int) -> bool:
        return holds(self.topology.my_master().slots, slot)

    def _listen(self) -> None:
        self.bus.listen(self._identity.bus_port)

    def _info(self) -> dict[str, object]:
        return self.resharding.info() | self.rules.info()

    def _on_loaded(self) -> None:
        self._is_loaded = True
        self.topology.set_trait(wire.LOADING, False)
        self.resharding.on_loaded()
        self.rules.on_loaded()
        self.rules.step()

    def _step(self) -> None:
        engine = self._engine
        tick_ms = max(min(engine.config.cluster_node_timeout // 5, _TICK_MS), _MIN_TICK_MS)
        self._agenda.at(engine.host.clock.monotonic_ms() + tick_ms)
        self._membership.step()
        self.bus.maintain()
        self._failures.step()
        if self._is_loaded:
            self._step_with_data()
        self.health.is_ok()
        has_news = self._failures.has_news or self._membership.has_news
        self._failures.has_news = self._membership.has_news = False
        self._heartbeats.step(has_news)
        self.health.seek_answers(self._heartbeats.ping)

    def _step_with_data(self) -> None:
        self._election.step()
        self._replica_migration.step()
        # Blocked clients are told where to go before a demotion would disconnect them.
        self._router.step()
        self.rules.step()
        self._role.step()
        self._manual.step()
        self.resharding.step()
        self._relay.step()
        self._slot_stats.step()

    def _save(self) -> None:
        try:
            self.rules.save()
        except OSError as error:
            raise Fatal(f"Cannot store the in-sync records: {error}") from None
        self._identity.save()
