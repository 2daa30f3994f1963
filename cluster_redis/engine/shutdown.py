"""Stopping a node, by SHUTDOWN or a signal: let replicas catch up, save, exit."""

from typing import Final

from mypy_extensions import mypyc_attr

from cluster_redis.config.settings import Config
from cluster_redis.engine.admission import STAGE_BUSY, Admission
from cluster_redis.engine.block import Block, Wait
from cluster_redis.engine.blocking import Blocking
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import Client
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import (
    ADMIN,
    ALLOW_BUSY,
    LOADING,
    NO_MULTI,
    NO_SCRIPT,
    SENTINEL,
    STALE,
)
from cluster_redis.engine.pauses import Pauses
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import NO_REPLY, OK, Error, Reply, to_text
from servers.core.clock import Timer
from servers.core.host import Host

_FAILED: Final = Error("ERR Errors trying to SHUTDOWN. Check logs.")
_POLL_MS: Final = 10


@mypyc_attr(allow_interpreted_subclasses=True)
class ShutdownStep:
    """`options` holds any of save, nosave, now and force."""

    def begin(self) -> None:
        """Writes have been paused, and the node is going to wait for `is_ready`."""

    def is_ready(self) -> bool:
        """False asks for more time, which is granted up to `shutdown-timeout`."""
        return True

    def finish(self, options: set[str]) -> bool:
        """Do the last work. False keeps the node running, unless it is forced."""
        return True


class Shutdown:
    def __init__(
        self, host: Host, config: Config, admission: Admission, blocking: Blocking, pauses: Pauses
    ) -> None:
        self.stopping = False  # The process exits after this turn; a running script must end.
        self.deadline_ms = 0  # While waiting for a step to be ready.
        self._steps: list[ShutdownStep] = []
        self._options: set[str] = set()
        self._askers: list[Client] = []
        self._timer: Timer | None = None
        self._host = host
        self._config = config
        self._admission = admission
        self._blocking = blocking
        self._pauses = pauses
        self._command = Command(
            b"shutdown",
            self._shutdown,
            -1,
            ADMIN | NO_SCRIPT | LOADING | STALE | NO_MULTI | ALLOW_BUSY | SENTINEL,
            summary="Saves if configured to, then stops the server.",
            group="server",
        )
        host.on_stop_request(self._on_signal)

    def commands(self) -> list[Command]:
        return [self._command]

    def add(self, step: ShutdownStep) -> None:
        """Steps finish in the order given."""
        self._steps.append(step)

    def _on_signal(self, interrupted: bool) -> None:
        config = self._config
        name = "SIGINT" if interrupted else "SIGTERM"
        self._host.log.warning(f"Received {name} scheduling shutdown...")
        options = set(config.shutdown_on_sigint if interrupted else config.shutdown_on_sigterm)
        # A second signal means that its sender will not wait for replicas.
        self._request(options | {"now"} if self.deadline_ms else options)

    def _shutdown(self, call: Call, argv: list[bytes]) -> Reply | Block:
        options = {to_text(word.lower()) for word in argv[1:]}
        if options == {"abort"}:
            if not self.deadline_ms:
                raise CommandError("ERR No shutdown in progress.")
            self._host.log.notice("Shutdown manually aborted.")
            self._cancel()
            return OK
        if options - {"save", "nosave", "now", "force"} or {"save", "nosave"} <= options:
            raise syntax_error()
        if "nosave" not in options:
            call.flags &= ~ALLOW_BUSY
            busy = self._admission.check_stage(STAGE_BUSY, call, self._command, argv)
            if busy is not None:
                return busy
        self._host.log.warning("User requested shutdown...")
        self._request(options)
        if self.deadline_ms:
            self._askers.append(call.client)
            return Wait(0, lambda: _FAILED, interruptible=False)
        return NO_REPLY if self.stopping else _FAILED

    def _request(self, options: set[str]) -> None:
        if self.stopping:
            return
        self._options = options
        busy = self._admission.guard_at(STAGE_BUSY) is not None
        if busy:
            # Half of a script's writes must not be saved.
            self._options = options - {"save"} | {"nosave"}
        if busy or "now" in options or not self._config.shutdown_timeout or self._is_ready():
            self._finish()
        elif not self.deadline_ms:
            self._host.log.notice("Waiting for replicas before shutting down.")
            timeout_ms = self._config.shutdown_timeout * 1000
            self.deadline_ms = self._host.clock.monotonic_ms() + timeout_ms
            self._pauses.pause("shutdown", None)
            for step in self._steps:
                step.begin()
            self._timer = self._host.clock.call_later(_POLL_MS, self._poll)

    def _is_ready(self) -> bool:
        return all(step.is_ready() for step in self._steps)

    def _poll(self) -> None:
        if self._is_ready() or self._host.clock.monotonic_ms() >= self.deadline_ms:
            self._finish()
        else:
            self._timer = self._host.clock.call_later(_POLL_MS, self._poll)

    def _finish(self) -> None:
        for step in self._steps:
            if not step.finish(self._options) and "force" not in self._options:
                self._host.log.warning("Errors trying to shut down the server.")
                self._cancel()
                return
        self._stop_waiting()
        self.stopping = True
        # A write that ran after the last save would be acknowledged and lost.
        self._pauses.pause("shutdown", None, everything=True)
        name = "Sentinel" if self._config.sentinel_mode else "Redis"
        self._host.log.warning(f"{name} is now ready to exit, bye bye...")
        self._host.stop()

    def _cancel(self) -> None:
        self._stop_waiting()
        self._pauses.lift("shutdown")
        for client in self._askers:
            self._blocking.unblock(client, _FAILED)
        self._askers = []

    def _stop_waiting(self) -> None:
        self.deadline_ms = 0
        if self._timer is not None:
            self._timer.cancel()
