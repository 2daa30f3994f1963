"""Runs commands, whether they come from a client, a transaction, a script, a master or a file.

A step is one outermost command, with all that it runs, or one expiry or eviction. Time stands still
during a step, and its effects reach replicas and the append-only file as one unit.
"""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from cluster_redis.config.settings import Config
from cluster_redis.engine.admission import POSTPONE, Admission, Redirect
from cluster_redis.engine.block import Block
from cluster_redis.engine.blocking import Blocking, Waiter
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_ASKING,
    CLIENT_CLOSED,
    CLIENT_MULTI,
    CLIENT_NO_BLOCKING,
    CLIENT_NO_TOUCH,
    CLIENT_OBEYED,
    CLIENT_QUEUE_FAILED,
    CLIENT_REPLAY,
    CLIENT_REPLY_SKIP,
    CLIENT_REPLY_SKIP_NEXT,
    CLIENT_SCRIPT,
    Client,
    Queued,
)
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import (
    ARBITRARY_KEYS,
    DENY_OOM,
    LOADING,
    MAY_REPLICATE,
    NEVER_QUEUED,
    NO_ASYNC_LOADING,
    STALE,
    TOUCHES_DATA,
    WRITE,
)
from cluster_redis.engine.stats import Stats
from cluster_redis.engine.table import CommandTable
from cluster_redis.engine.watches import Watches
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.resp.reply import NO_REPLY, Error, Reply, Status
from servers.core.host import Fatal, Host

NEVER_SLOW: Final = 1 << 60

_QUEUED: Final = Status(b"QUEUED")
_DONE_BY_ANY: Final = TOUCHES_DATA | DENY_OOM | NO_ASYNC_LOADING
_NEEDED_BY_ALL: Final = LOADING | STALE
_ONE_COMMAND_FLAGS: Final = CLIENT_ASKING | CLIENT_REPLY_SKIP | CLIENT_REPLY_SKIP_NEXT
_QUEUED_ARGUMENT_OVERHEAD: Final = 48


@mypyc_attr(allow_interpreted_subclasses=True)
class CommandObserver:
    """Sees nested commands too, but not those of a replay."""

    def before(self, call: Call, command: Command, argv: list[bytes]) -> None:
        pass

    def after(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: int
    ) -> None:
        """`outcome` is a reply or a `Block`; in the second case `call.rerun` marks later runs."""

    def after_step(self) -> None:
        """The outermost command has been answered, or a key has expired or been evicted."""


@final
class Executor:
    def __init__(
        self,
        host: Host,
        config: Config,
        keyspace: Keyspace,
        table: CommandTable,
        admission: Admission,
        blocking: Blocking,
        watches: Watches,
        stats: Stats,
    ) -> None:
        self.current: Client | None = None  # Whose outermost command is running.
        self.slow_observer = CommandObserver()  # Its `after` hears of the commands that took...
        self.slow_threshold_us: i64 = NEVER_SLOW  # ...at least this long.
        self.on_obeyed_error: Callable[[Call, list[bytes], Error], None] | None = None
        self.restate_keys: Callable[[Call, Command, list[bytes]], None] | None = None
        self._observers: list[CommandObserver] = []
        self._clock = host.clock
        self._log = host.log
        self._config = config
        self._view = keyspace.view
        self._journal = keyspace.journal
        self._propagation = keyspace.propagation
        self._table = table
        self._admission = admission
        self._blocking = blocking
        self._watches = watches
        self._stats = stats
        self._now_us: i64 = 0  # One reading both ends a command and starts the next of its batch.
        self._runs: i64 = 0
        self._serving_waiters = False
        blocking.serve_ready = self.end_step

    def observe(self, observer: CommandObserver) -> None:
        if observer not in self._observers:
            self._observers = self._observers + [observer]

    def unobserve(self, observer: CommandObserver) -> None:
        self._observers = [other for other in self._observers if other is not observer]

    def read_clock(self) -> None:
        """Call before a batch of `dispatch` calls, and before a step that is not a command."""
        self._now_us = self._clock.wall_us()
        self._freeze_time()

    def _freeze_time(self) -> None:
        if self._view.depth == 0:
            now_us = self._now_us + i64(self._clock.data_offset_ms) * 1000
            self._view.now_us = now_us
            self._view.now_ms = now_us // 1000

    def dispatch(self, call: Call, argv: list[bytes]) -> object:
        """Look up, admit, and queue or run one request, and answer it. Returns the outcome."""
        client = call.client
        flags = client.flags
        command = client.last_command = self._table.find(argv, flags & CLIENT_OBEYED != 0)
        outcome: object
        if command is None:
            outcome = self._reject(call, None, argv, self._table.unknown(argv))
        elif not command.accepts(len(argv)) or command.handler is None:
            outcome = self._reject(call, command, argv, wrong_arity(command.full_name).reply)
        else:
            self._freeze_time()
            refusal = self._admit(call, command, argv)
            if refusal is POSTPONE:
                self._blocking.postpone(client, argv)
                return refusal
            if refusal is not None:
                outcome = self._reject(call, command, argv, refusal)
            elif flags & CLIENT_MULTI and not command.flags & NEVER_QUEUED:
                outcome = self._enqueue(call, command, argv)
            else:
                outcome = self._run_outermost(call, command, argv)
                if isinstance(outcome, Block):
                    self._park(call, command, argv, outcome)
                self._after_outermost(client, command)
        if client.flags & _ONE_COMMAND_FLAGS:
            _age_flags(client, command)
        return outcome

    def _admit(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        client = call.client
        flags = command.flags
        if command.find_flags is not None:
            flags = command.find_flags(argv, flags)
        if client.flags & CLIENT_MULTI and command.name == b"exec":
            for queued in client.queued:
                flags = _joined_flags(flags, queued.flags)
        call.flags = flags
        call.slot = -1
        if client.flags & CLIENT_OBEYED:
            return None
        return self._admission.check(call, command, argv)

    def _reject(
        self, call: Call, command: Command | None, argv: list[bytes], error: Error
    ) -> Error:
        client = call.client
        if command is not None:
            command.stats.rejected += 1
        if command is not None and command.name == b"exec":
            self._watches.discard_transaction(client)
            if not isinstance(error, Redirect):
                reason = error.message.removeprefix(b"ERR ")
                error = Error(b"EXECABORT Transaction discarded because of: " + reason)
        elif client.flags & CLIENT_MULTI:
            client.flags |= CLIENT_QUEUE_FAILED
        self._count_error(call, argv, error)
        client.reply(error)
        return error

    def _enqueue(self, call: Call, command: Command, argv: list[bytes]) -> Status:
        client = call.client
        if not client.flags & CLIENT_QUEUE_FAILED:
            client.queued.append(Queued(command, argv, call.flags))
            for argument in argv:
                client.queued_bytes += len(argument) + _QUEUED_ARGUMENT_OVERHEAD
        client.reply(_QUEUED)
        return _QUEUED

    def _run_outermost(self, call: Call, command: Command, argv: list[bytes]) -> object:
        client = call.client
        view = self._view
        # A long script or load serves other clients from inside its own command.
        interrupted = self.current
        was_from_primary = view.from_primary
        was_touching = view.touches
        self.current = client
        view.from_primary = client.flags & CLIENT_OBEYED != 0
        view.touches = not client.flags & CLIENT_NO_TOUCH
        if call.flags & TOUCHES_DATA:
            client.output_shows_data = True
        client.executing = True
        outcome = self._run(call, command, argv)
        if isinstance(outcome, Block) and client.flags & CLIENT_NO_BLOCKING:
            outcome = _give_up(outcome)
        client.executing = False
        self.current = interrupted
        view.from_primary = was_from_primary
        view.touches = was_touching
        client.reply(NO_REPLY if isinstance(outcome, Block) else outcome)
        return outcome

    def _park(self, call: Call, command: Command, argv: list[bytes], block: Block) -> None:
        if call.client.flags & CLIENT_CLOSED:
            block.ended()
        else:
            self._blocking.park(call, command, argv, block)

    def _after_outermost(self, client: Client, command: Command) -> None:
        if self._view.depth:
            return
        propagation = self._propagation
        if propagation.commit(not command.flags & ARBITRARY_KEYS):
            client.replication_position = propagation.replicas.position()
            client.aof_position = propagation.aof.position()
        self._after_step()

    def run(self, call: Call, command: Command, argv: list[bytes]) -> Reply:
        """Run an admitted command inside a transaction or script, and return its reply."""
        started_us = self._now_us
        self._now_us = self._clock.wall_us()
        outcome = self._run(call, command, argv, False)
        self._now_us = started_us
        return _give_up(outcome) if isinstance(outcome, Block) else outcome

    def _run(
        self, call: Call, command: Command, argv: list[bytes], may_wait: bool = True
    ) -> Reply | Block:
        client = call.client
        view = self._view
        started_us = self._now_us
        replayed = client.flags & CLIENT_REPLAY
        if not replayed:
            for observer in self._observers:
                observer.before(call, command, argv)

        dirty = self._journal.dirty
        self._runs += 1
        run_number = self._runs
        was_writing = view.writing
        view.writing = command.flags & WRITE != 0
        view.depth += 1
        call.replicated = False
        outcome = self._call_handler(call, command, argv, dirty)
        view.depth -= 1
        view.writing = was_writing
        # A command that ran others, as EXEC and EVAL do, is replicated through theirs.
        wrote = self._journal.dirty != dirty and command.flags & (WRITE | MAY_REPLICATE) != 0
        if wrote and not call.replicated and self._runs == run_number:
            self._propagation.emit(client.db.index, argv, client.propagate_to)

        if isinstance(outcome, Error) and not outcome.counted:
            self._count_error(call, argv, outcome)
        if not replayed:
            self._now_us = self._clock.wall_us()
            duration_us = max(self._now_us - started_us, 0)
            if not (may_wait and isinstance(outcome, Block)):
                self._count_call(call, command, argv, outcome, duration_us)
            for observer in self._observers:
                observer.after(call, command, argv, outcome, duration_us)
        return outcome

    def _call_handler(
        self, call: Call, command: Command, argv: list[bytes], dirty: i64
    ) -> Reply | Block:
        handler = command.handler
        assert handler is not None
        try:
            return handler(call, argv)
        except CommandError as refusal:
            return refusal.reply
        except Fatal:
            raise
        except Exception as bug:
            error = self._report_bug(command, bug)
        if command.flags & WRITE and not call.from_primary and self._propagation.is_active():
            self._keep_copies_true(call, command, argv, self._journal.dirty != dirty)
        return error

    def _report_bug(self, command: Command, bug: Exception) -> Error:
        import traceback

        kind = type(bug).__name__
        # The exception's own text is left out, since it may quote a value or a password.
        self._log.warning(f"Internal error in {command.full_name.decode()}: {kind}")
        for line in "".join(traceback.format_tb(bug.__traceback__)).splitlines():
            self._log.warning(line)
        if isinstance(bug, MemoryError):
            return Error("OOM not enough memory for the command")
        return Error(f"ERR internal error ({kind}); see the server's log")

    def _keep_copies_true(
        self, call: Call, command: Command, argv: list[bytes], wrote: bool
    ) -> None:
        stop = Fatal(f"Stopping: {command.full_name.decode()} left data that cannot be replicated.")
        if command.keys and self.restate_keys is not None:
            try:
                self.restate_keys(call, command, argv)
            except Exception:
                raise stop from None
        elif wrote:
            raise stop

    def _count_call(
        self, call: Call, command: Command, argv: list[bytes], outcome: object, duration_us: i64
    ) -> None:
        stats = command.stats
        stats.calls += 1
        stats.total_us += duration_us
        if isinstance(outcome, Error):
            stats.failed += 1
        if self._config.latency_tracking:
            stats.record_latency(duration_us)
        self._stats.total_commands_processed += 1
        call.client.commands_run += 1
        if duration_us >= self.slow_threshold_us:
            self.slow_observer.after(call, command, argv, outcome, duration_us)

    def _count_error(self, call: Call, argv: list[bytes], error: Error) -> None:
        had_room = self._stats.counts_codes
        self._stats.count_error(error)
        if had_room and not self._stats.counts_codes:
            self._log.warning(
                "Errorstats stopped adding new errors because the number of errors reached the "
                "limit. CONFIG RESETSTAT starts it again."
            )
        flags = call.client.flags
        if flags & CLIENT_OBEYED and not flags & CLIENT_SCRIPT:
            self._stats.unexpected_error_replies += 1
            if self.on_obeyed_error is not None:
                self.on_obeyed_error(call, argv, error)

    def end_step(self, atomic: bool = True) -> None:
        """Call after changing the keyspace outside any command."""
        if self._view.depth == 0:
            self._propagation.commit(atomic)
            self._after_step()

    def _after_step(self) -> None:
        for observer in self._observers:
            observer.after_step()
        if self._blocking.has_ready and not self._serving_waiters:
            self._serve_waiters()

    def _serve_waiters(self) -> None:
        blocking = self._blocking
        self._serving_waiters = True
        self.read_clock()  # A key may have expired during a long transaction or script.
        while blocking.has_ready:
            place = blocking.take_ready()
            for waiter in list(blocking.queues.get(place, ())):
                if blocking.can_proceed(waiter, place[1]):
                    self._run_again(waiter)
        self._serving_waiters = False
        self._propagation.commit()  # Looking at a key may have expired it.

    def _run_again(self, waiter: Waiter) -> None:
        call, command, argv = waiter.call, waiter.command, waiter.argv
        call.rerun = True
        refusal = self._admit(call, command, argv)
        if refusal is POSTPONE:
            self._blocking.release(call.client)
            self._blocking.postpone(call.client, argv)
        elif refusal is not None:
            self._reject(call, command, argv, refusal)
            self._blocking.release(call.client)
        else:
            outcome = self._run_outermost(call, command, argv)
            if isinstance(outcome, Block):
                self._blocking.retry_after(waiter, outcome.retry_ms)
            else:
                self._blocking.release(call.client)
            self._after_outermost(call.client, command)
        call.rerun = False


def _give_up(block: Block) -> Reply:
    reply = block.timeout_reply()
    block.ended()
    return reply


def _joined_flags(first: i64, second: i64) -> i64:
    """Of two commands run as one: what either does, and where both are allowed."""
    joined = first | (second & _DONE_BY_ANY)
    return joined & (second | ~_NEEDED_BY_ALL)


def _age_flags(client: Client, command: Command | None) -> None:
    if not client.flags & CLIENT_MULTI and (command is None or command.name != b"asking"):
        client.flags &= ~CLIENT_ASKING
    client.flags &= ~CLIENT_REPLY_SKIP
    if client.flags & CLIENT_REPLY_SKIP_NEXT:
        client.flags ^= CLIENT_REPLY_SKIP_NEXT | CLIENT_REPLY_SKIP
