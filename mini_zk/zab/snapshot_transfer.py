"""SNAP: the leader's whole state as a snapshot's body and a signature, outside any packet."""

from collections.abc import Callable
from typing import BinaryIO, Final

from mini_zk.jute import JuteError
from mini_zk.storage.snapshot_file import SnapshotWriter
from mini_zk.zab.packets import SNAPSHOT_SIGNATURE, ProtocolError, packet_limit
from mini_zk.zab.role import Replica
from servers.core.host import Job
from servers.core.links import Link

_PIECE: Final = 1 << 18


class SnapshotSender:
    """Writes the state to a file in the background, then sends it as fast as the link takes it."""

    def __init__(self, replica: Replica, link: Link, server: int) -> None:
        self._host = replica.host
        self._machine = replica.machine
        self._link = link
        self._path = replica.history.folder.partial(f"to-{server}")
        self._job: Job | None = None
        self._file: BinaryIO | None = None
        self._ended: Callable[[str | None], None] | None = None

    def start(self, ended: Callable[[str | None], None]) -> None:
        """`ended` gets the error, or none, in a later turn."""
        self._ended = ended
        try:
            self._job = self._host.snapshot(self._write, self._on_written)
        except OSError as error:
            problem = str(error)
            self._host.clock.call_later(0, lambda: self._end(problem))

    def send_more(self) -> None:
        try:
            if self._file is None:
                self._file = self._host.disk.open(self._path)
            piece = self._file.read(_PIECE)
        except OSError as error:
            self._end(str(error))
            return
        self._link.send(piece)
        if len(piece) == _PIECE:
            self._link.notify_when_drained()
        else:
            self._link.send(SNAPSHOT_SIGNATURE)
            self._end(None)

    def close(self) -> None:
        if self._job is not None:
            self._job.cancel()
        if self._file is not None:
            self._file.close()
        self._job = self._file = self._ended = None
        try:
            self._host.disk.remove(self._path)
        except OSError as error:
            self._host.log.warning(f"Cannot remove {self._path}: {error}")

    def _write(self) -> None:
        file = self._host.disk.create(self._path)
        try:
            self._machine.write_snapshot(file.write)
        finally:
            file.close()

    def _on_written(self, problem: str | None) -> None:
        self._job = None
        if problem is None:
            self.send_more()
        else:
            self._end(problem)

    def _end(self, problem: str | None) -> None:
        ended = self._ended
        if ended is not None:
            self.close()
            ended(problem)


class SnapshotReceiver:
    """Passes the arriving state to the machine and to a file, which then replaces the history."""

    def __init__(self, replica: Replica, zxid: int) -> None:
        self._history = replica.history
        self._disk = replica.host.disk
        self._zxid = zxid
        self._limit = packet_limit(replica.settings.max_buffer)
        self._history.close()
        self._path = self._history.folder.partial("from-leader")
        self._writer = SnapshotWriter(self._disk, self._path)
        self._loader = replica.machine.load_snapshot(zxid)
        self._unread = b""

    def feed(self, data: bytes) -> bytes | None:
        """Once the snapshot is installed, returns the bytes that came after it."""
        data = self._unread + data
        if not self._loader.done:
            try:
                taken = self._loader.feed(data, 0)
            except (ValueError, JuteError) as error:
                raise ProtocolError(f"a malformed snapshot: {error}") from error
            self._writer.write(data[:taken])
            data = data[taken:]
        if len(data) > self._limit:
            raise ProtocolError(f"a snapshot record is larger than {self._limit} bytes")
        if not self._loader.done or len(data) < len(SNAPSHOT_SIGNATURE):
            self._unread = data
            return None
        if not data.startswith(SNAPSHOT_SIGNATURE):
            raise ProtocolError("the snapshot lacks its signature")
        self._writer.seal()
        self._writer.close()
        self._history.install(self._path, self._zxid)
        return data[len(SNAPSHOT_SIGNATURE) :]

    def abandon(self) -> None:
        """The machine holds half a snapshot, so it goes back to what the disk holds."""
        self._writer.close()
        self._disk.remove(self._path)
        self._history.reload()
