"""The replica's side of replication: staying connected, and acknowledging."""

from collections.abc import Callable
from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_MASTER, Client
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.loading import RdbSource
from cluster_redis.persistence.persistence import Persistence
from cluster_redis.persistence.position import Position
from cluster_redis.replication.handshake import Answer, SyncFailed, psync_command
from cluster_redis.replication.history import History
from cluster_redis.replication.hooks import HookSlot
from cluster_redis.replication.master_link import CLOSED, LinkOwner, MasterLink
from cluster_redis.replication.replicas import Replicas
from cluster_redis.resp.encode import encode_command
from cluster_redis.resp.reply import Error, to_text
from cluster_redis.text.numbers import format_int
from servers.core.clock import Timer
from servers.core.host import Fatal
from servers.core.links import Address

_FIRST_RETRY_MS: Final = 10
_LONGEST_RETRY_MS: Final = 1000


class Follower(LinkOwner):
    def __init__(
        self,
        engine: Engine,
        persistence: Persistence,
        history: History,
        replicas: Replicas,
        slot: HookSlot,
        on_link_change: Callable[[], None],
    ) -> None:
        self.master: Address | None = None
        self.link: MasterLink | None = None
        self.is_up = False
        self.has_synced = False
        self.changed_ms = 0  # When the link last came up or went down; 0 if it was never up.
        self.attempts = 0  # With this master, since the link was last up.
        self.total_attempts = 0
        self.total_down_ms = 0
        self.node_id = b""
        self.eager_acks = False
        self.ack_is_due = False
        # While set, PSYNC asks the master to take over; it is told whether that was accepted.
        self.on_failover_answer: Callable[[bool], None] | None = None
        self._earlier_bytes_in = 0
        self._acked = (-1, -1)
        self._retry_ms = _FIRST_RETRY_MS
        self._retry: Timer | None = None
        self._last_failure = ""
        self._engine = engine
        self._clock = engine.host.clock
        self._log = engine.host.log
        self._persistence = persistence
        self._aof = persistence.aof
        self._history = history
        self._replicas = replicas
        self._slot = slot
        self._on_link_change = on_link_change
        engine.clients.observe(_KillWatch(self))
        engine.executor.on_obeyed_error = self._on_command_failed

    def phase(self) -> str:
        return CLOSED if self.link is None else self.link.phase

    def bytes_in(self) -> int:
        return self._earlier_bytes_in + (0 if self.link is None else self.link.bytes_in)

    def reset_counts(self) -> None:
        self._earlier_bytes_in -= self.bytes_in()

    def follow(self, master: Address | None) -> None:
        self.master = master
        self._drop_link()
        self.attempts = self.changed_ms = 0
        self._last_failure = ""
        self.reconnect()

    def reconnect(self) -> None:
        self._retry_ms = _FIRST_RETRY_MS
        self._dial()

    def tick(self) -> None:
        """Call once a second."""
        if self.link is not None:
            self.ack_is_due = True
            self.link.tick(self._clock.monotonic_ms())

    def end_turn(self) -> None:
        link = self.link
        if link is None or not self.is_up:
            return
        offset = self._history.offset()
        synced = self._aof.writer.synced_offset() if self._aof.complete else -1
        if self.eager_acks and synced >= 0 and self._engine.config.appendfsync == "always":
            offset = synced
        moved = synced != self._acked[1] or (self.eager_acks and offset != self._acked[0])
        if self.ack_is_due or moved:
            self.ack_is_due = False
            self._acked = (offset, synced)
            argv = [b"REPLCONF", b"ACK", format_int(offset)]
            if synced >= 0:
                argv += [b"FACK", format_int(synced)]
            link.link.send(encode_command(argv))

    def introduce(self) -> tuple[bytes, list[bytes]]:
        is_failover = self.on_failover_answer is not None
        return self.node_id, psync_command(self._history.position(), is_failover)

    def on_accepted(self, answer: Answer) -> None:
        if answer.is_full:
            self._log.notice(f"Full resync from master: {answer.history_id.decode()}")
        elif self._history.backlog is None:
            raise SyncFailed("the master offered to continue a history that this node lacks")
        elif answer.history_id not in (b"", self._history.id):
            self._history.branch(answer.history_id)
            # They learn the new id by reconnecting.
            self._replicas.drop_all()
        self._answer_failover(True)

    def install(self, source: RdbSource, position: Position) -> None:
        source.install()
        self._replicas.drop_all()
        self._history.adopt(position)
        self._slot.hooks.on_snapshot_fields(source.loader.fields)

    def on_streaming(self, full: bool) -> None:
        now_ms = self._clock.monotonic_ms()
        self.total_down_ms += now_ms - self.changed_ms if self.changed_ms else 0
        self.changed_ms = now_ms
        self.is_up = self.has_synced = self.ack_is_due = True
        self._aof.writer.may_have_lost_writes = False
        self._last_failure = ""
        kind = "full sync" if full else "partial resync"
        self._engine.host.report(
            "synced", f"MASTER <-> REPLICA sync: Finished with success ({kind} from {self.master})"
        )
        self._on_link_change()
        self._slot.hooks.on_synced()

    def on_applied(self, data: bytes, db_index: int) -> None:
        self._history.record(data, db_index)
        self._replicas.broadcast(data)
        self._slot.hooks.on_applied()

    def on_failed(self, reason: str, refused: bool) -> None:
        if self.is_up and self._clock.monotonic_ms() - self.changed_ms > _LONGEST_RETRY_MS:
            self._retry_ms = _FIRST_RETRY_MS
        if reason != self._last_failure:
            self._last_failure = reason
            self._log.warning(f"No link with MASTER {self.master}: {reason}")
        self._drop_link()
        self._retry = self._clock.call_later(self._retry_ms, self._dial)
        self._retry_ms = min(2 * self._retry_ms, _LONGEST_RETRY_MS)
        if refused:
            self._answer_failover(False)

    def _answer_failover(self, accepted: bool) -> None:
        callback, self.on_failover_answer = self.on_failover_answer, None
        if callback is not None:
            callback(accepted)

    def _dial(self) -> None:
        if self._retry is not None:
            self._retry.cancel()
        if self.master is None or self.link is not None or not self._persistence.is_loaded:
            return
        self.attempts += 1
        self.total_attempts += 1
        self.link = MasterLink(self._engine, self._persistence, self, self.master)

    def _drop_link(self) -> None:
        link, self.link = self.link, None
        if link is not None:
            self._earlier_bytes_in += link.bytes_in
            link.close()
        if self.is_up:
            self.is_up = False
            self.attempts = 0
            self.changed_ms = self._clock.monotonic_ms()
            self._on_link_change()
            self._slot.hooks.on_master_lost()

    def _on_command_failed(self, call: Call, argv: list[bytes], error: Error) -> None:
        """What worked on the master has failed here, so the copies differ."""
        if not call.client.flags & CLIENT_MASTER:
            return
        config = self._engine.config
        failure = f"'{to_text(argv[0][:40])}' from the master failed with {to_text(error.code())}"
        self._log.warning(f"== CRITICAL == {failure}")
        if config.propagation_error_behavior != "ignore":
            raise Fatal(f"{failure}, and propagation-error-behavior says to stop")
        # A writable replica's own keys may be in the way, which is its user's choice.
        may_differ = not config.replica_read_only or "propagation-error-behavior" in config.given
        if self.link is not None and not may_differ:
            self._history.forget()
            self._replicas.drop_all()
            self.link.fail("the data differs from the master's, so a full sync is needed")


class _KillWatch(ClientObserver):
    def __init__(self, follower: Follower) -> None:
        self._follower = follower

    def on_close(self, client: Client) -> None:
        link = self._follower.link
        if link is not None and link.client is client:
            link.fail("the connection was closed here")
