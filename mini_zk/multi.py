"""The header that precedes each part of a multi request or response."""

from librt.strings import BytesWriter
from mypy_extensions import i64

from mini_zk import opcodes as op
from mini_zk.jute import Reader, write_bool, write_int


def next_part(reader: Reader) -> int | None:
    """The opcode of the part that follows, or none after the last."""
    opcode = reader.int32()
    done = reader.boolean()
    reader.skip(4)
    return None if done else int(opcode)


def begin_result(out: BytesWriter, opcode: i64) -> None:
    _write_header(out, opcode, False, 0)


def write_failure(out: BytesWriter, code: i64) -> None:
    _write_header(out, op.ERROR, False, code)
    write_int(out, code)


def end_results(out: BytesWriter) -> None:
    _write_header(out, -1, True, -1)


def _write_header(out: BytesWriter, opcode: i64, done: bool, code: i64) -> None:
    write_int(out, opcode)
    write_bool(out, done)
    write_int(out, code)
