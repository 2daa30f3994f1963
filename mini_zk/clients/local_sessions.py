"""The sessions that only this node knows: those of `localSessionsEnabled` and of read-only mode."""

from mini_zk.clients.client import Client
from mini_zk.clients.roster import Roster
from mini_zk.sessions import Leases
from servers.core.clock import Clock


class LocalSessions:
    def __init__(self, clock: Clock, roster: Roster) -> None:
        self.leases = Leases()
        self._clock = clock
        self._roster = roster

    def open(self, client: Client) -> None:
        self.leases.grant(client.session, client.timeout_ms, self._clock.monotonic_ms())
        client.has_local_session = True

    def resume(self, client: Client) -> bool:
        lease = self.leases.renew(client.session, client.timeout_ms, self._clock.monotonic_ms())
        client.has_local_session = lease is not None
        return client.has_local_session

    def release(self, client: Client) -> None:
        """The session goes on as a global one."""
        self.leases.end(client.session)
        client.has_local_session = False

    def end(self, session: int) -> bool:
        found = self.leases.end(session)
        if found:
            self._roster.disconnect(session)
        return found

    def forget_all(self) -> None:
        self.leases = Leases()

    def expire_overdue(self) -> None:
        for session in self.leases.by_session:
            client = self._roster.by_session.get(session)
            if client is not None:
                self.leases.renew(session, client.timeout_ms, client.heard_ms)
        for session in self.leases.overdue(self._clock.monotonic_ms()):
            self.end(session)
