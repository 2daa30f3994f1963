"""A disk that loses and tears what was not synced when its power is cut."""

import errno
import os
from functools import lru_cache
from io import BytesIO
from posixpath import dirname, join, normpath
from typing import BinaryIO, Final

from servers.core.storage import Disk, File, SyncDone
from servers.sim.scheduler import PowerCut, Process, Scheduler

# Enough reserved zeros for a reader to meet some, without megabytes in each of many seeds.
_MOST_RESERVED: Final = 512


@lru_cache(maxsize=4096)
def _absolute(path: str) -> str:
    return normpath(join("/", path))


def _failure(code: int, path: str = "") -> OSError:
    return OSError(code, os.strerror(code), path) if path else OSError(code, os.strerror(code))


def _apply(content: bytearray, position: int, data: bytes | None) -> None:
    """Write `data` at `position`, or with no data, make that the size."""
    content.extend(bytes(max(0, position - len(content))))
    if data is None:
        del content[position:]
    else:
        content[position : position + len(data)] = data


class _Inode:
    def __init__(self, modified_ms: int) -> None:
        self.content = bytearray()
        self.modified_ms = modified_ms
        self.name_is_durable = False
        self.changes = 0
        self.durable = bytearray()
        self._unsynced: list[tuple[int, bytes | None]] = []

    def change(self, position: int, data: bytes | None) -> None:
        _apply(self.content, position, data)
        self._unsynced.append((position, data))
        self.changes += 1

    def persist(self, changes: int) -> None:
        """Make the first `changes` changes of the file's life durable."""
        count = max(0, changes - (self.changes - len(self._unsynced)))
        for position, data in self._unsynced[:count]:
            _apply(self.durable, position, data)
        del self._unsynced[:count]

    def lose_power(self, kept_share: float, torn_share: float) -> None:
        lost = len(self._unsynced) - int(kept_share * (len(self._unsynced) + 1))
        self.persist(self.changes - lost)
        if self._unsynced and (data := self._unsynced[0][1]):
            _apply(self.durable, self._unsynced[0][0], data[: int(torn_share * len(data))])
        self._unsynced.clear()
        self.content = bytearray(self.durable)
        self.name_is_durable = True


class _SimFile(File):
    def __init__(self, disk: "SimDisk", inode: _Inode) -> None:
        super().__init__(len(inode.content))
        self._disk = disk
        self._inode = inode
        self._closed = False
        self._synced_at_ms = 0

    def write(self, data: bytes) -> None:
        self._change(self.position, data)
        self.position += len(data)

    def reserve(self, size: int) -> None:
        size = min(size, self.position + _MOST_RESERVED)
        if size > len(self._inode.content):
            self._change(size, None)

    def truncate(self, size: int) -> None:
        self._change(size, None)
        self.position = size

    def sync(self, done: SyncDone) -> None:
        assert not self._closed, "a closed file was synced"
        disk = self._disk
        assert disk.process is not None
        changes = self._inode.changes
        now_ms = disk.scheduler.now_ms
        due_ms = now_ms + disk.scheduler.rng.randint(*disk.sync_delay_ms)
        self._synced_at_ms = max(self._synced_at_ms, due_ms)

        def finish() -> None:
            try:
                self._persist(changes)
            except OSError as error:
                done(error)
            else:
                done(None)

        disk.process.schedule(self._synced_at_ms - now_ms, finish)

    def sync_now(self) -> None:
        self._persist(self._inode.changes)

    def close(self) -> None:
        self._closed = True

    def _change(self, position: int, data: bytes | None) -> None:
        assert not self._closed, "a closed file was written"
        self._disk.take_step()
        if self._disk.full and data:
            self._inode.change(position, data[: self._disk.scheduler.rng.randrange(len(data))])
            raise _failure(errno.ENOSPC)
        self._inode.change(position, data)
        self._inode.modified_ms = self._disk.wall_ms()

    def _persist(self, changes: int) -> None:
        self._disk.take_step()
        if self._disk.failing_syncs:
            raise _failure(errno.EIO)
        self._inode.persist(changes)
        self._inode.name_is_durable = True


class SimDisk(Disk):
    """Set `full` or `failing_syncs` to make it fail. Relative paths start at `/`."""

    def __init__(self, scheduler: Scheduler, epoch_ms: int) -> None:
        self.scheduler = scheduler
        self.process: Process | None = None
        self.sync_delay_ms = (1, 4)
        self.full = False
        self.failing_syncs = False
        self.steps_until_power_cut = 0  # Zero while none is due.
        self._epoch_ms = epoch_ms
        self._files: dict[str, _Inode] = {}
        self._folders = {"/"}

    @property
    def faulty(self) -> bool:
        return self.full or self.failing_syncs

    def wall_ms(self) -> int:
        return self._epoch_ms + self.scheduler.elapsed_ms

    def take_step(self) -> None:
        if self.steps_until_power_cut and self.process in self.scheduler.running:
            self.steps_until_power_cut -= 1
            if not self.steps_until_power_cut:
                raise PowerCut

    def lose_power(self) -> None:
        rng = self.scheduler.rng
        self.steps_until_power_cut = 0
        for path, inode in list(self._files.items()):
            if inode.name_is_durable or rng.random() < 0.5:
                loses_all = rng.random() < 0.5
                inode.lose_power(*((0.0, 0.0) if loses_all else (rng.random(), rng.random())))
            else:
                del self._files[path]

    def has_synced(self, data: bytes) -> bool:
        """Whether some file would still hold `data` after a power cut."""
        newest_first = reversed(self._files.values())
        return any(each.name_is_durable and each.durable.rfind(data) >= 0 for each in newest_first)

    def wipe(self) -> None:
        self._files.clear()

    def put(self, path: str, data: bytes) -> None:
        """Set up a durable file, and its folders, from outside the node."""
        self.make_folder(dirname(path))
        inode = self._files[_absolute(path)] = _Inode(self.wall_ms())
        inode.change(0, data)
        inode.persist(1)
        inode.name_is_durable = True

    def create(self, path: str) -> File:
        file = self.append(path)
        if file.position:
            file.truncate(0)
        return file

    def append(self, path: str) -> File:
        self.take_step()
        self._require_folder(path)
        return _SimFile(self, self._files.setdefault(_absolute(path), _Inode(self.wall_ms())))

    def open(self, path: str) -> BinaryIO:
        return BytesIO(self._inode(path).content)

    def replace(self, path: str, data: bytes) -> None:
        self.take_step()
        self._require_folder(path)
        if self.faulty:
            raise _failure(errno.ENOSPC if self.full else errno.EIO, path)
        self.put(path, data)

    def rename(self, source: str, target: str) -> None:
        self.take_step()
        inode = self._inode(source)
        self._require_folder(target)
        del self._files[_absolute(source)]
        self._files[_absolute(target)] = inode
        inode.name_is_durable = True

    def remove(self, path: str) -> None:
        self.take_step()
        self._files.pop(_absolute(path), None)

    def exists(self, path: str) -> bool:
        return _absolute(path) in self._files or _absolute(path) in self._folders

    def size(self, path: str) -> int:
        return len(self._inode(path).content)

    def modified_ms(self, path: str) -> int:
        return self._inode(path).modified_ms

    def names(self, folder: str) -> list[str]:
        wanted = _absolute(folder).rstrip("/")
        parts = [path.rpartition("/") for path in (*self._files, *self._folders)]
        return sorted(name for parent, _, name in parts if name and parent == wanted)

    def make_folder(self, path: str) -> None:
        path = _absolute(path)
        while path not in self._folders:
            self._folders.add(path)
            path = dirname(path)

    def lock(self, path: str) -> bool:
        if not self.exists(path):
            self.append(path)
        return True

    def _inode(self, path: str) -> _Inode:
        if _absolute(path) not in self._files:
            raise _failure(errno.ENOENT, path)
        return self._files[_absolute(path)]

    def _require_folder(self, path: str) -> None:
        if dirname(_absolute(path)) not in self._folders:
            raise _failure(errno.ENOENT, path)
