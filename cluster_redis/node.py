"""One node: the engine, and the subsystems that its settings call for."""

from collections.abc import Callable

from cluster_redis.admin.administration import Administration
from cluster_redis.cluster.standalone import install_standalone
from cluster_redis.config.settings import Config, ConfigError
from cluster_redis.controls import Controls
from cluster_redis.engine.active_expiry import ActiveExpiry
from cluster_redis.engine.client_budget import ClientBudget
from cluster_redis.engine.connection import Connections
from cluster_redis.engine.eviction import Eviction
from cluster_redis.engine.listeners import Listeners
from cluster_redis.engine.parts import Engine
from cluster_redis.engine.table import data_commands
from cluster_redis.engine.transactions import Transactions
from cluster_redis.persistence.commands import StorageCommands
from cluster_redis.persistence.dump_restore import DumpCommands
from cluster_redis.persistence.persistence import Persistence
from cluster_redis.persistence.restatement import restate_keys
from cluster_redis.replication.commands import ReplicationCommands
from cluster_redis.replication.replication import Replication
from cluster_redis.scripting.scripting import Scripting
from servers.core.host import Fatal, Host


class Node:
    """Subsystems meet only here: each gets the engine, and those others that it needs."""

    def __init__(
        self,
        host: Host,
        config: Config,
        on_listening: Callable[[], object] = lambda: None,
        on_ready: Callable[[], object] = lambda: None,
    ) -> None:
        self._on_listening = on_listening
        self._on_ready = on_ready
        self.engine = Engine(host, config)
        self.listeners = Listeners(host, config, Connections(self.engine))
        try:
            self._install_commands()
            self._install_administration()
            if config.sentinel_mode:
                self._install_sentinel()
            else:
                self._install_scripting()
                self._install_storage()
                self._install_cluster()
            self.engine.commands.apply_renames()
            self.admin.access.load_configured_users()
            self._start()
        except ConfigError as error:
            raise Fatal(str(error)) from None

    def _install_commands(self) -> None:
        engine = self.engine
        engine.commands.add(engine.shutdown.commands())
        if not engine.config.sentinel_mode:
            engine.commands.add(data_commands())
            engine.commands.add(Transactions(engine).commands())
            ActiveExpiry(engine)
            Eviction(engine)
        Controls(engine)

    def _install_administration(self) -> None:
        """Users, pub/sub, tracking, and the connection and server commands."""
        self.admin = Administration(self.engine, ClientBudget(self.engine))

    def _install_sentinel(self) -> None:
        """Watching other nodes, in place of holding data."""
        from cluster_redis.sentinel.sentinel import Sentinel

        self.sentinel = Sentinel(self.engine, self.admin.broker.publish)

    def _install_scripting(self) -> None:
        """Lua scripts and functions."""
        self.scripting = Scripting(self.engine, self.admin.access.permits)

    def _install_storage(self) -> None:
        """Snapshots, the append-only file and replication."""
        engine = self.engine
        self.persistence = Persistence(engine, self.scripting.libraries)
        self.replication = Replication(engine, self.persistence)
        engine.commands.add(DumpCommands(self.persistence.dataset).commands())
        engine.executor.restate_keys = restate_keys
        StorageCommands(engine, self.persistence).install()
        ReplicationCommands(engine, self.replication, self.persistence.aof).install()

    def _install_cluster(self) -> None:
        """Slots and the cluster bus."""
        if not self.engine.config.cluster_enabled:
            install_standalone(self.engine)
            return
        from cluster_redis.cluster.cluster import Cluster

        self.cluster = Cluster(self.engine, self.replication, self.admin.broker)
        self.admin.hotkeys.owns_slot = self.cluster.serves

    def _start(self) -> None:
        self.listeners.open()
        self._on_listening()
        self.engine.host.log.notice("Server initialized")
        if self.engine.config.sentinel_mode:
            self._announce_ready()
        else:
            self.replication.start(self._announce_ready)

    def _announce_ready(self) -> None:
        for kind in self.listeners.kinds():
            self.engine.host.log.notice(f"Ready to accept connections {kind}")
        self._on_ready()
