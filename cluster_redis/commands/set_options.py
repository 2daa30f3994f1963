"""The conditions and expiry options that SET and its relatives share."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.keyspace.db import KEEP_DEADLINE
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.text.numbers import INT64_MAX, parse_int
from cluster_redis.values.base import NO_DEADLINE, Stored
from cluster_redis.values.strings import string_of

TIMES: Final = frozenset({b"ex", b"px", b"exat", b"pxat"})
COMPARISONS: Final = frozenset({b"ifeq", b"ifne", b"ifdeq", b"ifdne"})

_WITH_OPERAND: Final = TIMES | COMPARISONS
_DIGEST_LENGTH: Final = 16


class SetOptions:
    """One option of each kind at most, though it may be repeated."""

    def __init__(self, argv: list[bytes], start: int, allowed: frozenset[bytes]) -> None:
        self.presence = b""  # NX or XX.
        self.comparison = b""
        self.compared = b""
        self.expiry = b""
        self.time = b""
        self.get = False
        at = start
        while at < len(argv):
            option = argv[at].lower()
            at += 2 if option in _WITH_OPERAND else 1
            if option not in allowed or at > len(argv):
                raise syntax_error()
            if option == b"get":
                self.get = True
            elif option in (b"nx", b"xx"):
                self.presence = _only(self.presence, option)
            elif option in COMPARISONS:
                if self.presence:  # Redis takes the two together in the other order only.
                    raise syntax_error()
                self.comparison = _only(self.comparison, option)
                self.compared = argv[at - 1]
            else:
                self.expiry = _only(self.expiry, option)
                self.time = argv[at - 1]

    def allows_write(self, call: Call, key: bytes) -> bool:
        if not self.presence and not self.comparison:
            return True
        value = call.db.for_write(key)
        if self.presence and (value is None) != (self.presence == b"nx"):
            return False
        return not self.comparison or comparison_holds(self.comparison, self.compared, value)

    def deadline(self, call: Call, command: str) -> int:
        if self.expiry in TIMES:
            return parse_deadline(call, self.expiry, self.time, command)
        return KEEP_DEADLINE if self.expiry == b"keepttl" else NO_DEADLINE


def _only(earlier: bytes, option: bytes) -> bytes:
    if earlier and earlier != option:
        raise syntax_error()
    return option


def parse_deadline(call: Call, unit: bytes, raw: bytes, command: str) -> int:
    """The operand of EX, PX, EXAT or PXAT, as Unix milliseconds."""
    time = parse_int(raw)
    deadline_ms = time * 1000 if unit.startswith(b"e") else time
    if len(unit) == 2:
        deadline_ms += call.now_ms
    if time <= 0 or deadline_ms > INT64_MAX:
        raise invalid_expire_time(command)
    return deadline_ms


def invalid_expire_time(command: str) -> CommandError:
    return CommandError(f"ERR invalid expire time in '{command}' command")


def digest_of(data: bytes) -> bytes:
    import xxhash

    return xxhash.xxh3_64_hexdigest(data).encode()


def comparison_holds(condition: bytes, compared: bytes, value: Stored | None) -> bool:
    if value is None:
        return condition.endswith(b"ne")
    data = string_of(value)
    if condition.startswith(b"ifd"):
        if len(compared) != _DIGEST_LENGTH:
            raise CommandError("ERR must be exactly 16 hexadecimal characters")
        data, compared = digest_of(data), compared.lower()
    return (data == compared) == condition.endswith(b"eq")
