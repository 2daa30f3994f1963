"""This node's own entry: what its settings make it announce, and the file that remembers it."""

from typing import Final

from cluster_redis.cluster.nodes_file import format_file, parse_file
from cluster_redis.cluster.peer import BUS_PORT_OFFSET, NO_FAILOVER
from cluster_redis.cluster.topology import Topology
from cluster_redis.config.settings import Config, ConfigError
from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import OK, Reply
from servers.core.host import Fatal, Host

_ANNOUNCED: Final = (
    "port tls-port tls-cluster cluster-announce-ip cluster-announce-port cluster-announce-tls-port "
    "cluster-announce-bus-port cluster-announce-hostname cluster-announce-human-nodename "
    "cluster-replica-no-failover cluster-require-full-coverage"
)
_LAZY_SAVE_MS: Final = 100
_LAZY_SAVE_SPACING: Final = 20  # In durations of the last save, which stalled the node.


class Identity:
    def __init__(self, host: Host, config: Config, topology: Topology) -> None:
        self._host = host
        self._config = config
        self._topology = topology
        self._path = config.path(config.cluster_config_file)
        self._lazy_save_ms = 0
        self._announced_ip = ""
        self.bus_port = config.cluster_port or (
            (config.tls_port if config.tls_cluster else config.port) + BUS_PORT_OFFSET
        )
        if self.bus_port > 65535:
            raise ConfigError(
                "Redis port number too high. The cluster bus uses the port 10,000 higher, so it "
                "must be 55535 or less, unless cluster-port is set."
            )
        try:
            self._load()
        except OSError as error:
            raise Fatal(f"Cannot read the cluster config file {self._path}: {error}") from None
        self._apply_settings()
        self.save()
        config.on_change(self._apply_settings, *_ANNOUNCED.split())

    def _load(self) -> None:
        disk, topology = self._host.disk, self._topology
        # The file itself is replaced at every save, and a lock on it would go with it.
        if not disk.lock(f"{self._path}.lock"):
            raise Fatal(
                f"Sorry, the cluster configuration file {self._path} is already used by a "
                "different Redis Cluster node. Each node needs a cluster-config-file of its own."
            )
        content = disk.read(self._path) if disk.exists(self._path) else b""
        if not content.strip():
            self._host.log.notice(
                f"No cluster configuration found, I'm {topology.myself.id.decode()}"
            )
            return
        try:
            parse_file(topology, content, self._host.clock.monotonic_ms(), self._config.tls_cluster)
        except ValueError as error:
            raise Fatal(f"Corrupted cluster config file {self._path}: {error}") from None
        self._host.log.notice(f"Node configuration loaded, I'm {topology.myself.id.decode()}")

    def _apply_settings(self) -> None:
        config, myself = self._config, self._topology.myself
        myself.tcp_port = config.cluster_announce_port or config.port
        myself.tls_port = config.cluster_announce_tls_port or config.tls_port
        myself.bus_port = config.cluster_announce_bus_port or self.bus_port
        myself.hostname = config.cluster_announce_hostname
        myself.human_name = config.cluster_announce_human_nodename
        if config.cluster_announce_ip != self._announced_ip:
            myself.ip = self._announced_ip = config.cluster_announce_ip
        myself.flags &= ~NO_FAILOVER
        myself.flags |= NO_FAILOVER if config.cluster_replica_no_failover else 0
        self._topology.changed()

    def save(self) -> None:
        """Call before a turn's bytes leave, so that a vote is on disk before it is cast."""
        topology = self._topology
        if not topology.should_save:
            return
        if topology.must_save or self._host.clock.monotonic_ms() >= self._lazy_save_ms:
            try:
                self._write()
            except OSError as error:
                raise Fatal(
                    f"Cannot update the cluster config file {self._path}: {error}"
                ) from None

    def save_config(self, call: Call, argv: list[bytes]) -> Reply:
        try:
            self._write()
        except OSError as error:
            raise CommandError(
                f"ERR error saving the cluster node config: {error.strerror}"
            ) from None
        return OK

    def _write(self) -> None:
        host, topology = self._host, self._topology
        began_ms = host.clock.monotonic_ms()
        host.disk.replace(self._path, format_file(topology, host.clock, self._config.tls_cluster))
        topology.must_save = topology.should_save = False
        now_ms = host.clock.monotonic_ms()
        self._lazy_save_ms = now_ms + max(_LAZY_SAVE_MS, _LAZY_SAVE_SPACING * (now_ms - began_ms))
