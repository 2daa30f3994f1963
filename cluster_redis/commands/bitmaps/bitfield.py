"""BITFIELD: integers of any width at any bit offset of a string."""

from typing import Final, final

from cluster_redis.commands.bitmaps.bits import bitmap_for_write, parse_offset, read_bitmap
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_BITMAP, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, RO, RW, UPDATE, VARIABLE_FLAGS, key_at
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Reply
from cluster_redis.text.numbers import INT64_MAX, UINT64_MAX, parse_int, parse_int_between
from cluster_redis.values import bits

_BAD_TYPE: Final = (
    "ERR Invalid bitfield type. Use something like i16 u8. "
    "Note that u64 is not supported but i64 is."
)
_OPERAND_COUNTS: Final = {b"GET": 2, b"SET": 3, b"INCRBY": 3, b"OVERFLOW": 1}


@final
class _Operation:
    """`GET type offset`, or SET or INCRBY with an amount as well."""

    def __init__(self, call: Call, verb: bytes, operands: list[bytes], overflow: bytes) -> None:
        kind, offset = operands[0], operands[1]
        self.verb = verb
        self._overflow = overflow
        self._signed = kind.startswith(b"i")
        if not self._signed and not kind.startswith(b"u"):
            raise CommandError(_BAD_TYPE)
        self._width = parse_int_between(kind[1:], 1, 64 if self._signed else 63, _BAD_TYPE)
        if offset.startswith(b"#"):
            self._offset = parse_offset(call, offset[1:], self._width)
        else:
            self._offset = parse_offset(call, offset)
        self._amount = parse_int(operands[2]) if len(operands) > 2 else 0

    def last_bit(self) -> int:
        return self._offset + self._width - 1

    def read(self, data: bytes | bytearray) -> int:
        return self._wrapped(bits.read_field(data, self._offset, self._width))

    def result(self, old: int) -> int | None:
        """What a write should store, or `None` if it overflows and must fail."""
        if self.verb == b"INCRBY":
            number = old + self._amount
        else:
            number = self._amount if self._signed else self._amount & UINT64_MAX
        wrapped = self._wrapped(number)
        if wrapped == number or self._overflow == b"WRAP":
            return wrapped
        if self._overflow == b"FAIL":
            return None
        lowest = self._lowest()
        highest = lowest + (1 << self._width) - 1
        # Redis's own subtraction overflows here, and its replicas run the same command.
        flips = self.verb == b"SET" and highest - number > INT64_MAX
        return lowest if number < lowest and not flips else highest

    def write(self, data: bytearray, number: int) -> None:
        bits.write_field(data, self._offset, self._width, number)

    def _lowest(self) -> int:
        return -(1 << (self._width - 1)) if self._signed else 0

    def _wrapped(self, number: int) -> int:
        lowest = self._lowest()
        return ((number - lowest) & ((1 << self._width) - 1)) + lowest


def _parse(call: Call, argv: list[bytes]) -> list[_Operation]:
    operations: list[_Operation] = []
    overflow = b"WRAP"
    at = 2
    while at < len(argv):
        verb = argv[at].upper()
        stop = at + 1 + _OPERAND_COUNTS.get(verb, len(argv))
        if stop > len(argv):
            raise syntax_error()
        if verb == b"OVERFLOW":
            overflow = argv[at + 1].upper()
            if overflow not in (b"WRAP", b"SAT", b"FAIL"):
                raise CommandError("ERR Invalid OVERFLOW type specified")
        else:
            operations.append(_Operation(call, verb, argv[at + 1 : stop], overflow))
        at = stop
    return operations


def _last_written_bit(operations: list[_Operation]) -> int:
    """Or -1, if all of them read."""
    last = -1
    for operation in operations:
        if operation.verb != b"GET":
            last = max(last, operation.last_bit())
    return last


def _read_all(call: Call, key: bytes, operations: list[_Operation]) -> Reply:
    data = read_bitmap(call, key)
    return [operation.read(data) for operation in operations]


def bitfield(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    operations = _parse(call, argv)
    last_bit = _last_written_bit(operations)
    if last_bit < 0:
        return _read_all(call, key, operations)
    bitmap, grew = bitmap_for_write(call, key, last_bit)
    answers: list[int | None] = []
    changes = 0
    for operation in operations:
        old = operation.read(bitmap.data)
        new = old if operation.verb == b"GET" else operation.result(old)
        if new is not None and operation.verb != b"GET" and (new != old or grew):
            operation.write(bitmap.data, new)
            changes += 1
        answers.append(old if new is not None and operation.verb == b"SET" else new)
    if changes > 0:
        call.changed(key, bitmap, b"setbit", changes)
    elif grew:
        call.changed(key, bitmap, b"")  # Every write failed, but replicas must grow too.
    return answers


def bitfield_ro(call: Call, argv: list[bytes]) -> Reply:
    operations = _parse(call, argv)
    if _last_written_bit(operations) >= 0:
        raise CommandError("ERR BITFIELD_RO only supports the GET subcommand")
    return _read_all(call, argv[1], operations)


def _key_use(argv: list[bytes]) -> list[tuple[int, int]]:
    """A call that only reads needs only the right to read."""
    at = 2
    while at < len(argv):
        verb = argv[at].upper()
        at += 1 + _OPERAND_COUNTS.get(verb, 0)
        if verb not in (b"GET", b"OVERFLOW") or at > len(argv):
            return [(1, RW | ACCESS | UPDATE)]
    return [(1, RO | ACCESS)]


COMMANDS: Final = family(
    "bitmap",
    ACL_BITMAP,
    [
        Command(
            b"bitfield",
            bitfield,
            -2,
            WRITE | DENY_OOM,
            [key_at(1, RW | ACCESS | UPDATE | VARIABLE_FLAGS, "With GET alone it only reads.")],
            "Reads, sets and adds to integers packed in a string.",
            find_keys=_key_use,
        ),
        Command(
            b"bitfield_ro",
            bitfield_ro,
            -2,
            READONLY | FAST,
            [key_at(1, RO | ACCESS)],
            "Reads integers packed in a string.",
        ),
    ],
)
