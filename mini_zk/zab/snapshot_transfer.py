"""SNAP: the leader's whole state as a snapshot's body and a signature, outside any packet."""

from collections.abc import Callable
from typing import Final

from mini_zk.jute import JuteError
from mini_zk.storage.snapshot_file import SnapshotWriter
from mini_zk.zab.packets import SNAPSHOT_SIGNATURE, ProtocolError, packet_limit
from mini_zk.zab.role import Replica
from servers.core.links import Link

_MAX_UNSENT: Final = 4 << 20


class SnapshotSender:
    """Streams the state as it is now, no faster than the link takes it."""

    def __init__(self, replica: Replica, link: Link, ended: Callable[[str | None], None]) -> None:
        """`ended` gets the error, or none, in a later turn."""
        self._link = link
        self._ended = ended
        self._flow = replica.host.stream_snapshot(
            replica.machine.write_snapshot, self._on_piece, self._on_done
        )

    def on_drained(self) -> None:
        self._flow.resume()

    def cancel(self) -> None:
        self._flow.cancel()

    def _on_piece(self, piece: bytes) -> None:
        self._link.send(piece)
        if self._link.unsent() > _MAX_UNSENT:
            self._flow.pause()
            self._link.notify_when_drained()

    def _on_done(self, problem: str | None) -> None:
        if problem is None:
            self._link.send(SNAPSHOT_SIGNATURE)
        self._ended(problem)


class SnapshotReceiver:
    """Passes the arriving state to the machine and to a file, which then replaces the history."""

    def __init__(self, replica: Replica, zxid: int) -> None:
        self.complete = False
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
        """Once the snapshot is complete, returns the bytes that came after it."""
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
        self.complete = True
        return data[len(SNAPSHOT_SIGNATURE) :]

    def install(self) -> None:
        self._writer.seal()
        self._writer.close()
        self._history.install(self._path, self._zxid)

    def abandon(self) -> None:
        """The machine is ahead of the disk, so it goes back to what the disk holds."""
        self._writer.close()
        self._disk.remove(self._path)
        self._history.reload()
