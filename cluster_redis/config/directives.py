"""Every directive: its spellings, its kind of value, and what this server does with it."""

from typing import Any, Final

from cluster_redis.config import checks, kinds
from cluster_redis.config.kinds import INT_MAX, LONG_MAX, Choice, Integer, Kind, Memory, Text
from cluster_redis.config.settings import Config, ConfigError

FIXED: Final = 1  # Set at start-up only.
HIDDEN: Final = 2  # CONFIG GET gives it only when asked by exact name.
SECRET: Final = 4  # Kept out of SLOWLOG and error messages.
PROTECTED: Final = 8  # CONFIG SET needs `enable-protected-configs`.
NOT_WHILE_LOADING: Final = 16
INERT: Final = 32  # Tunes internals of the C implementation: accepted, and without effect.
REFUSED: Final = 64  # Only its default is accepted.


class Directive:
    def __init__(self, names: str, kind: Kind[Any], flags: int = 0, default: object = None) -> None:
        """Only inert and refused directives state a default; `Config` has the others'."""
        self.name, *self.aliases = names.split()
        self.attribute = self.name.replace("-", "_")
        self.kind = kind
        self.flags = flags
        self.honoured = not flags & (INERT | REFUSED)
        self._default = default

    def read(self, config: Config) -> object:
        if self.honoured:
            return getattr(config, self.attribute)
        return config.inert.get(self.name, self._default)

    def write(self, config: Config, value: object) -> None:
        if self.honoured:
            setattr(config, self.attribute, value)
        else:
            config.inert[self.name] = value

    def parse(self, config: Config, words: list[str]) -> object:
        if len(words) != 1 and not self.kind.many_words:
            raise ConfigError("wrong number of arguments")
        value = self.kind.parse(words, self.read(config))
        if self.flags & REFUSED and value != self._default:
            raise ConfigError(f"{self.name} is not supported by this server")
        return value

    def show(self, config: Config) -> str:
        return self.kind.show(self.read(config))


_BOOL: Final = kinds.YesNo()
_TEXT: Final = Text()
_BINARY: Final = kinds.Binary()
_INT: Final = Integer()
_SIGNED: Final = Integer(-INT_MAX - 1)
_LONG: Final = Integer(0, LONG_MAX)
_PORT: Final = Integer(0, 65535)
_SIZE: Final = Memory()
_GUARD: Final = Choice("no yes local")
_POLICIES: Final = Choice(
    "volatile-lru volatile-lfu volatile-random volatile-ttl volatile-lrm "
    "allkeys-lru allkeys-lfu allkeys-random allkeys-lrm noeviction"
)
_FACILITIES: Final = Choice("user local0 local1 local2 local3 local4 local5 local6 local7")

DIRECTIVES: Final = [
    # Process
    Directive("daemonize", _BOOL, FIXED),
    Directive("supervised", Choice("systemd auto no"), FIXED),
    Directive("pidfile", _TEXT, FIXED),
    Directive("logfile", _TEXT, FIXED),
    Directive("loglevel", Choice("debug verbose notice warning nothing")),
    Directive("syslog-enabled", _BOOL, FIXED),
    Directive("syslog-ident", _TEXT, FIXED),
    Directive("syslog-facility", _FACILITIES, FIXED),
    Directive("dir", _TEXT, PROTECTED | NOT_WHILE_LOADING),
    Directive("databases", Integer(1), FIXED),
    Directive("hz", kinds.Hertz()),
    Directive("shutdown-timeout", _INT),
    Directive("shutdown-on-sigint", kinds.ShutdownOptions()),
    Directive("shutdown-on-sigterm", kinds.ShutdownOptions()),
    # Network
    Directive("bind", kinds.Addresses()),
    Directive("bind-source-addr", _TEXT),
    Directive("port", _PORT),
    Directive("unixsocket", _TEXT, FIXED),
    Directive("unixsocketperm", kinds.Permissions(), FIXED),
    Directive("timeout", _INT),
    Directive("maxclients", Integer(1, 2**32 - 1)),
    Directive("proto-max-bulk-len", Memory(1 << 20)),
    Directive("client-query-buffer-limit", Memory(1 << 20)),
    Directive("client-output-buffer-limit", kinds.BufferLimits()),
    # TLS
    Directive("tls-port", _PORT),
    Directive("tls-cert-file", _TEXT),
    Directive("tls-key-file", _TEXT),
    Directive("tls-key-file-pass", _TEXT, SECRET),
    Directive("tls-client-cert-file", _TEXT),
    Directive("tls-client-key-file", _TEXT),
    Directive("tls-client-key-file-pass", _TEXT, SECRET),
    Directive("tls-ca-cert-file", _TEXT),
    Directive("tls-ca-cert-dir", _TEXT),
    Directive("tls-auth-clients", Choice("no yes optional")),
    Directive("tls-auth-clients-user", Choice("CN off")),
    Directive("tls-protocols", Text(checks.tls_protocols)),
    Directive("tls-ciphers", _TEXT),
    Directive("tls-replication", _BOOL),
    Directive("tls-cluster", _BOOL),
    # Access
    Directive("protected-mode", _BOOL),
    Directive("requirepass", _BINARY, SECRET),
    Directive("aclfile", _TEXT, FIXED),
    Directive("acllog-max-len", _LONG),
    Directive("acl-pubsub-default", Choice("allchannels resetchannels")),
    Directive("enable-protected-configs", _GUARD, FIXED),
    Directive("enable-debug-command", _GUARD, FIXED),
    Directive("enable-module-command", _GUARD, FIXED),
    # Memory and expiry
    Directive("maxmemory", _SIZE),
    Directive("maxmemory-policy", _POLICIES),
    Directive("maxmemory-samples", Integer(1, 64)),
    Directive("maxmemory-eviction-tenacity", Integer(0, 100)),
    Directive("maxmemory-clients", kinds.MemoryOrPercent()),
    Directive("lfu-log-factor", _INT),
    Directive("lfu-decay-time", _INT),
    Directive("active-expire-effort", Integer(1, 10)),
    Directive("lazyexpire-nested-arbitrary-keys", _BOOL, HIDDEN),
    # Data types
    Directive("hash-max-listpack-entries hash-max-ziplist-entries", _LONG),
    Directive("hash-max-listpack-value hash-max-ziplist-value", _SIZE),
    Directive("list-max-listpack-size list-max-ziplist-size", _SIGNED),
    Directive("set-max-intset-entries", _LONG),
    Directive("set-max-listpack-entries", _LONG),
    Directive("set-max-listpack-value", _LONG),
    Directive("zset-max-listpack-entries zset-max-ziplist-entries", _LONG),
    Directive("zset-max-listpack-value zset-max-ziplist-value", _SIZE),
    Directive("hll-sparse-max-bytes", _SIZE),
    Directive("stream-node-max-bytes", _SIZE),
    Directive("stream-node-max-entries", _LONG),
    Directive("stream-idmp-duration", Integer(1, 86400)),
    Directive("stream-idmp-maxsize", Integer(1, 10000)),
    Directive("array-slice-size", kinds.PowerOfTwo(256, 65536)),
    Directive("array-sparse-kmin", Integer(0, 256)),
    Directive("array-sparse-kmax", Integer(0, 256)),
    Directive("locale-collate", Text(checks.bytewise_locale)),
    # Scripts
    Directive("busy-reply-threshold lua-time-limit", _LONG),
    # Observation
    Directive("notify-keyspace-events", kinds.EventClasses()),
    Directive("tracking-table-max-keys", _LONG),
    Directive("slowlog-log-slower-than", Integer(-1, LONG_MAX)),
    Directive("slowlog-max-len", _LONG),
    Directive("slowlog-entry-max-argc", Integer(2)),
    Directive("slowlog-entry-max-string-len", Integer(1, LONG_MAX)),
    Directive("latency-monitor-threshold", _LONG),
    Directive("latency-tracking", _BOOL),
    Directive("latency-tracking-info-percentiles", kinds.Percentiles()),
    # Snapshots
    Directive("save", kinds.SavePoints()),
    Directive("dbfilename", Text(checks.base_name("dbfilename", "filename")), PROTECTED),
    Directive("stop-writes-on-bgsave-error", _BOOL),
    Directive("rdbcompression", _BOOL),
    Directive("rdbchecksum", _BOOL, FIXED),
    Directive("rdb-del-sync-files", _BOOL),
    Directive("rdb-key-save-delay", _SIGNED, HIDDEN),
    Directive("key-load-delay", _SIGNED, HIDDEN),
    Directive("loading-process-events-interval-bytes", Integer(1024), HIDDEN),
    # Append-only file
    Directive("appendonly", _BOOL),
    Directive("appendfilename", Text(checks.base_name("appendfilename", "filename")), FIXED),
    Directive("appenddirname", Text(checks.base_name("appenddirname", "dirname")), FIXED),
    Directive("appendfsync", Choice("everysec always no")),
    Directive("no-appendfsync-on-rewrite", _BOOL),
    Directive("auto-aof-rewrite-percentage", _INT),
    Directive("auto-aof-rewrite-min-size", _SIZE),
    Directive("aof-load-truncated", _BOOL),
    Directive("aof-load-corrupt-tail-max-size", _LONG),
    Directive("aof-use-rdb-preamble", _BOOL),
    Directive("aof-timestamp-enabled", _BOOL),
    Directive("aof-disable-auto-gc", _BOOL, HIDDEN),
    # Replication
    Directive("replicaof slaveof", kinds.Master(), FIXED),
    Directive("masterauth", _BINARY, SECRET),
    Directive("masteruser", _BINARY, SECRET),
    Directive("replica-serve-stale-data slave-serve-stale-data", _BOOL),
    Directive("replica-read-only slave-read-only", _BOOL),
    Directive("replica-priority slave-priority", _INT),
    Directive("replica-announced", _BOOL),
    Directive("replica-announce-ip slave-announce-ip", _TEXT),
    Directive("replica-announce-port slave-announce-port", _PORT),
    Directive("replica-ignore-maxmemory slave-ignore-maxmemory", _BOOL),
    Directive("replica-ignore-disk-write-errors", _BOOL),
    Directive("propagation-error-behavior", Choice("ignore panic panic-on-replicas")),
    Directive("repl-diskless-sync", _BOOL),
    Directive("repl-diskless-sync-delay", _INT),
    Directive("repl-diskless-sync-max-replicas", _INT),
    Directive(
        "repl-diskless-load", Choice("disabled on-empty-db swapdb flushdb"), NOT_WHILE_LOADING
    ),
    Directive("repl-ping-replica-period repl-ping-slave-period", Integer(1)),
    Directive("repl-timeout", Integer(1)),
    Directive("repl-backlog-size", Memory(1)),
    Directive("repl-backlog-ttl", _LONG),
    Directive("min-replicas-to-write min-slaves-to-write", _INT),
    Directive("min-replicas-max-lag min-slaves-max-lag", _INT),
    # Cluster
    Directive("cluster-enabled", _BOOL, FIXED),
    Directive("cluster-config-file", _TEXT, FIXED),
    Directive("cluster-port", _PORT, FIXED),
    Directive("cluster-node-timeout", _LONG),
    Directive("cluster-ping-interval", _LONG, HIDDEN),
    Directive("cluster-sync-replication", _BOOL, FIXED | HIDDEN),
    Directive("cluster-replica-validity-factor cluster-slave-validity-factor", _INT),
    Directive("cluster-replica-no-failover cluster-slave-no-failover", _BOOL),
    Directive("cluster-migration-barrier", _INT),
    Directive("cluster-allow-replica-migration", _BOOL),
    Directive("cluster-require-full-coverage", _BOOL),
    Directive("cluster-allow-reads-when-down", _BOOL),
    Directive("cluster-allow-pubsubshard-when-down", _BOOL),
    Directive("cluster-link-sendbuf-limit", _SIZE),
    Directive("cluster-announce-ip", Text(checks.announced_ip)),
    Directive("cluster-announce-port", _PORT),
    Directive("cluster-announce-tls-port", _PORT),
    Directive("cluster-announce-bus-port", _PORT),
    Directive("cluster-announce-hostname", Text(checks.hostname)),
    Directive("cluster-announce-human-nodename", Text(checks.node_name)),
    Directive("cluster-preferred-endpoint-type", Choice("ip hostname unknown-endpoint")),
    Directive("cluster-slot-stats-enabled", kinds.SlotStatistics()),
    Directive("cluster-slot-migration-handoff-max-lag-bytes", _SIZE),
    Directive("cluster-slot-migration-write-pause-timeout", _LONG),
    Directive("cluster-slot-migration-max-archived-tasks", Integer(1), HIDDEN),
    # Internals of the C implementation
    Directive("activedefrag", _BOOL, INERT, False),
    Directive("active-defrag-cycle-min", Integer(1, 99), INERT, 1),
    Directive("active-defrag-cycle-max", Integer(1, 99), INERT, 25),
    Directive("active-defrag-ignore-bytes", Memory(1), INERT, 100 << 20),
    Directive("active-defrag-max-scan-fields", Integer(1, LONG_MAX), INERT, 1000),
    Directive("active-defrag-threshold-lower", Integer(0, 1000), INERT, 10),
    Directive("active-defrag-threshold-upper", Integer(0, 1000), INERT, 100),
    Directive("activerehashing", _BOOL, INERT, True),
    Directive("always-show-logo", _BOOL, INERT | FIXED, False),
    Directive("aof-rewrite-cpulist aof_rewrite_cpulist", _TEXT, INERT | FIXED, ""),
    Directive("aof-rewrite-incremental-fsync", _BOOL, INERT, True),
    Directive("bgsave-cpulist bgsave_cpulist", _TEXT, INERT | FIXED, ""),
    Directive("bio-cpulist bio_cpulist", _TEXT, INERT | FIXED, ""),
    Directive("cluster-slot-migration-sync-buffer-drain-timeout", _LONG, INERT | HIDDEN, 60000),
    Directive("crash-log-enabled", _BOOL, INERT, True),
    Directive("crash-memcheck-enabled", _BOOL, INERT, True),
    Directive("disable-thp", _BOOL, INERT | FIXED, True),
    Directive("dynamic-hz", _BOOL, INERT, True),
    Directive("hide-user-data-from-log", _BOOL, INERT, False),  # The log never quotes any.
    Directive("ignore-warnings", _TEXT, INERT, ""),
    Directive("io-threads", Integer(1, 128), INERT | FIXED, 1),
    Directive("io-threads-do-reads", _BOOL, INERT | FIXED | HIDDEN, False),
    Directive("jemalloc-bg-thread", _BOOL, INERT, True),
    Directive("lazyfree-lazy-eviction", _BOOL, INERT, False),
    Directive("lazyfree-lazy-expire", _BOOL, INERT, False),
    Directive("lazyfree-lazy-server-del", _BOOL, INERT, False),
    Directive("lazyfree-lazy-user-del", _BOOL, INERT, False),
    Directive("lazyfree-lazy-user-flush", _BOOL, INERT, False),
    Directive("list-compress-depth", _INT, INERT, 0),
    Directive("lookahead", Integer(1), INERT, 16),
    Directive("max-new-connections-per-cycle", Integer(1, 1000), INERT, 10),
    Directive("max-new-tls-connections-per-cycle", Integer(1, 1000), INERT, 1),
    Directive("oom-score-adj", Choice("no yes relative absolute"), INERT, "no"),
    Directive("oom-score-adj-values", kinds.OomScores(), INERT, "0 200 800"),
    Directive("prefetch-batch-max-size", Integer(0, 128), INERT | HIDDEN, 16),
    Directive("proc-title-template", _TEXT, INERT, "{title} {listen-addr} {server-mode}"),
    Directive("rdb-save-incremental-fsync", _BOOL, INERT, True),
    Directive("repl-disable-tcp-nodelay", _BOOL, INERT, False),
    Directive("repl-rdb-channel", _BOOL, INERT | HIDDEN, True),
    Directive("replica-full-sync-buffer-limit", _SIZE, INERT, 0),
    Directive("replica-lazy-flush slave-lazy-flush", _BOOL, INERT, False),
    # Payloads are always checked in full, which is the strictest of the three.
    Directive("sanitize-dump-payload", Choice("no yes clients"), INERT, "no"),
    Directive("server-cpulist server_cpulist", _TEXT, INERT | FIXED, ""),
    Directive("set-proc-title", _BOOL, INERT | FIXED, True),
    Directive("tcp-backlog", _INT, INERT | FIXED, 511),
    Directive("tcp-keepalive", _INT, INERT, 300),
    Directive("tls-session-cache-size", _INT, INERT, 20480),
    Directive("tls-session-cache-timeout", _INT, INERT, 300),
    Directive("tls-session-caching", _BOOL, INERT, True),
    Directive("use-exit-on-panic", _BOOL, INERT | HIDDEN, False),
    Directive("vset-force-single-threaded-execution", _BOOL, INERT, False),
    Directive("watchdog-period", _INT, INERT | HIDDEN, 0),
    # Not supported
    Directive("cluster-compatibility-sample-ratio", Integer(0, 100), REFUSED, 0),
    Directive("key-memory-histograms", _BOOL, REFUSED, False),
    Directive("lua-enable-deprecated-api", _BOOL, REFUSED | FIXED | HIDDEN, False),
    Directive("socket-mark-id", Integer(0, 2**32 - 1), REFUSED | FIXED, 0),
    Directive("tls-ciphersuites", _TEXT, REFUSED, ""),
    Directive("tls-dh-params-file", _TEXT, REFUSED, ""),
    Directive("tls-prefer-server-ciphers", _BOOL, REFUSED, False),
]

BY_NAME: Final = {
    name: directive for directive in DIRECTIVES for name in (directive.name, *directive.aliases)
}

# Redis still reads these from a file, and ignores them.
OBSOLETE: Final = ("list-max-ziplist-entries", "list-max-ziplist-value", "lua-replicate-commands")
