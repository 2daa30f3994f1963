"""The current value of every setting that has an effect, under its directive's name."""

import os.path
from collections.abc import Callable
from typing import NamedTuple


class ConfigError(Exception):
    """A setting cannot take a value. The message is the reason, fit to show to the user."""


class Line(NamedTuple):
    """A line that its own subsystem interprets: the words after the directive, and its place."""

    words: list[bytes]
    origin: str

    def error(self, reason: str) -> ConfigError:
        return ConfigError(f"{self.origin}: {reason}")


class BufferLimit(NamedTuple):
    hard_bytes: int
    soft_bytes: int
    soft_seconds: int


class Config:
    """Starts with Redis's defaults. Enumerated values are lower-case; "" means "not set"."""

    def __init__(self) -> None:
        self.file = ""  # The absolute path of the file that was loaded.
        self.sentinel_mode = False
        self.given: set[str] = set()  # Directives set by a file, a flag or CONFIG SET.
        self.inert: dict[str, object] = {}  # Values of the directives that have no attribute.
        self.watchers: list[tuple[tuple[str, ...], Callable[[], None]]] = []
        # What CONFIG REWRITE writes for a directive whose state lives elsewhere, as lines of words.
        self.line_sources: dict[str, Callable[[], list[list[bytes]]]] = {}
        self.sentinel_lines: list[Line] = []
        self.user_lines: list[Line] = []
        self.rename_command_lines: list[Line] = []

        # Process
        self.daemonize = False
        self.supervised = "no"
        self.pidfile = ""
        self.logfile = ""
        self.loglevel = "notice"
        self.syslog_enabled = False
        self.syslog_ident = "redis"
        self.syslog_facility = "local0"
        self.dir = "."
        self.databases = 16
        self.hz = 10
        self.shutdown_timeout = 10
        self.shutdown_on_sigint: list[str] = []  # Of save, nosave, now and force.
        self.shutdown_on_sigterm: list[str] = []

        # Network
        self.bind = ["*", "-::*"]  # A leading "-" marks an address that may be unavailable.
        self.bind_source_addr = ""
        self.port = 6379
        self.unixsocket = ""
        self.unixsocketperm = 0
        self.timeout = 0
        self.maxclients = 10000
        self.proto_max_bulk_len = 512 << 20
        self.client_query_buffer_limit = 1 << 30
        self.client_output_buffer_limit = {
            "normal": BufferLimit(0, 0, 0),
            "slave": BufferLimit(256 << 20, 64 << 20, 60),
            "pubsub": BufferLimit(32 << 20, 8 << 20, 60),
        }

        # TLS
        self.tls_port = 0
        self.tls_cert_file = ""
        self.tls_key_file = ""
        self.tls_key_file_pass = ""
        self.tls_client_cert_file = ""
        self.tls_client_key_file = ""
        self.tls_client_key_file_pass = ""
        self.tls_ca_cert_file = ""
        self.tls_ca_cert_dir = ""
        self.tls_auth_clients = "yes"
        self.tls_auth_clients_user = "off"  # Or "CN".
        self.tls_protocols = ""
        self.tls_ciphers = ""
        self.tls_replication = False
        self.tls_cluster = False

        # Access
        self.protected_mode = True
        self.requirepass = b""
        self.aclfile = ""
        self.acllog_max_len = 128
        self.acl_pubsub_default = "resetchannels"
        self.enable_protected_configs = "no"
        self.enable_debug_command = "no"
        self.enable_module_command = "no"

        # Memory and expiry
        self.maxmemory = 0
        self.maxmemory_policy = "noeviction"
        self.maxmemory_samples = 5
        self.maxmemory_eviction_tenacity = 10
        self.maxmemory_clients = 0  # Negative: that percentage of maxmemory.
        self.lfu_log_factor = 10
        self.lfu_decay_time = 1
        self.active_expire_effort = 1
        self.lazyexpire_nested_arbitrary_keys = True

        # Data types
        self.hash_max_listpack_entries = 512
        self.hash_max_listpack_value = 64
        self.list_max_listpack_size = -2
        self.set_max_intset_entries = 512
        self.set_max_listpack_entries = 128
        self.set_max_listpack_value = 64
        self.zset_max_listpack_entries = 128
        self.zset_max_listpack_value = 64
        self.hll_sparse_max_bytes = 3000
        self.stream_node_max_bytes = 4096
        self.stream_node_max_entries = 100
        self.stream_idmp_duration = 100
        self.stream_idmp_maxsize = 100
        self.array_slice_size = 4096
        self.array_sparse_kmin = 5
        self.array_sparse_kmax = 10
        self.locale_collate = ""

        # Scripts
        self.busy_reply_threshold = 5000

        # Observation
        self.notify_keyspace_events = 0  # Bits from `cluster_redis.config.events`.
        self.tracking_table_max_keys = 1_000_000
        self.slowlog_log_slower_than = 10000
        self.slowlog_max_len = 128
        self.slowlog_entry_max_argc = 32
        self.slowlog_entry_max_string_len = 128
        self.latency_monitor_threshold = 0
        self.latency_tracking = True
        self.latency_tracking_info_percentiles = [50.0, 99.0, 99.9]

        # Snapshots
        self.save = [(3600, 1), (300, 100), (60, 10000)]  # Seconds and changes.
        self.dbfilename = "dump.rdb"
        self.stop_writes_on_bgsave_error = True
        self.rdbcompression = True
        self.rdbchecksum = True
        self.rdb_del_sync_files = False
        self.rdb_key_save_delay = 0
        self.key_load_delay = 0
        self.loading_process_events_interval_bytes = 512 << 10

        # Append-only file
        self.appendonly = False
        self.appendfilename = "appendonly.aof"
        self.appenddirname = "appendonlydir"
        self.appendfsync = "everysec"
        self.no_appendfsync_on_rewrite = False
        self.auto_aof_rewrite_percentage = 100
        self.auto_aof_rewrite_min_size = 64 << 20
        self.aof_load_truncated = True
        self.aof_load_corrupt_tail_max_size = 0
        self.aof_use_rdb_preamble = True
        self.aof_timestamp_enabled = False
        self.aof_disable_auto_gc = False

        # Replication
        self.replicaof: tuple[str, int] | None = None  # Kept current by the REPLICAOF command.
        self.masterauth = b""
        self.masteruser = b""
        self.replica_serve_stale_data = True
        self.replica_read_only = True
        self.replica_priority = 100
        self.replica_announced = True
        self.replica_announce_ip = ""
        self.replica_announce_port = 0
        self.replica_ignore_maxmemory = True
        self.replica_ignore_disk_write_errors = False
        self.propagation_error_behavior = "ignore"
        self.repl_diskless_sync = True
        self.repl_diskless_sync_delay = 0  # Redis waits 5 s for more replicas to arrive.
        self.repl_diskless_sync_max_replicas = 0
        self.repl_diskless_load = "disabled"
        self.repl_ping_replica_period = 10
        self.repl_timeout = 60
        self.repl_backlog_size = 1 << 20
        self.repl_backlog_ttl = 3600
        self.min_replicas_to_write = 0
        self.min_replicas_max_lag = 10

        # Cluster
        self.cluster_enabled = False
        self.cluster_config_file = "nodes.conf"
        self.cluster_port = 0
        self.cluster_node_timeout = 15000
        self.cluster_ping_interval = 0
        self.cluster_sync_replication = False
        self.cluster_replica_validity_factor = 10
        self.cluster_replica_no_failover = False
        self.cluster_migration_barrier = 1
        self.cluster_allow_replica_migration = True
        self.cluster_require_full_coverage = True
        self.cluster_allow_reads_when_down = False
        self.cluster_allow_pubsubshard_when_down = True
        self.cluster_link_sendbuf_limit = 0
        self.cluster_announce_ip = ""
        self.cluster_announce_port = 0
        self.cluster_announce_tls_port = 0
        self.cluster_announce_bus_port = 0
        self.cluster_announce_hostname = ""
        self.cluster_announce_human_nodename = ""
        self.cluster_preferred_endpoint_type = "ip"
        self.cluster_slot_stats_enabled: list[str] = []  # Of cpu, net and mem.
        self.cluster_slot_migration_handoff_max_lag_bytes = 1 << 20
        self.cluster_slot_migration_write_pause_timeout = 10000
        self.cluster_slot_migration_max_archived_tasks = 32

    def mode(self) -> str:
        if self.sentinel_mode:
            return "sentinel"
        return "cluster" if self.cluster_enabled else "standalone"

    def path(self, name: str) -> str:
        """Where a configured file is. Nodes may share a process, so none changes directory."""
        return name if self.dir == "." else os.path.join(self.dir, name)

    def on_change(self, callback: Callable[[], None], *directives: str) -> None:
        """Call once after a CONFIG SET has changed any of these directives (first spellings).

        If it raises `ConfigError`, the old values return and it is called again.
        """
        self.watchers.append((directives, callback))
