"""The contract between ZAB and the state machine that it replicates.

A transaction is the bytes of a log entry: the 32-byte header (session, cxid, zxid, time, type),
the record, and perhaps a trailing digest. ZAB reads the zxid, the type and a reconfig's members.

No `Ensemble` method calls the machine back before it returns, and ZAB never calls the machine from
a turn-end callback. ZAB's own turn-end callback, registered by `Ensemble.start`, writes and sends
what was proposed or forwarded before it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from mini_zk.zab.membership import Member, Membership

LOOKING: Final = 0
FOLLOWING: Final = 1
LEADING: Final = 2
OBSERVING: Final = 3

# A client's proven identities, as (scheme, id).
Identities = list[tuple[str, str]]


class Settings(NamedTuple):
    data_dir: str
    data_log_dir: str
    my_id: int = 0
    membership: Membership | None = None  # None is standalone: one voter, no ports, no epochs.
    me: Member | None = None  # This server's own entry, even if the membership lacks it.
    config_path: str = ""  # The zoo.cfg beside which a changed membership is saved.
    tick_ms: int = 2000
    init_limit: int = 10
    sync_limit: int = 5
    reconfig_enabled: bool = False
    standalone_enabled: bool = True
    listen_on_all_ips: bool = False
    force_sync: bool = True
    snap_count: int = 100_000
    snap_size_limit_bytes: int = 4 << 30  # Zero or less turns the limit off.
    prealloc_bytes: int = 64 << 20
    snap_retain_count: int = 3
    purge_interval_hours: int = 0
    commit_log_count: int = 500
    max_buffer: int = 0xFFFFF  # jute.maxbuffer
    trust_empty_snapshot: bool = False


class Status(NamedTuple):
    """What monitoring commands show. The counts are zero except on a leader."""

    role: int
    phase: str  # "election", "discovery", "synchronization" or "broadcast"
    leader_id: int  # -1 while looking.
    epoch: int
    last_logged_zxid: int
    learners: int
    synced_followers: int
    synced_non_voting_followers: int
    synced_observers: int
    pending_syncs: int
    last_proposal_size: int  # These three are -1 before the first proposal.
    min_proposal_size: int
    max_proposal_size: int
    last_snapshot_zxid: int
    last_snapshot_ms: int


class ReconfigRefused(Exception):
    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code  # The error code for the client.


@mypyc_attr(allow_interpreted_subclasses=True)
class SnapshotLoader(ABC):
    """Reads a snapshot's body (sessions, ACLs, nodes, the closing "/") as its bytes arrive."""

    def __init__(self) -> None:
        self.done = False

    @abstractmethod
    def feed(self, data: bytes, start: int) -> int:
        """Take every whole record from `start` and return the offset of the first byte not taken.

        Set `done` and stop after the closing "/". Raise `ValueError` on a malformed record.
        """


@mypyc_attr(allow_interpreted_subclasses=True)
class StateMachine(ABC):
    @abstractmethod
    def reset(self) -> None:
        """Become a new, empty database. Never called while serving."""

    @abstractmethod
    def load_snapshot(self, zxid: int) -> SnapshotLoader:
        """Drop all state and take that of a snapshot. Never called while serving."""

    @abstractmethod
    def write_snapshot(self, write: Callable[[bytes], None]) -> None:
        """Pass the body to `write` in pieces of 64 KiB or so. It may run in `Host.snapshot`."""

    @abstractmethod
    def apply(self, zxid: int, txn: bytes) -> None:
        """Apply the next transaction, serving or not.

        After a snapshot that ZooKeeper wrote, the state may already hold its effect.
        """

    @abstractmethod
    def start_serving(self, role: int, zxid: int) -> None:
        """All history up to `zxid`, which may be a new epoch's zero, is applied."""

    @abstractmethod
    def stop_serving(self) -> None:
        """Drop clients and pending changes. No sync or revalidation in flight will be answered."""

    @abstractmethod
    def on_membership(self, membership: Membership) -> None:
        """The membership in force, for /zookeeper/config and the client port.

        Called before `start_serving` and after a reconfig is applied; never when standalone.
        """

    @abstractmethod
    def on_forwarded(
        self, origin: int, session: int, cxid: int, opcode: int, body: bytes, who: Identities
    ) -> None:
        """Leader: prepare and propose a request (never a sync) that server `origin` forwards."""

    @abstractmethod
    def take_touches(self) -> list[tuple[int, int]]:
        """Learner: the (session, timeout) pairs heard from since the last call."""

    @abstractmethod
    def on_touch(self, session: int, timeout_ms: int) -> None:
        """Leader: a learner has heard from this session."""

    @abstractmethod
    def on_revalidate(self, origin: int, session: int, timeout_ms: int) -> bool:
        """Leader: if the session lives, touch it, make `origin` its owner and return true."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Ensemble(ABC):
    """The machine's handle on ZAB. What needs a role is dropped silently once that role is lost."""

    @abstractmethod
    def start(self) -> None:
        """Load the disk into the machine, listen and look for a leader; or raise `Fatal`."""

    @abstractmethod
    def close(self) -> None:
        """Sync the log and leave the ensemble, ahead of `Host.stop`."""

    @abstractmethod
    def next_zxid(self) -> int:
        """Leader: the zxid that the next proposal must carry."""

    @abstractmethod
    def propose(self, txn: bytes) -> None:
        """Leader: replicate a transaction. It comes back through `apply` once committed."""

    @abstractmethod
    def plan_reconfig(self, joining: str, leaving: str, members: str, from_version: int) -> bytes:
        """Leader: the data of the reconfig transaction to propose next; or `ReconfigRefused`.

        The arguments are the request's fields, with "" for null.
        """

    @abstractmethod
    def forward(self, session: int, cxid: int, opcode: int, body: bytes, who: Identities) -> None:
        """Learner: pass a write to the leader. `body` is what follows the request's header."""

    @abstractmethod
    def sync(self, session: int, cxid: int, body: bytes, done: Callable[[], None]) -> None:
        """Any role: call `done` once all that was committed anywhere before now is applied here."""

    @abstractmethod
    def revalidate(self, session: int, timeout_ms: int, done: Callable[[bool], None]) -> None:
        """Learner: ask the leader whether a session lives, and take it over if so."""

    @abstractmethod
    def membership(self) -> Membership | None:
        """The membership in force; none when standalone."""

    @abstractmethod
    def status(self) -> Status: ...
