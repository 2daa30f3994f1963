"""One connection to the master: the handshake, perhaps a snapshot, then the stream."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Final

from cluster_redis.config.tls import client_tls
from cluster_redis.engine.client import CLIENT_MASTER, Client
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.incoming import IncomingSnapshot
from cluster_redis.persistence.loading import LoadError, RdbSource
from cluster_redis.persistence.persistence import Persistence
from cluster_redis.persistence.position import Position, position_in
from cluster_redis.replication.download import Download
from cluster_redis.replication.handshake import Answer, Handshake, SyncFailed, SyncRefused
from cluster_redis.replication.master_stream import MasterStream
from cluster_redis.resp.parser import ProtocolError
from cluster_redis.resp.recorded import RecordedStream
from servers.core.links import Address, LinkHandler

# The phases, by their names in ROLE.
CONNECTING: Final = "connecting"
HANDSHAKE: Final = "handshake"
SYNC: Final = "sync"
CONNECTED: Final = "connected"
CLOSED: Final = "connect"

# Of the stream, while a snapshot loads. Beyond it the master has to keep the bytes.
_MOST_BUFFERED: Final = 256 << 20
_DEFERRAL_MS: Final = 5


class LinkOwner(ABC):
    @abstractmethod
    def introduce(self) -> tuple[bytes, list[bytes]]:
        """This node's id, and its PSYNC command."""

    @abstractmethod
    def on_accepted(self, answer: Answer) -> None: ...

    @abstractmethod
    def install(self, source: RdbSource, position: Position) -> None:
        """Raises `LoadError`."""

    @abstractmethod
    def on_streaming(self, full: bool) -> None: ...

    @abstractmethod
    def on_applied(self, data: bytes, db_index: int) -> None: ...

    @abstractmethod
    def on_failed(self, reason: str, refused: bool) -> None:
        """The link is closed by now."""


class MasterLink(LinkHandler):
    def __init__(
        self, engine: Engine, persistence: Persistence, owner: LinkOwner, address: Address
    ) -> None:
        self.phase = CONNECTING
        self.heard_ms = engine.host.clock.monotonic_ms()
        self.bytes_in = 0
        self.client: Client | None = None
        self.download: Download | None = None
        self.received = RecordedStream(accepts_inline=False)
        self._engine = engine
        self._persistence = persistence
        self._owner = owner
        self._handshake: Handshake | None = None
        self._answer = Answer(False, b"", 0)
        self._incoming: IncomingSnapshot | None = None
        self._is_loading = False
        self._is_deferred = False
        self._stream: MasterStream | None = None
        config = engine.config
        tls = client_tls(config) if config.tls_replication else None
        self.link = engine.host.network.connect(address, self, tls, config.bind_source_addr)

    def on_open(self) -> None:
        self.phase = HANDSHAKE
        self.heard_ms = self._engine.host.clock.monotonic_ms()
        node_id, psync = self._owner.introduce()
        self._handshake = Handshake(self.link, self._engine.config, node_id, psync)

    def on_data(self, data: bytes) -> None:
        self.heard_ms = self._engine.host.clock.monotonic_ms()
        self.bytes_in += len(data)
        try:
            self._receive(data)
        except (SyncFailed, OSError) as error:
            self.fail(str(error), isinstance(error, SyncRefused))

    def on_close(self, reason: str) -> None:
        self.fail(reason)

    def tick(self, now_ms: int) -> None:
        if self._is_loading:
            self.heard_ms = now_ms
            self.link.send(b"\n")
        elif now_ms - self.heard_ms > self._engine.config.repl_timeout * 1000:
            self.fail("timed out")

    def fail(self, reason: str, refused: bool = False) -> None:
        if self.phase != CLOSED:
            self.close()
            self._owner.on_failed(reason, refused)

    def close(self) -> None:
        self.phase = CLOSED
        self.link.abort()
        if self._is_loading:
            self._is_loading = False
            self._persistence.loading.cancel()
        if self._incoming is not None:
            self._incoming.discard()
        self._incoming = self._handshake = self._stream = self.download = None
        if self.client is not None:
            self._engine.clients.close(self.client)

    def _receive(self, data: bytes) -> None:
        handshake = self._handshake
        if handshake is not None:
            answer = handshake.feed(data)
            if answer is None:
                return
            self._handshake = None
            self._begin(answer)
            data = handshake.lines.rest
        if self.download is not None and not self._is_loading:
            rest = self.download.feed(data)
            if rest is None:
                return
            data = rest
            self._is_loading = True
            self._engine.host.clock.call_later(0, self._load)
        if data:
            self.received.feed(data)
        if not self._is_loading:
            self._apply()
        elif self.received.received > _MOST_BUFFERED:
            self.link.pause_reading()

    def _begin(self, answer: Answer) -> None:
        self._answer = answer
        self._owner.on_accepted(answer)
        if answer.is_full:
            self.phase = SYNC
            self._incoming = IncomingSnapshot(self._engine, self._persistence)
            self.download = Download(self._incoming.write)
        else:
            self._start_stream()

    def _load(self) -> None:
        incoming = self._incoming
        if incoming is None:
            return
        try:
            source = incoming.open()
        except OSError as error:
            self.fail(str(error))
            return
        # Old data may be served meanwhile only if the new is a later state of it.
        is_same_history = self._answer.history_id == self._persistence.dataset.position().history_id
        serves = is_same_history and self._engine.config.repl_diskless_load == "swapdb"
        self._persistence.loading.run(source, partial(self._on_loaded, incoming, source), serves)

    def _on_loaded(
        self, incoming: IncomingSnapshot, source: RdbSource, failure: LoadError | None
    ) -> None:
        self._is_loading = False
        answer = self._answer
        position = Position(answer.history_id, answer.offset, position_in(source.loader.fields).db)
        try:
            if failure is not None:
                raise failure
            self._owner.install(source, position)
        except LoadError as error:
            self.fail(str(error))
            return
        self._incoming = self.download = None
        incoming.keep()
        self._engine.executor.end_step()
        self.link.resume_reading()
        self._start_stream()
        self._apply()

    def _start_stream(self) -> None:
        if self.phase == CLOSED:
            return
        engine = self._engine
        dbs = engine.keyspace.dbs
        call = engine.clients.attach(self.link, CLIENT_MASTER)
        call.client.db = dbs[min(self._persistence.dataset.position().db, len(dbs) - 1)]
        self.client = call.client
        self.phase = CONNECTED
        self.heard_ms = engine.host.clock.monotonic_ms()
        self._stream = MasterStream(engine.executor, call, self.received)
        self._owner.on_streaming(self._answer.is_full)

    def _apply_deferred(self) -> None:
        self._is_deferred = False
        self._apply()

    def _apply(self) -> None:
        stream = self._stream
        if stream is None:
            return
        view = self._engine.keyspace.view
        if view.depth or view.writes_paused:
            # Neither a running script nor whoever paused writes may see the data change.
            if not self._is_deferred:
                self._is_deferred = True
                self._engine.host.clock.call_later(_DEFERRAL_MS, self._apply_deferred)
            return
        stream.call.client.active_ms = self.heard_ms
        failure = ""
        try:
            stream.apply()
        except ProtocolError as error:
            failure = f"Protocol error from the master: {error}"
        applied = stream.take_applied()
        if applied:
            self._owner.on_applied(applied, stream.call.client.db.index)
        if failure:
            self.fail(failure)
