"""Appends to the transaction log, with one write and one fsync for each group of transactions."""

from collections.abc import Callable
from typing import Final
from zlib import adler32

from librt.strings import BytesWriter

from mini_zk.jute import write_long, write_string
from mini_zk.storage.folder import LOG, DataFile, Folder
from mini_zk.storage.log_reader import END_MARK, LOG_HEADER, LogReader
from mini_zk.storage.zxid import zxid_of
from servers.core.clock import Clock
from servers.core.host import Fatal
from servers.core.storage import File

# Past this, the node waits for its disk in place of queueing more.
_MAX_UNWRITTEN: Final = 64 << 20
_FIRST_RESERVATION: Final = 1 << 20


class TxnLog:
    """A group is written only once the one before it is durable, so a crash leaves no hole."""

    def __init__(
        self,
        folder: Folder,
        clock: Clock,
        force_sync: bool,
        prealloc_bytes: int,
        on_durable: Callable[[], None],
    ) -> None:
        self.last_zxid = 0
        self.durable_zxid = 0
        self._folder = folder
        self._clock = clock
        self._force_sync = force_sync
        self._prealloc_bytes = prealloc_bytes
        self._on_durable = on_durable
        self._file: File | None = None
        self._path = folder.path
        self._reserved = 0
        self._roll_due = False
        self._group = BytesWriter()
        self._group_zxid = 0
        self._groups_written = 0
        self._syncing = False

    def continue_from(self, zxid: int) -> None:
        """Take up a history that is durable up to `zxid`."""
        self.last_zxid = self.durable_zxid = zxid

    def append(self, zxid: int, txn: bytes) -> None:
        group = self._group
        if len(group) == 0:
            self._group_zxid = zxid
        write_long(group, adler32(txn))
        write_string(group, txn)
        group.append(END_MARK)
        self.last_zxid = zxid

    def flush(self) -> None:
        """Start storing what was appended; `on_durable` is called in a later turn."""
        size = len(self._group)
        if size == 0 or (self._syncing and size < _MAX_UNWRITTEN):
            return
        if self._syncing:
            self._sync_file()
        file = self._write_group()
        self._syncing = True
        group, zxid = self._groups_written, self.last_zxid
        if self._force_sync:
            file.sync(lambda error: self._on_synced(group, zxid, error))
        else:
            self._clock.call_later(0, lambda: self._on_synced(group, zxid, None))

    def drain(self) -> None:
        """Make everything durable now, with no call to `on_durable`."""
        if self._syncing:
            self._sync_file()
            self._syncing = False
        if len(self._group) > 0:
            self._write_group()
            self._sync_file()
        self.durable_zxid = self.last_zxid

    def roll(self) -> None:
        """Put the next group in a new file."""
        self._roll_due = True

    def close(self) -> None:
        self.drain()
        self._close_file()

    def cut_after(self, zxid: int) -> None:
        """Remove later transactions, the newest first so that a crash leaves a prefix."""
        self.close()
        for log in reversed(self._folder.files(LOG)):
            if log.zxid <= zxid:
                self.cut_file(log, self._offset_after(log, zxid))
                return
            self._folder.disk.remove(log.path)

    def cut_file(self, log: DataFile, size: int) -> None:
        """Leave exactly the first `size` bytes on disk, or no file if they hold no entry."""
        if size <= len(LOG_HEADER):
            self._folder.disk.remove(log.path)
            return
        file = self._folder.disk.append(log.path)
        file.truncate(size)
        file.sync_now()
        file.close()

    def _offset_after(self, log: DataFile, zxid: int) -> int:
        reader = LogReader(self._folder.disk, log)
        try:
            while (txn := reader.read()) is not None:
                if zxid_of(txn) > zxid:
                    return reader.entry_offset
            return reader.offset
        finally:
            reader.close()

    def _write_group(self) -> File:
        data = self._group.getvalue()
        self._group = BytesWriter()
        self._groups_written += 1
        try:
            if self._roll_due:
                self._close_file()
            file = self._file
            if file is None:
                self._path = self._folder.path_for(LOG, self._group_zxid)
                file = self._file = self._folder.disk.create(self._path)
                data = LOG_HEADER + data
            self._reserve(file, file.position + len(data))
            file.write(data)
        except OSError as error:
            raise self._failure(error) from error
        return file

    def _reserve(self, file: File, size: int) -> None:
        # Growing by doubling keeps the many short logs of a test ensemble small.
        if size > self._reserved:
            self._reserved = size + min(self._prealloc_bytes, max(size, _FIRST_RESERVATION))
            file.reserve(self._reserved)

    def _sync_file(self) -> None:
        if self._file is not None and self._force_sync:
            try:
                self._file.sync_now()
            except OSError as error:
                raise self._failure(error) from error

    def _close_file(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None
        self._reserved = 0
        self._roll_due = False

    def _on_synced(self, group: int, zxid: int, error: OSError | None) -> None:
        if error is not None:
            raise self._failure(error)
        if self._syncing and group == self._groups_written:
            self._syncing = False
            self.durable_zxid = zxid
            self._on_durable()

    def _failure(self, error: OSError) -> Fatal:
        # After a failed fsync the kernel may have dropped the pages, so a retry proves nothing.
        return Fatal(f"cannot store the transaction log {self._path}: {error}")
