"""Sends one snapshot to the replicas that waited for it, at the pace of the slowest."""

from collections.abc import Callable
from functools import partial
from typing import BinaryIO, Final

from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.background import Background
from cluster_redis.persistence.files import discard, write_file
from cluster_redis.persistence.rdb.save import Contents, write_rdb
from cluster_redis.replication.replica import SYNCED, Replica
from servers.core.host import Flow, Job

_PIECE_BYTES: Final = 256 << 10
# So little data is written out sooner than a process could be forked for it.
_SMALL_BYTES: Final = 128 << 10
_END_MARK_BYTES: Final = 40


def is_quick(engine: Engine) -> bool:
    """Whether a snapshot needs no background job, and so need not wait for another's to end."""
    config = engine.config
    is_small = engine.keyspace.memory() <= _SMALL_BYTES
    return is_small and config.repl_diskless_sync and not config.rdb_key_save_delay


class FullSync:
    def __init__(
        self,
        engine: Engine,
        background: Background,
        replicas: list[Replica],
        on_end: Callable[[], None],
    ) -> None:
        self.replicas = replicas
        self.has_begun = False  # Until then, newlines keep the links alive.
        self._engine = engine
        self._background = background
        self._on_end = on_end
        self._job: Job | None = None
        self._flow: Flow | None = None
        self._file: BinaryIO | None = None
        self._path = ""
        self._end_mark = b""
        self._ends_ms = engine.host.clock.monotonic_ms() + background.slowdown_ms()
        self._stalled_ms = 0
        self._has_ended = False

    def start(self, contents: Contents) -> None:
        host, config = self._engine.host, self._engine.config
        produce = partial(write_rdb, contents, config)
        if is_quick(self._engine):
            pieces: list[bytes] = []
            produce(pieces.append)
            snapshot = b"".join(pieces)
            self._send(b"$%d\r\n%b" % (len(snapshot), snapshot))
            self._finish()
            return
        for replica in self.replicas:
            replica.client.on_drained = self._go_on
        started_us = host.clock.wall_us()
        if config.repl_diskless_sync and all(replica.takes_end_mark for replica in self.replicas):
            self._end_mark = host.secret(_END_MARK_BYTES // 2).hex().encode()
            self._send(b"$EOF:%b\r\n" % self._end_mark)
            self._job = self._flow = host.stream_snapshot(produce, self._on_piece, self._on_written)
        else:
            self._path = config.path(f"temp-replicas-{self._engine.run_id[:8]}.rdb")
            work = partial(write_file, host.disk, self._path, produce)
            self._job = host.snapshot(work, self._on_written)
        self._background.count_fork(started_us)

    def forget(self, replica: Replica) -> None:
        replica.client.on_drained = None
        if replica in self.replicas:
            self.replicas = [other for other in self.replicas if other is not replica]
            if self.replicas:
                self._go_on()
            else:
                self._end()

    def drop_stalled(self, now_ms: int) -> None:
        if self._stalled_ms and now_ms - self._stalled_ms > self._engine.config.repl_timeout * 1000:
            for replica in self._slow_replicas():
                self._engine.host.log.warning(
                    f"Disconnecting timedout replica (full sync): {replica.ip}:{replica.port}"
                )
                self._engine.clients.close(replica.client)

    def _send(self, data: bytes) -> None:
        self.has_begun = True
        for replica in self.replicas:
            replica.send(data)

    def _slow_replicas(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.link.unsent() >= _PIECE_BYTES]

    def _must_wait(self) -> bool:
        slow = self._slow_replicas()
        for replica in slow:
            replica.link.notify_when_drained()
        self._stalled_ms = self._engine.host.clock.monotonic_ms() if slow else 0
        return len(slow) > 0

    def _on_piece(self, data: bytes) -> None:
        self._send(data)
        if self._must_wait() and self._flow is not None:
            self._flow.pause()

    def _go_on(self) -> None:
        while not self._must_wait():
            if self._file is None:
                if self._flow is not None:
                    self._flow.resume()
                return
            try:
                piece = self._file.read(_PIECE_BYTES)
            except OSError as error:
                self._fail(str(error))
                return
            if not piece:
                self._finish()
                return
            self._send(piece)

    def _on_written(self, error: str | None) -> None:
        self._job = self._flow = None
        clock, disk = self._engine.host.clock, self._engine.host.disk
        early_ms = self._ends_ms - clock.monotonic_ms()
        if self._has_ended:
            return
        if early_ms > 0:
            clock.call_later(early_ms, partial(self._on_written, error))
        elif error is not None:
            self._fail(error)
        elif self._end_mark:
            self._send(self._end_mark)
            self._finish()
        else:
            try:
                self._file = disk.open(self._path)
                self._send(b"$%d\r\n" % disk.size(self._path))
            except OSError as failure:
                self._fail(str(failure))
                return
            self._go_on()

    def _finish(self) -> None:
        self._end()
        engine = self._engine
        for replica in self.replicas:
            replica.state = SYNCED
            replica.acked_ms = replica.client.active_ms = engine.host.clock.monotonic_ms()
            engine.host.log.notice(
                f"Synchronization with replica {replica.ip}:{replica.port} succeeded"
            )
            if not replica.wants_stream:
                engine.clients.close_after_reply(replica.client)
            elif not self._end_mark:
                # Redis looks for an end mark only at the end of a read, so nothing may follow it
                # before the replica's first acknowledgement.
                replica.release_stream()

    def _fail(self, reason: str) -> None:
        self._engine.host.log.warning(f"SYNC failed: {reason}")
        self._end()
        for replica in self.replicas:
            self._engine.clients.close(replica.client)

    def _end(self) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        if self._job is not None:
            self._job.cancel()
        if self._file is not None:
            self._file.close()
        self._job = self._flow = self._file = None
        if self._path:
            discard(self._engine.host.disk, self._path)
        for replica in self.replicas:
            replica.client.on_drained = None
        self._on_end()
