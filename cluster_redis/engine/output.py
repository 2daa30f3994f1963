"""The one point in a turn at which replies leave, and what may hold them back."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import mypyc_attr

from cluster_redis.config.settings import Config
from cluster_redis.engine.admission import Admission
from cluster_redis.engine.client import (
    CLIENT_CLOSED,
    CLIENT_CLOSING,
    CLIENT_MASTER,
    CLIENT_REPLICA,
    CLIENT_SUBSCRIBED,
    CLIENT_THROTTLED,
    Client,
)
from cluster_redis.engine.clients import ClientObserver, Clients
from cluster_redis.engine.stats import Stats
from servers.core.host import Host
from servers.core.outbox import Outbox

_SPECIALLY_LIMITED: Final = CLIENT_REPLICA | CLIENT_SUBSCRIBED
_NEVER_THROTTLED: Final = _SPECIALLY_LIMITED | CLIENT_MASTER | CLIENT_THROTTLED
_UNCOUNTED_BYTES: Final = 16 * 1024  # What fits the buffer that Redis gives every client.
_UNREAD_LIMIT: Final = 64 << 20
_STRANGER_UNREAD_LIMIT: Final = 1 << 20
_THROTTLE_CHECK_MS: Final = 5


@mypyc_attr(allow_interpreted_subclasses=True)
class Gate:
    """A log that must be safe up to its present end before a reply may show any data."""

    def written(self) -> int:
        raise NotImplementedError

    def safe(self) -> int:
        """It is asked at the end of every turn in which replies wait."""
        raise NotImplementedError


class _Ticket:
    """Stands for the replies of one turn, and the position that they need of each gate."""

    def __init__(self, number: int, needs: list[tuple[Gate, int]]) -> None:
        self.number = number
        self.needs = needs


@final
class Output(ClientObserver):
    def __init__(
        self, host: Host, config: Config, clients: Clients, admission: Admission, stats: Stats
    ) -> None:
        self._admission = admission
        self._before_replies: list[Callable[[], None]] = []
        self._gates: list[Gate] = []
        self._tickets: deque[_Ticket] = deque()
        self._last_ticket = 0
        self._outbox = Outbox()
        self._host = host
        self._config = config
        self._clients = clients
        self._stats = stats
        self._limits_normal_clients = False
        self._read_limits()
        config.on_change(self._read_limits, "client-output-buffer-limit")
        clients.observe(self)

    def _read_limits(self) -> None:
        limit = self._config.client_output_buffer_limit["normal"]
        self._limits_normal_clients = limit.hard_bytes > 0 or limit.soft_bytes > 0

    def before_replies(self, callback: Callable[[], None]) -> None:
        """Call at the end of every turn, in the order given, before its replies are sent."""
        self._before_replies.append(callback)

    def add_gate(self, gate: Gate) -> None:
        if gate not in self._gates:
            self._gates.append(gate)

    def remove_gate(self, gate: Gate) -> None:
        """Replies that waited for it alone are sent. Call `abort_held` first if they must not."""
        self._gates = [other for other in self._gates if other is not gate]

    def abort_held(self) -> None:
        """Disconnect every client whose replies show data that will never be safe."""
        waiting = set(self._outbox.waiting())
        unsafe = any(gate.safe() < gate.written() for gate in self._gates)
        for client in list(self._clients.by_id.values()):
            unflushed = unsafe and client.output_shows_data and len(client.out) > 0
            if unflushed or client.link in waiting:
                self._clients.close(client)
        self._outbox.abort_held()
        self._tickets.clear()
        self._outbox.release(self._last_ticket)

    def pending(self, client: Client) -> int:
        """The bytes that a client is owed and that have not left yet."""
        link = client.link
        if link is None:
            return 0
        held = self._outbox.held_bytes(link) if self._tickets else 0
        return len(client.out) + link.unsent() + held + client.backlog_bytes + client.expected_bytes

    def hand_over(self, client: Client) -> bool:
        """Send what a client is owed, so that the caller may write to its link from now on.

        False if a gate holds some of it.
        """
        link = client.link
        if link is None or self._outbox.held_bytes(link):
            return False
        if client.output_shows_data and len(client.out) > 0:
            return False
        self._send(client, 0)
        return True

    def flush(self) -> None:
        for callback in self._before_replies:
            callback()
        if self._last_ticket != self._outbox.released:
            self._release_safe_tickets()
        unflushed = self._clients.unflushed
        if not unflushed:
            return
        ticket = self._ticket() if self._gates else 0
        for client in unflushed:
            client.awaits_flush = False
            self._send(client, ticket if client.output_shows_data else 0)
        unflushed.clear()

    def _release_safe_tickets(self) -> None:
        tickets = self._tickets
        while tickets and self._is_safe(tickets[0]):
            self._outbox.release(tickets.popleft().number)

    def _is_safe(self, ticket: _Ticket) -> bool:
        for gate, position in ticket.needs:
            if gate in self._gates and gate.safe() < position:
                return False
        return True

    def _ticket(self) -> int:
        needs = [(gate, gate.written()) for gate in self._gates if gate.safe() < gate.written()]
        if needs and not (self._tickets and self._tickets[-1].needs == needs):
            self._last_ticket += 1
            self._tickets.append(_Ticket(self._last_ticket, needs))
        return self._last_ticket

    def _send(self, client: Client, ticket: int) -> None:
        link = client.link
        if link is None or client.flags & CLIENT_CLOSED or self.enforce_limit(client):
            return
        size = len(client.out)
        if size:
            self._outbox.send(link, client.out.getvalue(), ticket)
            client.out = BytesWriter()
            client.bytes_out += size
            self._stats.total_net_output_bytes += size
            self._stats.total_writes_processed += 1
        client.output_shows_data = False
        if client.flags & CLIENT_CLOSING and not client.executing:
            self._outbox.close(link)
            self._clients.forget(client)

    def restrain(self, client: Client) -> bool:
        """Keep a client from asking faster than it reads. True if it was disconnected.

        Its requests are still taken in, since many clients send a whole pipeline before they read.
        """
        if self.enforce_limit(client):
            return True
        if self._admission.auth_required and not client.authenticated:
            if self.pending(client) > _STRANGER_UNREAD_LIMIT:
                self._drop(client)
                return True
        elif self._is_unlimited(client) and self.pending(client) > _UNREAD_LIMIT:
            client.flags |= CLIENT_THROTTLED
            self._release_once_read(client)
        return False

    def _is_unlimited(self, client: Client) -> bool:
        return not self._limits_normal_clients and not client.flags & _NEVER_THROTTLED

    def _release_once_read(self, client: Client) -> None:
        # The link cannot tell us: a gate may be holding the output.
        if client.flags & CLIENT_CLOSED:
            return
        if self.pending(client) > _UNREAD_LIMIT // 2:
            again = partial(self._release_once_read, client)
            self._host.clock.call_later(_THROTTLE_CHECK_MS, again)
        else:
            client.flags &= ~CLIENT_THROTTLED
            self._clients.resumable.append(client)

    def enforce_limit(self, client: Client) -> bool:
        """Disconnect a client that is over `client-output-buffer-limit`. True if it was."""
        if not self.is_over_limit(client):
            return False
        self._drop(client)
        return True

    def is_over_limit(self, client: Client) -> bool:
        if client.flags & CLIENT_MASTER:
            return False
        if not self._limits_normal_clients and not client.flags & _SPECIALLY_LIMITED:
            return False
        kind = client.kind()
        hard, soft, seconds = self._config.client_output_buffer_limit[
            "slave" if kind == "replica" else kind
        ]
        if hard == 0 and soft == 0:
            return False
        if kind == "replica" and hard:
            # A lower limit would drop a replica as soon as it had resynchronised.
            hard = max(hard, self._config.repl_backlog_size)
        pending = self.pending(client)
        if pending <= _UNCOUNTED_BYTES:
            pending = 0
        over = 0 < hard <= pending
        if 0 < soft <= pending:
            now_ms = self._host.clock.monotonic_ms()
            client.over_soft_limit_ms = client.over_soft_limit_ms or now_ms
            over = over or now_ms - client.over_soft_limit_ms > seconds * 1000
        else:
            client.over_soft_limit_ms = 0
        return over

    def _drop(self, client: Client) -> None:
        self.report_over_limit(client)
        self._clients.close(client)

    def report_over_limit(self, client: Client) -> None:
        self._host.log.warning(
            f"Client id={client.id} closed for overcoming of output buffer limits."
        )
        self._stats.client_output_buffer_limit_disconnections += 1

    def on_close(self, client: Client) -> None:
        client.out = BytesWriter()
        if client.link is not None and not client.flags & CLIENT_CLOSING:
            self._outbox.discard(client.link)
