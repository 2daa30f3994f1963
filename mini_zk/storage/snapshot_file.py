"""The snapshot file: a header, the state machine's body, and a seal with the Adler-32 of both."""

from collections.abc import Callable
from io import SEEK_END
from struct import pack
from typing import BinaryIO, Final
from zlib import adler32

from mini_zk.jute import JuteError
from mini_zk.storage.folder import Damaged
from servers.core.storage import Disk

# Takes the whole records; returns how many bytes they were and whether the body is complete.
BodyReader = Callable[[bytes], tuple[int, bool]]

_HEADER: Final = b"ZKSN\x00\x00\x00\x02" + b"\xff" * 8
_MAGIC_AND_VERSION: Final = 8
_SEAL_END: Final = b"\x00\x00\x00\x01/"
_CHUNK: Final = 1 << 20


def _seal(checksum: int) -> bytes:
    return pack(">q", checksum) + _SEAL_END


class SnapshotWriter:
    def __init__(self, disk: Disk, path: str) -> None:
        self._file = disk.create(path)
        self._checksum = adler32(b"")
        self.write(_HEADER)

    def write(self, piece: bytes) -> None:
        self._checksum = adler32(piece, self._checksum)
        self._file.write(piece)

    def seal(self) -> None:
        self._file.write(_seal(self._checksum))
        self._file.sync_now()

    def close(self) -> None:
        self._file.close()


def is_sealed(disk: Disk, path: str) -> bool:
    """ZooKeeper writes snapshots in place, so a crash can leave one without its end."""
    if disk.size(path) < len(_HEADER) + len(_SEAL_END):
        return False
    with disk.open(path) as file:
        file.seek(-len(_SEAL_END), SEEK_END)
        return file.read() == _SEAL_END


def read_snapshot(disk: Disk, path: str, read_body: BodyReader) -> None:
    """Pass the body to `read_body`, or raise `Damaged`."""
    with disk.open(path) as file:
        header = file.read(len(_HEADER))
        if header[:_MAGIC_AND_VERSION] != _HEADER[:_MAGIC_AND_VERSION]:
            raise Damaged(path, 0, "this is not the header of a snapshot")
        end, checksum = _read_body(file, path, adler32(header), read_body)
        # The digest that ZooKeeper may put after the seal is not needed to load the state.
        seal = _seal(checksum)
        file.seek(end)
        if file.read(len(seal)) != seal:
            raise Damaged(path, end, "the checksum does not match what precedes it")


def _read_body(file: BinaryIO, path: str, checksum: int, read_body: BodyReader) -> tuple[int, int]:
    offset = len(_HEADER)
    data = b""
    done = False
    while not done:
        more = file.read(max(_CHUNK, len(data)))
        if not more:
            raise Damaged(path, offset, "a record runs past the end of the file")
        data += more
        try:
            taken, done = read_body(data)
        except (ValueError, JuteError) as error:
            raise Damaged(path, offset, f"in the records from there on, {error}") from error
        checksum = adler32(memoryview(data)[:taken], checksum)
        offset += taken
        data = data[taken:]
    return offset, checksum
