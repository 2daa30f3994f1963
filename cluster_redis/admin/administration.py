"""Users, pub/sub, reports and the commands over them, put together for one node."""

from cluster_redis.acl.access import AccessControl
from cluster_redis.acl.commands import AclCommands
from cluster_redis.admin import server
from cluster_redis.admin.clients import ClientCommands
from cluster_redis.admin.configuration import ConfigCommands
from cluster_redis.admin.connection import ConnectionCommands
from cluster_redis.admin.debug import DebugCommands
from cluster_redis.admin.introspection import Introspection
from cluster_redis.engine.client_budget import ClientBudget
from cluster_redis.engine.parts import Engine
from cluster_redis.observe.client_lines import ClientLines
from cluster_redis.observe.command_info import CommandInfo
from cluster_redis.observe.hotkeys import HotKeys
from cluster_redis.observe.info import Info
from cluster_redis.observe.keyspace_info import KeyspaceInfo
from cluster_redis.observe.latency import LatencyMonitor
from cluster_redis.observe.latency_commands import LatencyCommands
from cluster_redis.observe.memory import MemoryReport
from cluster_redis.observe.monitor import Monitors
from cluster_redis.observe.server_info import ServerInfo
from cluster_redis.observe.slowlog import SlowLog
from cluster_redis.pubsub.broker import Broker
from cluster_redis.pubsub.commands import PubSubCommands
from cluster_redis.pubsub.notifications import Notifier
from cluster_redis.pubsub.tracking import Tracking
from cluster_redis.pubsub.tracking_commands import TrackingCommands


class Administration:
    def __init__(self, engine: Engine, budget: ClientBudget) -> None:
        self.broker = Broker(budget)
        self.hotkeys = HotKeys(engine)
        self._install_reports(engine, budget)
        tracking = Tracking(engine, budget)
        lines = ClientLines(engine.host.clock, engine.output, self.broker, tracking)
        self.access = AccessControl(engine, self.broker, lines.describe)
        Notifier(engine.config, engine.keyspace.journal, self.broker)
        pubsub = PubSubCommands(self.broker)
        engine.clients.observe(pubsub)
        configuration = ConfigCommands(engine)
        caching = TrackingCommands(tracking, engine.clients).subcommands()

        table = engine.commands
        table.add(ConnectionCommands(self.access, engine.clients).commands())
        table.add(ClientCommands(engine, self.access, lines).commands(caching))
        table.add(AclCommands(self.access, table, engine.host).commands())
        table.add(pubsub.commands())
        table.add(configuration.commands())
        table.add(Introspection(table).commands())
        table.add(DebugCommands(engine, configuration).commands())
        table.add(server.COMMANDS)

    def _install_reports(self, engine: Engine, budget: ClientBudget) -> None:
        latency = LatencyMonitor(engine.config, engine.host.clock)
        engine.reports.on_latency = latency.record
        ServerInfo(engine, self.broker)
        KeyspaceInfo(engine)
        slowlog = SlowLog(engine, latency)
        CommandInfo(engine, slowlog)

        table = engine.commands
        table.add(Info(engine.reports).commands())
        table.add(Monitors(engine, budget).commands())
        table.add(slowlog.commands())
        table.add(LatencyCommands(latency, table).commands())
        table.add(MemoryReport(engine).commands())
        table.add(self.hotkeys.commands())
