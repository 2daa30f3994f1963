"""The arguments of the commands that work on the lifetimes of hash fields."""

from typing import Final, final

from cluster_redis.resp.errors import CommandError, wrong_arity
from cluster_redis.text.numbers import INT64_MAX, parse_int, parse_int_between
from cluster_redis.values.base import NO_DEADLINE

_LATEST_DEADLINE: Final = (1 << 46) - 1
_MAX_FIELDS: Final = (1 << 31) - 1
_CONDITIONS: Final = (b"NX", b"XX", b"GT", b"LT")
_TIME_OPTIONS: Final = (b"EX", b"PX", b"EXAT", b"PXAT")


@final
class FieldOptions:
    def __init__(self) -> None:
        self.operands: list[bytes] = []  # Fields; for HSETEX, fields and values in turn.
        self.condition = b""
        self.lifetime = b""  # The option that was given: a time option, PERSIST or KEEPTTL.
        self.deadline_ms = NO_DEADLINE

    def take_fields(self, argv: list[bytes], at: int, width: int, bad_count: str) -> int:
        """Read `numfields field...` at `at`, and return the position after it."""
        stop = at + 1 + width * parse_int_between(argv[at], 1, _MAX_FIELDS, bad_count)
        if stop > len(argv):
            raise CommandError("ERR wrong number of arguments")
        self.operands = argv[at + 1 : stop]
        return stop

    def refuse_second_fields(self) -> None:
        if self.operands:
            raise CommandError("ERR FIELDS keyword specified multiple times")

    def require_fields(self) -> None:
        if not self.operands:
            raise CommandError("ERR missing FIELDS argument")


def parse_fields(argv: list[bytes]) -> list[bytes]:
    """For `key FIELDS numfields field...`."""
    if argv[2].upper() != b"FIELDS":
        raise CommandError("ERR Mandatory argument FIELDS is missing or not at the right position")
    bad_count = "ERR Number of fields must be a positive integer"
    if parse_int_between(argv[3], 1, INT64_MAX, bad_count) != len(argv) - 4:
        raise CommandError("ERR The `numfields` parameter must match the number of arguments")
    return argv[4:]


def parse_deadline(name: bytes, raw: bytes, unit_ms: int, base_ms: int) -> int:
    amount = parse_int(raw)
    if amount < 0:
        raise CommandError("ERR invalid expire time, must be >= 0")
    deadline_ms = base_ms + amount * unit_ms
    if deadline_ms > _LATEST_DEADLINE:
        raise CommandError(b"ERR invalid expire time in '%b' command" % name.lower())
    return deadline_ms


def parse_expire_options(argv: list[bytes]) -> FieldOptions:
    """For `key time [condition] FIELDS numfields field...`, the options in any order."""
    options = FieldOptions()
    conflict = False
    at = 3
    while at < len(argv):
        word = argv[at].upper()
        if word == b"FIELDS":
            options.refuse_second_fields()
            if at + 2 >= len(argv):
                raise CommandError("ERR FIELDS requires at least numfields and one field argument")
            bad_count = "ERR Parameter `numFields` should be greater than 0"
            at = options.take_fields(argv, at + 1, 1, bad_count)
        elif word in _CONDITIONS:
            conflict = conflict or options.condition not in (b"", word)
            options.condition = word
            at += 1
        else:
            raise _unknown(argv[at])
    options.require_fields()
    if conflict:
        raise CommandError("ERR Multiple condition flags specified")
    return options


def parse_access_options(argv: list[bytes], now_ms: int, setting: bool) -> FieldOptions:
    """For HGETEX or, if `setting`, HSETEX."""
    options = FieldOptions()
    untimed = b"KEEPTTL" if setting else b"PERSIST"
    at = 2
    while at < len(argv):
        word = argv[at].upper()
        at += 1
        if word == b"FIELDS":
            options.refuse_second_fields()
            if at == len(argv):
                raise wrong_arity(b"hsetex" if setting else b"hgetex")
            at = options.take_fields(argv, at, 2 if setting else 1, "ERR invalid number of fields")
        elif word == untimed or word in _TIME_OPTIONS:
            if options.lifetime:
                raise CommandError(
                    b"ERR Only one of EX, PX, EXAT, PXAT or %b arguments can be specified" % untimed
                )
            options.lifetime = word
            if word != untimed:
                if at == len(argv):
                    raise CommandError("ERR missing expire time")
                unit_ms = 1000 if word.startswith(b"EX") else 1
                base_ms = 0 if word.endswith(b"AT") else now_ms
                options.deadline_ms = parse_deadline(argv[0], argv[at], unit_ms, base_ms)
                at += 1
        elif setting and word in (b"FNX", b"FXX"):
            if options.condition:
                raise CommandError("ERR Only one of FXX or FNX arguments can be specified")
            options.condition = word
        else:
            raise _unknown(argv[at - 1])
    options.require_fields()
    return options


def _unknown(word: bytes) -> CommandError:
    return CommandError(b"ERR unknown argument: " + word.partition(b"\0")[0])
