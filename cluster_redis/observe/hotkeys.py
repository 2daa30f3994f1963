"""The HOTKEYS command."""

from collections.abc import Callable

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import VARYING, Subcommand, container
from cluster_redis.engine.flags import ADMIN, NO_SCRIPT
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.slots import SLOT_COUNT
from cluster_redis.observe.hotkey_session import Session
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import parse_int_between


def _parse_metrics(argv: list[bytes]) -> list[bytes]:
    if len(argv) < 4 or argv[2].lower() != b"metrics":
        raise CommandError("ERR METRICS parameter is required")
    count = parse_int_between(argv[3], 1, 2, "ERR METRICS count must be > 0 and <= 2")
    metrics = [word.upper() for word in argv[4 : 4 + count]]
    if len(metrics) < count:
        raise CommandError("ERR METRICS count does not match number of metric types provided")
    if b"CPU" not in metrics and b"NET" not in metrics:
        raise CommandError("ERR METRICS no valid metrics passed. Supported: CPU|NET")
    if len(set(metrics)) < count:
        raise CommandError(b"ERR METRICS %b defined more than once!" % metrics[0])
    return metrics


def _ranges(slots: list[int]) -> list[list[int]]:
    """Runs of sorted slots as [first, last], or [slot] for a run of one."""
    ranges: list[list[int]] = []
    for slot in slots:
        if ranges and ranges[-1][-1] == slot - 1:
            ranges[-1][1:] = [slot]
        else:
            ranges.append([slot])
    return ranges


def _any_slot(slot: int) -> bool:
    return True


class HotKeys:
    def __init__(self, engine: Engine) -> None:
        self.owns_slot: Callable[[int], bool] = _any_slot
        self._session: Session | None = None
        self._host = engine.host
        self._executor = engine.executor
        engine.reports.add_info("hotkeys", self._info)

    def start(self, call: Call, argv: list[bytes]) -> Reply:
        metrics = _parse_metrics(argv)
        if self._session is not None and self._session.active:
            raise CommandError("ERR hotkey tracking session already in progress")
        session = Session(self._host, metrics)
        at = 4 + len(metrics)
        while at < len(argv):
            at = self._parse_option(call, session, argv, at)
        self._session = session
        self._executor.observe(session)
        if session.duration_s:
            session.timer = self._host.clock.call_later(session.duration_s * 1000, self._end)
        return OK

    def _parse_option(self, call: Call, session: Session, argv: list[bytes], at: int) -> int:
        if at + 1 == len(argv):
            raise syntax_error()
        option, value = argv[at].lower(), argv[at + 1]
        if option == b"count":
            session.count = parse_int_between(value, 1, 64, "ERR COUNT must be between 1 and 64")
        elif option == b"duration":
            message = "ERR DURATION must be between 1 and 1000000"
            session.duration_s = parse_int_between(value, 1, 1_000_000, message)
        elif option == b"sample":
            message = "ERR SAMPLE ratio must be positive"
            session.sample_ratio = parse_int_between(value, 1, 2**31 - 1, message)
        elif option == b"slots":
            if not call.config.cluster_enabled:
                raise CommandError("ERR SLOTS parameter cannot be used in non-cluster mode")
            if session.slots:
                raise CommandError("ERR SLOTS parameter already specified")
            session.slots = self._parse_slots(value, argv[at + 2 :])
            at += len(session.slots)
        else:
            raise syntax_error()
        return at + 2

    def _parse_slots(self, raw_count: bytes, words: list[bytes]) -> set[int]:
        message = f"ERR SLOTS count must be between 1 and {SLOT_COUNT}"
        count = parse_int_between(raw_count, 1, SLOT_COUNT, message)
        if len(words) < count:
            raise CommandError("ERR not enough slot numbers provided")
        slots: set[int] = set()
        for word in words[:count]:
            slot = parse_int_between(word, 0, SLOT_COUNT - 1, "ERR Invalid or out of range slot")
            if not self.owns_slot(slot):
                raise CommandError(f"ERR slot {slot} not handled by this node")
            if slot in slots:
                raise CommandError("ERR duplicate slot number")
            slots.add(slot)
        return slots

    def _end(self) -> None:
        session = self._session
        assert session is not None
        session.mark_end()
        session.active = False
        if session.timer is not None:
            session.timer.cancel()
        self._executor.unobserve(session)

    def stop(self, call: Call, argv: list[bytes]) -> Reply:
        if self._session is None or not self._session.active:
            return None
        self._end()
        return OK

    def get(self, call: Call, argv: list[bytes]) -> Reply:
        session = self._session
        if session is None:
            return None
        slots = sorted(session.slots) or [s for s in range(SLOT_COUNT) if self.owns_slot(s)]
        return session.report(_ranges(slots))

    def reset(self, call: Call, argv: list[bytes]) -> Reply:
        if self._session is not None and self._session.active:
            raise CommandError("ERR hotkey tracking session in progress, stop tracking first")
        self._session = None
        return OK

    def _info(self) -> dict[str, object]:
        if self._session is None:
            return {}
        return {
            "hotkeys-tracking-active": self._session.active,
            "hotkeys-cmd-cpu-time": self._session.own_time_us // 1000,
        }

    def commands(self) -> list[Command]:
        flags, tips = ADMIN | NO_SCRIPT, "request_policy:special"
        options = "[COUNT <k>] [DURATION <seconds>] [SAMPLE <ratio>] [SLOTS <count> <slot> ...]"
        subcommands = [
            Subcommand(
                f"START METRICS <count> [CPU] [NET] {options}",
                self.start,
                -2,
                flags,
                "Starts to rank keys.",
                tips,
            ),
            Subcommand("STOP", self.stop, 2, flags, "Stops, and keeps the ranking.", tips),
            Subcommand(
                "GET",
                self.get,
                2,
                flags,
                "Gives the ranking.",
                f"{VARYING} {tips} response_policy:special",
            ),
            Subcommand("RESET", self.reset, 2, flags, "Forgets the ranking.", tips),
        ]
        return family("server", 0, [container(b"hotkeys", "Finds the busiest keys.", subcommands)])
