"""Commands that estimate how many distinct elements have been seen."""

from math import ceil
from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import (
    ACL_HYPERLOGLOG,
    ADMIN,
    DENY_OOM,
    FAST,
    MAY_REPLICATE,
    READONLY,
    WRITE,
)
from cluster_redis.engine.keyspec import ACCESS, INSERT, RO, RW, KeySpec, key_at, key_range
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import OK, Reply, Status
from cluster_redis.values import hyperloglog
from cluster_redis.values.base import Stored
from cluster_redis.values.strings import StringBuffer, string_of

_SELF_TEST_SIZES: Final = (10, 100, 1000, 10_000, 100_000)
_SELF_TEST_TOLERANCE: Final = 6 * 1.04 / 128  # Six standard errors, for 128 ** 2 registers.


def _as_sketch(call: Call, key: bytes, value: Stored | None) -> StringBuffer | None:
    """What a lookup found, in the form that can be changed in place."""
    if value is None:
        return None
    data = value.data if isinstance(value, StringBuffer) else bytearray(string_of(value))
    if not hyperloglog.is_sketch(data):
        raise CommandError("WRONGTYPE Key is not a valid HyperLogLog string value.")
    return value if isinstance(value, StringBuffer) else call.db.buffer_for_write(key)


def _read_all(call: Call, keys: list[bytes]) -> list[bytearray]:
    sketches = [_as_sketch(call, key, call.db.read(key)) for key in keys]
    return [sketch.data for sketch in sketches if sketch is not None]


def _created(call: Call, key: bytes) -> StringBuffer:
    sketch = StringBuffer(hyperloglog.empty_sketch())
    call.db.add(key, sketch)
    return sketch


def pfadd(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    sketch = _as_sketch(call, key, call.db.for_write(key))
    changes = 0
    if sketch is None:
        sketch = _created(call, key)
        changes = 1
    try:
        for at in range(2, len(argv)):
            if hyperloglog.add(sketch.data, argv[at], call.config.hll_sparse_max_bytes):
                changes += 1
    finally:
        # A corrupt sketch can fail part-way, and replicas must get the same part.
        if changes > 0:
            hyperloglog.mark_stale(sketch.data)
            call.changed(key, sketch, b"pfadd", changes)
    return 1 if changes > 0 else 0


def pfcount(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) > 2:
        return hyperloglog.estimate(hyperloglog.union_of(_read_all(call, argv[1:])))
    key = argv[1]
    sketch = _as_sketch(call, key, call.db.read(key))
    if sketch is None:
        return 0
    count = hyperloglog.cached_count(sketch.data)
    if count < 0:
        count = hyperloglog.estimate(sketch.data)
        hyperloglog.cache_count(sketch.data, count)
        call.changed(key, sketch, b"")
    return count


def pfmerge(call: Call, argv: list[bytes]) -> Reply:
    key = argv[1]
    sources = _read_all(call, argv[1:])
    union = hyperloglog.union_of(sources)
    dense = any(hyperloglog.is_dense(source) for source in sources)
    sketch = call.db.buffer_for_write(key) or _created(call, key)
    hyperloglog.absorb(sketch.data, union, dense, call.config.hll_sparse_max_bytes)
    call.changed(key, sketch, b"pfadd")
    return OK


def _make_dense(call: Call, key: bytes, sketch: StringBuffer) -> bool:
    if hyperloglog.is_dense(sketch.data):
        return False
    hyperloglog.make_dense(sketch.data)
    call.db.changed_quietly(key, sketch)
    return True


def pfdebug(call: Call, argv: list[bytes]) -> Reply:
    action, key = argv[1].lower(), argv[2]
    if action == b"simd":
        if key.lower() not in (b"on", b"off"):
            raise CommandError("ERR Argument must be ON or OFF")
        return Status(b"disabled")  # What Redis says on a processor without those instructions.
    sketch = _as_sketch(call, key, call.db.for_write(key))
    if sketch is None:
        raise CommandError("ERR The specified key does not exist")
    if action == b"getreg":
        _make_dense(call, key, sketch)
        return list(hyperloglog.registers_of(sketch.data))
    if action == b"todense":
        return 1 if _make_dense(call, key, sketch) else 0
    if action == b"encoding":
        return Status(b"dense" if hyperloglog.is_dense(sketch.data) else b"sparse")
    if action != b"decode":
        raise CommandError(b"ERR Unknown PFDEBUG subcommand '%b'" % argv[1])
    if hyperloglog.is_dense(sketch.data):
        raise CommandError("ERR HLL encoding is not sparse")
    return hyperloglog.describe_runs(bytes(sketch.data))


def pfselftest(call: Call, argv: list[bytes]) -> Reply:
    """Feed both forms the same elements: they must agree, and be near the truth."""
    sparse, dense = hyperloglog.empty_sketch(), hyperloglog.empty_sketch()
    hyperloglog.make_dense(dense)
    prefix = call.random.randbytes(8)
    added = 0
    for size in _SELF_TEST_SIZES:
        while added < size:
            added += 1
            for sketch in (sparse, dense):
                hyperloglog.add(sketch, b"%b%d" % (prefix, added), call.config.hll_sparse_max_bytes)
        if hyperloglog.registers_of(dense) != hyperloglog.registers_of(sparse):
            raise CommandError("ERR TESTFAILED dense/sparse disagree")
        error = abs(hyperloglog.estimate(dense) - size)
        if error > ceil(_SELF_TEST_TOLERANCE * size):
            raise CommandError(f"ERR TESTFAILED Too big error. card:{size} abserr:{error}")
    return OK


_GROWS: Final = WRITE | DENY_OOM
_COUNTED: Final = [KeySpec(RW | ACCESS, last=-1, notes="It may cache the count in the string.")]
_MERGED: Final = [key_at(1, RW | ACCESS | INSERT), key_range(2, -1, RO | ACCESS)]
_INSPECTED: Final = [key_at(2, RW | ACCESS)]

COMMANDS: Final = family(
    "hyperloglog",
    ACL_HYPERLOGLOG,
    [
        Command(b"pfadd", pfadd, -2, _GROWS | FAST, [key_at(1, RW | INSERT)], "Notes elements."),
        Command(b"pfcount", pfcount, -2, READONLY | MAY_REPLICATE, _COUNTED, "Estimates a count."),
        Command(b"pfmerge", pfmerge, -2, _GROWS, _MERGED, "Merges sketches into the first."),
        Command(b"pfdebug", pfdebug, 3, _GROWS | ADMIN, _INSPECTED, "Shows a sketch's insides."),
        Command(b"pfselftest", pfselftest, 1, ADMIN, [], "Checks the estimator."),
    ],
)
