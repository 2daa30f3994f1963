"""One node of the cluster, as this node knows it."""

from typing import Final

from cluster_redis.cluster.slot_sets import ALL_SLOTS
from cluster_redis.cluster.wire import OURS, SYNCED
from servers.core.links import Address

MASTER: Final = 1
REPLICA: Final = 2
SUSPECTED: Final = 4  # PFAIL: silent for the node timeout, as far as this node can tell.
FAILED: Final = 8  # FAIL: a majority of the masters has agreed.
MYSELF: Final = 16
HANDSHAKE: Final = 32  # Known by its address alone; the id is a stand-in.
NO_ADDRESS: Final = 64
NO_FAILOVER: Final = 512

FAILING: Final = SUSPECTED | FAILED

FLAG_NAMES: Final = {
    MYSELF: "myself",
    MASTER: "master",
    REPLICA: "slave",
    SUSPECTED: "fail?",
    FAILED: "fail",
    HANDSHAKE: "handshake",
    NO_ADDRESS: "noaddr",
    NO_FAILOVER: "nofailover",
}

BUS_PORT_OFFSET: Final = 10000


class Peer:
    """Times are on the monotonic clock, and 0 means "never" or "none"."""

    def __init__(self, node_id: bytes, shard_id: bytes, flags: int, now_ms: int) -> None:
        self.id = node_id
        self.shard_id = shard_id
        self.flags = flags
        self.created_ms = now_ms
        self.met_ms = 0  # When this node completed a handshake with it.
        self.removed = False

        self.ip = ""
        self.tcp_port = 0
        self.tls_port = 0
        self.bus_port = 0
        self.hostname = ""
        self.human_name = ""

        self.config_epoch = 0
        self.slots = 0
        self.advertised = ALL_SLOTS  # By its latest heartbeat; until then, it could be any.
        self.master: Peer | None = None
        self.replicas: list[Peer] = []
        self.offset = 0
        self.traits = 0  # The message flags of its latest heartbeat.
        self.boot = 0
        self.serial = 0

        self.connected = False
        self.must_meet = False
        self.unanswered_since_ms = 0
        self.answered_ping_ms = 0  # When the latest ping that it has answered was sent.
        self.pong_ms = 0
        self.heard_ms = 0
        self.failed_ms = 0
        self.failure_reports: dict[bytes, int] = {}  # When each master last called it failing.

        self.deserves_replicas = False  # It has had one, or joined a cluster that uses them.
        self.orphaned_ms = 0

    @property
    def is_master(self) -> bool:
        return self.flags & MASTER != 0

    @property
    def is_replica(self) -> bool:
        return self.flags & REPLICA != 0

    @property
    def is_failing(self) -> bool:
        return self.flags & FAILING != 0

    @property
    def runs_redis(self) -> bool:
        """False until it has been heard from."""
        return self.traits != 0 and self.traits & OURS == 0

    def has_data(self) -> bool:
        """Whether a replica has finished a sync. Redis shows that by its offset alone."""
        return self.offset != 0 or self.traits & SYNCED != 0

    def port(self, tls: bool) -> int:
        return self.tls_port if tls else self.tcp_port

    def address(self, tls: bool) -> Address:
        return Address(self.ip, self.port(tls))

    def endpoint(self, preferred: str) -> str:
        """What clients are told to dial, by `cluster-preferred-endpoint-type`."""
        if preferred == "hostname":
            return self.hostname or "?"
        return self.ip if preferred == "ip" else ""

    def label(self) -> str:
        name = self.human_name or str(Address(self.ip, self.tcp_port or self.tls_port))
        return f"{self.id.decode()} ({name})"
