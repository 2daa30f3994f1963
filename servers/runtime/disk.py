"""The machine's files."""

import fcntl
import os
import sys
from typing import BinaryIO

from servers.core.storage import Disk, File, SyncDone
from servers.runtime.worker import Worker


def _sync_descriptor(descriptor: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # There, fsync stops at the drive's cache.
    else:
        os.fdatasync(descriptor)


def _sync_name(path: str) -> None:
    folder = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class SystemFile(File):
    def __init__(self, path: str, flags: int, worker: Worker) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o666)
        super().__init__(os.fstat(descriptor).st_size)
        self._descriptor = descriptor
        self._unsynced_name = os.path.abspath(path)
        self._worker = worker
        self._used_worker = False
        self._closed = False

    def write(self, data: bytes) -> None:
        if self._closed:
            # The descriptor's number may belong to another file by now.
            raise OSError("write to a closed file")
        written = os.pwrite(self._descriptor, data, self.position)
        while written < len(data):
            rest = memoryview(data)[written:]
            written += os.pwrite(self._descriptor, rest, self.position + written)
        self.position += written

    def reserve(self, size: int) -> None:
        if size > os.fstat(self._descriptor).st_size:
            os.ftruncate(self._descriptor, size)

    def truncate(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)
        self.position = size

    def sync(self, done: SyncDone) -> None:
        self._used_worker = True
        self._worker.submit(self.sync_now, done)

    def sync_now(self) -> None:
        _sync_descriptor(self._descriptor)
        name = self._unsynced_name
        if name:
            _sync_name(name)
            self._unsynced_name = ""

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._used_worker:
            self._worker.submit(self._release, lambda _: None)  # Behind any sync that still runs.
        else:
            self._release()

    def _release(self) -> None:
        os.close(self._descriptor)
        self._descriptor = -1


class SystemDisk(Disk):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._locked: set[str] = set()

    def create(self, path: str) -> File:
        return SystemFile(path, os.O_TRUNC, self._worker)

    def append(self, path: str) -> File:
        return SystemFile(path, 0, self._worker)

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def replace(self, path: str, data: bytes) -> None:
        path = os.path.realpath(path)
        draft = f"{path}.tmp"
        file = self.create(draft)
        try:
            if os.path.exists(path):
                # A config file that holds passwords must not become readable by all.
                os.chmod(draft, os.stat(path).st_mode)
            file.write(data)
            file.sync_now()
        except OSError:
            os.remove(draft)
            raise
        finally:
            file.close()
        self.rename(draft, path)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)
        _sync_name(target)

    def remove(self, path: str) -> None:
        try:
            os.remove(path)
        except FileNotFoundError:
            return
        _sync_name(path)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def modified_ms(self, path: str) -> int:
        return os.stat(path).st_mtime_ns // 1_000_000

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(folder)) if os.path.isdir(folder) else []

    def make_folder(self, path: str) -> None:
        path = os.path.abspath(path)
        if not os.path.isdir(path):
            self.make_folder(os.path.dirname(path))
            os.makedirs(path, exist_ok=True)
            _sync_name(path)

    def lock(self, path: str) -> bool:
        path = os.path.realpath(path)
        if path in self._locked:
            return True
        descriptor = os.open(path, os.O_RDONLY | (0 if os.path.isdir(path) else os.O_CREAT), 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._locked.add(path)
        return True
