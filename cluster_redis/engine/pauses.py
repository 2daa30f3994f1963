"""Holding clients' commands back, for CLIENT PAUSE, a failover or a shutdown."""

from functools import partial

from cluster_redis.engine.admission import POSTPONE, STAGE_PAUSE, Admission, Guard
from cluster_redis.engine.blocking import Blocking
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_REPLICA
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import MAY_REPLICATE, WRITE
from cluster_redis.keyspace.view import View
from cluster_redis.resp.reply import Error
from servers.core.clock import Clock, Timer


class Pause:
    def __init__(self, everything: bool, end_ms: int, timer: Timer | None) -> None:
        self.everything = everything
        self.end_ms = end_ms  # On the monotonic clock; 0 if it lasts until it is lifted.
        self.timer = timer


class Pauses(Guard):
    """While any pause lasts, nothing is added to the replication stream: no key expires either."""

    def __init__(self, clock: Clock, view: View, admission: Admission, blocking: Blocking) -> None:
        self.by_purpose: dict[str, Pause] = {}
        self._clock = clock
        self._view = view
        self._admission = admission
        self._blocking = blocking

    def pause(self, purpose: str, duration_ms: int | None, everything: bool = False) -> None:
        """Hold writes or everything. A second pause for a purpose never weakens the first."""
        now_ms = self._clock.monotonic_ms()
        end_ms = 0 if duration_ms is None else now_ms + duration_ms
        earlier = self.by_purpose.get(purpose)
        if earlier is not None:
            everything = everything or earlier.everything
            end_ms = max(end_ms, earlier.end_ms) if end_ms and earlier.end_ms else 0
            if earlier.timer is not None:
                earlier.timer.cancel()
        lift = partial(self.lift, purpose)
        timer = self._clock.call_later(max(end_ms - now_ms, 0), lift) if end_ms else None
        self.by_purpose[purpose] = Pause(everything, end_ms, timer)
        self._update()

    def lift(self, purpose: str) -> None:
        pause = self.by_purpose.pop(purpose, None)
        if pause is not None:
            if pause.timer is not None:
                pause.timer.cancel()
            self._update()
            self._blocking.retry_postponed()

    def holds_everything(self) -> bool:
        return any(pause.everything for pause in self.by_purpose.values())

    def _update(self) -> None:
        self._view.writes_paused = bool(self.by_purpose)
        self._admission.set(STAGE_PAUSE, self if self.by_purpose else None)

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        if call.client.flags & CLIENT_REPLICA:
            return None
        held = call.flags & (WRITE | MAY_REPLICATE) or self.holds_everything()
        return POSTPONE if held else None
