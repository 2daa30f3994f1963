"""The engine's parts, put together. A subsystem takes from here the few that it needs."""

from typing import final

from cluster_redis.config.settings import Config
from cluster_redis.engine.admission import Admission
from cluster_redis.engine.blocking import Blocking
from cluster_redis.engine.clients import Clients
from cluster_redis.engine.cron import Cron
from cluster_redis.engine.executor import Executor
from cluster_redis.engine.memory import Memory
from cluster_redis.engine.output import Output
from cluster_redis.engine.pauses import Pauses
from cluster_redis.engine.reports import Reports
from cluster_redis.engine.shutdown import Shutdown
from cluster_redis.engine.stats import Stats
from cluster_redis.engine.table import CommandTable
from cluster_redis.engine.watches import TransactionCleanup, Watches
from cluster_redis.keyspace.keyspace import Keyspace
from servers.core.host import Host


@final
class Engine:
    """It has no behaviour of its own, and knows of no subsystem."""

    def __init__(self, host: Host, config: Config) -> None:
        self.host = host
        self.config = config
        self.run_id = host.secret(20).hex()
        self.started_ms = host.clock.monotonic_ms()
        self.stats = Stats()
        self.reports = Reports()
        self.cron = Cron(host.clock, config, self.reports)
        self.keyspace = Keyspace(config, host.random)
        self.memory = Memory(self.keyspace)
        self.commands = CommandTable(config)
        self.clients = Clients(host, config, self.keyspace)
        self.admission = Admission()
        self.watches = Watches(self.keyspace)
        self.blocking = Blocking(host.clock, self.keyspace, self.clients, self.stats)
        self.pauses = Pauses(host.clock, self.keyspace.view, self.admission, self.blocking)
        self.output = Output(host, config, self.clients, self.admission, self.stats)
        self.shutdown = Shutdown(host, config, self.admission, self.blocking, self.pauses)
        self.executor = Executor(
            host,
            config,
            self.keyspace,
            self.commands,
            self.admission,
            self.blocking,
            self.watches,
            self.stats,
        )

        self.clients.observe(TransactionCleanup(self.watches))
        self.cron.every_tick(self.memory.measure)
        self.cron.every_tick(self.keyspace.free_retired)
        self.reports.on_reset_stats(self.stats.reset)
        self.reports.on_reset_stats(self.keyspace.stats.reset)
        self.reports.on_reset_stats(self.commands.reset_stats)
        self.executor.read_clock()
