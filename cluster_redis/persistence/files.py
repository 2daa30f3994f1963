"""Whole files: reading them in pieces, writing them durably, and telling them apart."""

from binascii import crc32
from collections.abc import Callable
from typing import BinaryIO, Final

from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.save import Sink
from servers.core.storage import Disk

PIECE_BYTES: Final = 1 << 20

_FINGERPRINT_BYTES: Final = 4096


def reason_of(error: OSError) -> str:
    return error.strerror or str(error)


def reader_of(file: BinaryIO, size: int) -> RdbReader:
    return RdbReader(file.read(PIECE_BYTES), lambda: file.read(PIECE_BYTES), size)


def write_file(disk: Disk, path: str, produce: Callable[[Sink], None]) -> None:
    """Create a file from what `produce` gives its sink, and sync it."""
    file = disk.create(path)
    try:
        produce(file.write)
        file.sync_now()
    finally:
        file.close()


def copy_file(disk: Disk, source: str, target: str) -> None:
    def produce(sink: Sink) -> None:
        with disk.open(source) as file:
            while piece := file.read(PIECE_BYTES):
                sink(piece)

    write_file(disk, target, produce)


def discard(disk: Disk, path: str) -> None:
    """Remove a file that nothing refers to, so that failing to is no reason to stop."""
    try:
        disk.remove(path)
    except OSError:
        pass


def fingerprint(disk: Disk, path: str) -> str:
    """Tells snapshots apart: their start has the time of saving, and their end the checksum."""
    size = disk.size(path)
    with disk.open(path) as file:
        head = file.read(_FINGERPRINT_BYTES)
        file.seek(max(size - _FINGERPRINT_BYTES, 0))
        return f"{size}-{crc32(file.read(), crc32(head)):08x}"
