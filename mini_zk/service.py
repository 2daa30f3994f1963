"""The state machine that ZAB drives: the database, and the clients that are served from it."""

from collections.abc import Callable
from typing import Final

from mini_zk.auth.guard import Guard
from mini_zk.clients import admission as modes
from mini_zk.clients.admission import Admission
from mini_zk.clients.credentials import Credentials
from mini_zk.clients.pipeline import Pipeline
from mini_zk.clients.reads import Reads
from mini_zk.clients.roster import Roster
from mini_zk.config.settings import Config
from mini_zk.jute import JuteError, Reader
from mini_zk.state import paths
from mini_zk.state.database import Database
from mini_zk.state.snapshot import Loader, write_snapshot
from mini_zk.writes.proposer import Proposer
from mini_zk.writes.router import Router
from mini_zk.zab.interface import (
    LEADING,
    LOOKING,
    Ensemble,
    Identities,
    SnapshotLoader,
    StateMachine,
)
from mini_zk.zab.membership import Membership
from mini_zk.zab.peer import Peer
from servers.core.host import Fatal, Host

# How long clients are kept waiting for an election before they are sent to try elsewhere.
_ELECTION_GRACE_MS: Final = 500
_MIN_READ_ONLY_DELAY_MS: Final = 2000


class Service(StateMachine):
    def __init__(
        self, host: Host, config: Config, membership_changed: Callable[[Membership], None]
    ) -> None:
        self._host = host
        self._config = config
        self._membership_changed = membership_changed
        self.role = LOOKING
        self.role_since_ms = host.clock.monotonic_ms()
        self.database = database = Database()
        self.guard = guard = Guard(config)
        self.roster = roster = Roster(host, config, guard, database.watches)
        self.credentials = credentials = Credentials(host, config.security)
        self.ensemble: Ensemble = Peer(host, config.zab, self)
        self.router = router = Router(self.ensemble, config.zab.my_id, host.random.getrandbits(24))
        self.admission = admission = Admission(host, config, database, roster, router)
        reads = Reads(database, guard)
        self.pipeline = Pipeline(
            host.clock, database, roster, admission, credentials, reads, router
        )

    def start(self) -> None:
        # Ahead of ZAB's callback, which must send what resumed clients propose in this one.
        self._host.at_turn_end(self.roster.end_turn)
        self._await_election()
        self.ensemble.start()

    def tick(self) -> None:
        """Enforce deadlines. Call it twice a tick."""
        self.roster.drop_silent()
        self.admission.local.expire_overdue()
        proposer = self.router.proposer
        if proposer is not None:
            for client in self.roster.take_touched():
                proposer.leases.renew(client.session, client.timeout_ms, client.heard_ms)
            proposer.expire_overdue()
        elif self.role == LOOKING:
            self.roster.take_touched()
            self._review_read_only()

    def _await_election(self) -> None:
        self.admission.set_mode(modes.ELECTING)
        self._host.clock.call_later(_ELECTION_GRACE_MS, self._end_grace)

    def _end_grace(self) -> None:
        if self.admission.mode == modes.ELECTING:
            self.admission.set_mode(modes.CLOSED)

    def _review_read_only(self) -> None:
        waited_ms = self._host.clock.monotonic_ms() - self.role_since_ms
        if self.ensemble.status().role != LOOKING:
            self._leave_read_only()
        elif (
            self._config.read_only_mode
            and self.admission.mode == modes.CLOSED
            and waited_ms >= max(_MIN_READ_ONLY_DELAY_MS, self._config.zab.tick_ms)
        ):
            self._host.log.notice("No quorum: serving read-only clients")
            self.admission.set_mode(modes.READ_ONLY)

    def _leave_read_only(self) -> None:
        if self.admission.mode == modes.READ_ONLY:
            self.admission.set_mode(modes.CLOSED)

    def reset(self) -> None:
        self._leave_read_only()
        self.database.clear()

    def load_snapshot(self, zxid: int) -> SnapshotLoader:
        self.reset()
        return Loader(self.database, zxid)

    def write_snapshot(self, write: Callable[[bytes], None]) -> None:
        write_snapshot(self.database, write)

    def apply(self, zxid: int, txn: bytes) -> None:
        if self.role == LOOKING:
            self._leave_read_only()
        try:
            self.pipeline.apply(zxid, txn)
        except (JuteError, ValueError) as error:
            raise Fatal(f"transaction {zxid:#x} cannot be applied: {error}") from None

    def start_serving(self, role: int, zxid: int) -> None:
        self._set_role(role)
        self.database.zxid = zxid
        if role == LEADING:
            self.router.proposer = Proposer(
                self._host, self._config, self.database, self.guard, self.ensemble
            )
        self.admission.set_mode(modes.SERVING)

    def stop_serving(self) -> None:
        self._set_role(LOOKING)
        self.router.proposer = None
        self._await_election()

    def _set_role(self, role: int) -> None:
        self.role = role
        self.role_since_ms = self._host.clock.monotonic_ms()

    def on_membership(self, membership: Membership) -> None:
        text = membership.text().encode()
        if self.database.tree.nodes[paths.CONFIG].data != text:
            now_ms = self._host.clock.data_ms()
            self.database.set_data(paths.CONFIG, text, -1, membership.version, now_ms)
        self._membership_changed(membership)

    def on_forwarded(
        self, origin: int, session: int, cxid: int, opcode: int, body: bytes, who: Identities
    ) -> None:
        proposer = self.router.proposer
        if proposer is not None:
            proposer.submit(origin, session, cxid, opcode, Reader(body), who)

    def take_touches(self) -> list[tuple[int, int]]:
        touched = self.roster.take_touched()
        return [(each.session, each.timeout_ms) for each in touched if not each.has_local_session]

    def on_touch(self, session: int, timeout_ms: int) -> None:
        proposer = self.router.proposer
        if proposer is not None:
            proposer.leases.renew(session, timeout_ms, self._host.clock.monotonic_ms())

    def on_revalidate(self, origin: int, session: int, timeout_ms: int) -> bool:
        proposer = self.router.proposer
        if proposer is None or not proposer.take_over(origin, session, timeout_ms):
            return False
        self.roster.disconnect(session)
        return True
