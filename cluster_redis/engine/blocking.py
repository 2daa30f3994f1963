"""Clients that wait: for a key, for another event, or for their command to be admitted."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import final

from cluster_redis.engine.block import Block
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_BLOCKED, CLIENT_POSTPONED, Client
from cluster_redis.engine.clients import ClientObserver, Clients
from cluster_redis.engine.command import Command
from cluster_redis.engine.stats import Stats
from cluster_redis.keyspace.journal import KeyListener
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.resp.reply import Error, Reply
from cluster_redis.values.base import type_name_of
from servers.core.clock import Clock, Timer


@final
class Waiter:
    def __init__(self, call: Call, command: Command, argv: list[bytes], block: Block) -> None:
        self.call = call
        self.client = call.client
        self.command = command
        self.argv = argv if block.argv is None else block.argv
        self.block = block
        self.db_index = call.client.db.index
        self.timer: Timer | None = None
        self.retry: Timer | None = None


@final
class Blocking(KeyListener):
    """Keeps the queues. The executor runs a waiter's command again when its key is ready."""

    def __init__(self, clock: Clock, keyspace: Keyspace, clients: Clients, stats: Stats) -> None:
        self.waiters: dict[Client, Waiter] = {}
        self.postponed: dict[Client, None] = {}
        self.has_ready = False
        self.serve_ready: Callable[[], None] | None = None  # Set by the executor.
        self.queues: dict[tuple[int, bytes], dict[Waiter, None]] = {}
        self._ready: deque[tuple[int, bytes]] = deque()
        self._is_ready: set[tuple[int, bytes]] = set()
        self._clock = clock
        self._keyspace = keyspace
        self._clients = clients
        self._stats = stats
        clients.observe(_Cleanup(self))

    def park(self, call: Call, command: Command, argv: list[bytes], block: Block) -> None:
        client = call.client
        waiter = self.waiters[client] = Waiter(call, command, argv, block)
        client.flags |= CLIENT_BLOCKED
        if block.keys and not self.queues:
            self._keyspace.journal.listen(self)
        for key in block.keys:
            self.queues.setdefault((waiter.db_index, key), {})[waiter] = None
        if block.timeout_ms:
            waiter.timer = self._clock.call_later(block.timeout_ms, partial(self.time_out, client))
        self.retry_after(waiter, block.retry_ms)

    def retry_after(self, waiter: Waiter, delay_ms: int) -> None:
        """In place of any earlier retry. A delay of 0 asks for none."""
        if waiter.retry is not None:
            waiter.retry.cancel()
        if delay_ms > 0:
            waiter.retry = self._clock.call_later(delay_ms, partial(self._retry, waiter))

    def _retry(self, waiter: Waiter) -> None:
        for key in waiter.block.keys:
            self.on_ready(waiter.db_index, key)
        if self.serve_ready is not None:
            self.serve_ready()

    def time_out(self, client: Client) -> None:
        self.unblock(client, self.waiters[client].block.timeout_reply())

    def unblock(self, client: Client, reply: Reply) -> None:
        """End a client's wait with this answer. Harmless if it is not waiting."""
        waiter = self.waiters.get(client)
        if waiter is None:
            return
        stats = waiter.command.stats
        stats.calls += 1
        stats.record_latency(0)
        self._stats.total_commands_processed += 1
        client.commands_run += 1
        if isinstance(reply, Error):
            stats.failed += 1
            self._stats.count_error(reply)
        client.reply(reply)
        self.release(client)

    def interrupt_all(self, error: Error) -> None:
        """Answer and disconnect the waiters, as when a master becomes a replica."""
        for client, waiter in list(self.waiters.items()):
            if waiter.block.interruptible:
                self.unblock(client, error)
                self._clients.close_after_reply(client)

    def release(self, client: Client) -> None:
        """End a wait without answering."""
        waiter = self.waiters.pop(client, None)
        if waiter is None:
            return
        if waiter.timer is not None:
            waiter.timer.cancel()
        self.retry_after(waiter, 0)
        for key in waiter.block.keys:
            place = (waiter.db_index, key)
            queue = self.queues.get(place)
            if queue is not None:
                queue.pop(waiter, None)
                if not queue:
                    del self.queues[place]
        if waiter.block.keys and not self.queues:
            self._keyspace.journal.unlisten(self)
        client.flags &= ~CLIENT_BLOCKED
        client.active_ms = self._clock.monotonic_ms()
        self._clients.resumable.append(client)
        waiter.block.ended()

    def postpone(self, client: Client, argv: list[bytes]) -> None:
        client.flags |= CLIENT_POSTPONED
        client.postponed_argv = argv
        self.postponed[client] = None

    def retry_postponed(self) -> None:
        """Have every postponed command ask for admission again, at the end of this turn."""
        for client in self.postponed:
            client.flags &= ~CLIENT_POSTPONED
            self._clients.resumable.append(client)
        self.postponed = {}

    def take_ready(self) -> tuple[int, bytes]:
        place = self._ready.popleft()
        self._is_ready.remove(place)
        self.has_ready = len(self._is_ready) > 0
        return place

    def can_proceed(self, waiter: Waiter, key: bytes) -> bool:
        if self.waiters.get(waiter.client) is not waiter:
            return False
        if waiter.block.wake_on_loss:
            return True
        value = self._keyspace.dbs[waiter.db_index].peek(key)
        return value is not None and type_name_of(value) == waiter.block.type_name

    def on_change(self, db_index: int, key: bytes) -> None:
        self.on_ready(db_index, key)

    def on_ready(self, db_index: int, key: bytes) -> None:
        place = (db_index, key)
        if place in self.queues and place not in self._is_ready:
            self._is_ready.add(place)
            self._ready.append(place)
            self.has_ready = True

    def after_replace(self, db_index: int) -> None:
        for index, key in self.queues:
            if index == db_index:
                self.on_ready(index, key)


class _Cleanup(ClientObserver):
    def __init__(self, blocking: Blocking) -> None:
        self._blocking = blocking

    def on_close(self, client: Client) -> None:
        self._blocking.release(client)
        self._blocking.postponed.pop(client, None)
