"""Reads one transaction log, telling a torn tail from damage.

After the file's header, each entry is an 8-byte Adler-32, a length, the transaction and "B".
Zeros pad the end.
"""

from typing import BinaryIO, Final
from zlib import adler32

from librt.strings import read_i32_be, read_i64_be

from mini_zk.storage.folder import Damaged, DataFile
from mini_zk.storage.zxid import TXN_HEADER_SIZE, ZXID_AT, follows
from servers.core.storage import Disk

LOG_HEADER: Final = b"ZKLG\x00\x00\x00\x02" + bytes(8)
END_MARK: Final = 0x42

_MAGIC_AND_VERSION: Final = 8
_PREFIX: Final = 12
_CHUNK: Final = 1 << 18
# An end mark, then the high half of the next checksum.
_BOUNDARY: Final = b"B\x00\x00\x00\x00"


class LogReader:
    def __init__(self, disk: Disk, log: DataFile) -> None:
        self.path = log.path
        self.entry_offset = 0  # Where the entry last returned begins.
        self.offset = 0  # Where it ends.
        self._zxid = log.zxid - 1
        self._size = disk.size(log.path)
        self._file: BinaryIO = disk.open(log.path)
        self._data = b""
        self._position = 0

    def close(self) -> None:
        self._file.close()

    def read(self) -> bytes | None:
        """The next transaction, or none at the end or at a torn tail; or raise `Damaged`."""
        if self.offset == 0 and not self._read_header():
            return None
        if self._fill(_PREFIX):
            size: int = read_i32_be(self._data, self._position + 8)
            if size >= TXN_HEADER_SIZE and self._fill(_PREFIX + size + 1):
                txn = _entry_at(self._data, self._position)
                if txn is not None:
                    self._zxid = read_i64_be(txn, ZXID_AT)
                    self.entry_offset = self.offset
                    self._advance(_PREFIX + size + 1)
                    return txn
        if not _is_torn(self._written_rest(), self._zxid):
            raise Damaged(self.path, self.offset, "an entry fails its checksum")
        return None

    def _read_header(self) -> bool:
        known = LOG_HEADER[:_MAGIC_AND_VERSION]
        if self._fill(len(LOG_HEADER)) and self._data.startswith(known):
            self._advance(len(LOG_HEADER))
            return True
        if not known.startswith(self._written_rest()):
            raise Damaged(self.path, 0, "this is not the header of a transaction log")
        return False

    def _advance(self, size: int) -> None:
        self._position += size
        self.offset += size

    def _fill(self, size: int) -> bool:
        missing = self._position + size - len(self._data)
        if missing <= 0:
            return True
        if self.offset + size > self._size:
            return False
        self._data = self._data[self._position :] + self._file.read(max(missing, _CHUNK))
        self._position = 0
        return len(self._data) >= size

    def _written_rest(self) -> bytes:
        """What is left of the file, without the padding."""
        zeros = bytes(min(_CHUNK, self._size))
        pieces = [self._data[self._position :]]
        written = 1
        while piece := self._file.read(_CHUNK):
            if zeros.startswith(piece):
                pieces.append(zeros)
            else:
                pieces.append(piece)
                written = len(pieces)
        return b"".join(pieces[:written]).rstrip(b"\x00")


def _entry_at(data: bytes, start: int) -> bytes | None:
    size: int = read_i32_be(data, start + 8)
    end = start + _PREFIX + size
    if size < TXN_HEADER_SIZE or end >= len(data) or data[end] != END_MARK:
        return None
    txn = data[start + _PREFIX : end]
    checksum: int = adler32(txn)
    return txn if checksum == read_i64_be(data, start) else None


def _is_torn(rest: bytes, last_zxid: int) -> bool:
    """Whether `rest` is one entry that stops short, as an interrupted write leaves it."""
    if len(rest) <= _PREFIX:
        return True
    size: int = read_i32_be(rest, 8)
    if _PREFIX + size < len(rest):
        return False
    # A damaged length also points past the end, but then the entry is whole or has a successor.
    if rest[-1] == END_MARK and adler32(rest[_PREFIX:-1]) == read_i64_be(rest, 0):
        return False
    return not _has_successor(rest, last_zxid)


def _has_successor(rest: bytes, last_zxid: int) -> bool:
    start = rest.find(_BOUNDARY) + 1
    while 0 < start <= len(rest) - _PREFIX - TXN_HEADER_SIZE:
        zxid: int = read_i64_be(rest, start + _PREFIX + ZXID_AT)
        is_second = follows(zxid, last_zxid + 1) or follows(zxid - 1, last_zxid)
        if is_second and _entry_at(rest, start) is not None:
            return True
        start = rest.find(_BOUNDARY, start) + 1
    return False
