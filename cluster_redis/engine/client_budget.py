"""Keeping the buffers of all clients together within `maxmemory-clients`."""

from collections.abc import Collection
from typing import Final, final

from librt.strings import BytesWriter

from cluster_redis.engine.client import (
    CLIENT_CLOSING,
    CLIENT_MASTER,
    CLIENT_NO_EVICT,
    CLIENT_REPLICA,
    Client,
)
from cluster_redis.engine.parts import Engine

_SMALLEST_LIMIT: Final = 128 * 1024
_NEVER_EVICTED: Final = CLIENT_MASTER | CLIENT_REPLICA | CLIENT_NO_EVICT
# The most that one byte on the wire can take in a buffer: `a ` is a whole queued argument.
_BYTES_HELD_PER_BYTE: Final = 25
_MOST_UNCHECKED_BYTES: Final = 1 << 20


@final
class ClientBudget:
    """Disconnects the clients with the largest buffers while all together hold too much.

    With no limit configured, it steps in only to keep the machine from running out of memory.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stats = engine.stats
        self._last_resort = engine.host.usage().machine_bytes // 4
        # Counting visits every client, so it waits until the traffic could have used up the room.
        self._next_count_at = 0
        self._pushed_bytes = 0
        self._next_push_check_at = _MOST_UNCHECKED_BYTES
        self._cut_off: dict[Client, None] = {}
        engine.output.before_replies(self._end_turn)
        engine.config.on_change(self._count_soon, "maxmemory-clients", "maxmemory")
        engine.reports.on_reset_stats(self._count_soon)
        engine.cron.every(1000, self._count_soon)

    def before_push(self, recipients: Collection[Client], size: int) -> None:
        """Apply the limits before a message is copied to each of its recipients.

        The end of the turn would be too late: by then, the copies may have filled the machine.
        """
        self._pushed_bytes += size * len(recipients)
        if self._pushed_bytes < self._next_push_check_at:
            return
        self._next_push_check_at = self._pushed_bytes + _MOST_UNCHECKED_BYTES
        output = self._engine.output
        for client in recipients:
            if client not in self._cut_off:
                client.expected_bytes += size
                if output.is_over_limit(client):
                    output.report_over_limit(client)
                    self._cut(client)
        self._check()
        for client in recipients:
            if not client.executing:  # Otherwise its copy is made later, behind its reply.
                client.expected_bytes = 0

    def _cut(self, client: Client) -> None:
        """Free a client's output now. It stays listed, since a command may be walking a list."""
        if client.link is not None:
            client.link.abort()
        client.out = BytesWriter()
        client.flags |= CLIENT_CLOSING
        self._cut_off[client] = None

    def _end_turn(self) -> None:
        self._check()
        while self._cut_off:
            self._engine.clients.close(self._cut_off.popitem()[0])

    def _count_soon(self) -> None:
        self._next_count_at = 0

    def _traffic(self) -> int:
        stats = self._stats
        sent = stats.total_net_output_bytes + self._pushed_bytes
        return stats.total_net_input_bytes * _BYTES_HELD_PER_BYTE + sent

    def _check(self) -> None:
        if self._traffic() >= self._next_count_at:
            self._next_count_at = self._traffic() + self._make_room()

    def _limit(self) -> int:
        config = self._engine.config
        limit = config.maxmemory_clients
        if limit < 0:
            limit = config.maxmemory * -limit // 100
        return max(limit, _SMALLEST_LIMIT) if limit else self._last_resort

    def _make_room(self) -> int:
        """Returns how much room there is."""
        engine = self._engine
        clients = [
            each
            for each in engine.clients.by_id.values()
            if not each.flags & _NEVER_EVICTED and each not in self._cut_off
        ]
        room = self._limit() - sum([self._buffered(client) for client in clients])
        if room < 0:
            clients.sort(key=self._buffered)
        while room < 0:
            client = clients.pop()
            room += self._buffered(client)
            engine.host.log.notice(f"Evicting client: id={client.id}")
            engine.stats.evicted_clients += 1
            self._cut(client)
        return room

    def _buffered(self, client: Client) -> int:
        return client.unparsed_bytes + client.queued_bytes + self._engine.output.pending(client)
