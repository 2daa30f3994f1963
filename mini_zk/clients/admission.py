"""The handshake that gives a connection its session."""

from functools import partial
from typing import Final

from mini_zk import opcodes as op
from mini_zk.clients.client import ADMITTING, OPEN, Client
from mini_zk.clients.local_sessions import LocalSessions
from mini_zk.clients.roster import Roster
from mini_zk.config.settings import Config
from mini_zk.jute import Reader, begin_frame, write_bool, write_int, write_long, write_string
from mini_zk.sessions import SessionIds, password_of
from mini_zk.state.database import Database
from mini_zk.writes.router import Router
from servers.core.host import Host

CLOSED: Final = 0
ELECTING: Final = 1  # Clients wait, since being turned away would make them back off for longer.
READ_ONLY: Final = 2
SERVING: Final = 3


class Admission:
    def __init__(
        self, host: Host, config: Config, database: Database, roster: Roster, router: Router
    ) -> None:
        self.mode = CLOSED
        self.local = LocalSessions(host.clock, roster)
        self._config = config
        self._db = database
        self._roster = roster
        self._router = router
        server = 1 if config.zab.membership is None else config.zab.my_id
        self._ids = SessionIds(server, host.clock.wall_ms())

    def set_mode(self, mode: int) -> None:
        """No session's connection outlives a change, and those that were waiting try again."""
        self.mode = mode
        self.local.forget_all()
        self._ids.skip_past(self._db.sessions)
        for client in self._roster.clients:
            if client.state in (ADMITTING, OPEN):
                client.finish()
            client.mark_due()

    def connect(self, client: Client, request: Reader) -> bool:
        """Take a connect request, or return false if it has to wait."""
        if self.mode == ELECTING:
            return False
        request.skip(4)  # The protocol version.
        seen_zxid, timeout_ms, session = request.int64(), request.int32(), request.int64()
        password = request.string()
        client.knows_read_only = request.remaining() > 0
        refusal = self._refusal(seen_zxid, session, client.knows_read_only and request.boolean())
        if refusal:
            self._roster.expel(client, refusal)
            return True
        config = self._config
        client.state = ADMITTING
        client.timeout_ms = min(
            max(int(timeout_ms), config.min_session_timeout_ms), config.max_session_timeout_ms
        )
        if session == 0:
            self._create(client)
        elif password == password_of(session):
            self._resume(client, session)
        else:
            self.respond(client, False)
        return True

    def _refusal(self, seen_zxid: int, session: int, accepts_read_only: bool) -> str:
        if self.mode == CLOSED:
            return "this server is not serving requests"
        if self._router.proposer is not None and not self._config.leader_serves:
            return "leaderServes is off"
        if self.mode == READ_ONLY and (not accepts_read_only or session in self._db.sessions):
            return "this server is read-only"
        if seen_zxid > self._db.zxid:
            return f"it has seen zxid {seen_zxid:#x}, and this server is at {self._db.zxid:#x}"
        return ""

    def _create(self, client: Client) -> None:
        self._roster.bind(client, self._ids.take())
        if self.mode == READ_ONLY or self._config.local_sessions:
            self.local.open(client)
            self.respond(client, True)
        else:
            self._router.create_session(client.session, client.timeout_ms)

    def _resume(self, client: Client, session: int) -> None:
        self._roster.bind(client, session)
        if self.local.resume(client):
            self.respond(client, True)
        elif self.mode == READ_ONLY:
            self.respond(client, False)
        else:
            self._router.resume_session(session, client.timeout_ms, partial(self.respond, client))

    def respond(self, client: Client, valid: bool) -> None:
        if client.state != ADMITTING:
            return
        out = client.out
        mark = begin_frame(out)
        write_int(out, 0)
        write_int(out, client.timeout_ms if valid else 0)
        write_long(out, client.session if valid else 0)
        write_string(out, password_of(client.session) if valid else bytes(16))
        if client.knows_read_only:
            write_bool(out, self.mode == READ_ONLY)
        client.end_reply(mark, op.CREATE_SESSION, client.heard_ms)
        if valid:
            client.state = OPEN
        else:
            client.finish()

    def upgrade(self, client: Client) -> bool:
        """Make a local session global, as owning an ephemeral node requires."""
        if not self._config.upgrade_local_sessions:
            return False
        self.local.release(client)
        self._router.create_session(client.session, client.timeout_ms)
        return True
