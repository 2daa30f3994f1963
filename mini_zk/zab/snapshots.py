"""Takes snapshots of the state machine in the background."""

from mini_zk.storage.folder import SNAPSHOT, DataFile, Folder
from mini_zk.storage.snapshot_file import SnapshotWriter, read_snapshot
from mini_zk.zab.interface import Settings, StateMachine
from servers.core.host import Host, Job


class Snapshots:
    def __init__(
        self, host: Host, settings: Settings, machine: StateMachine, folder: Folder
    ) -> None:
        self.last_zxid = 0
        self.last_ms = 0
        self.last_size = 0
        self._host = host
        self._settings = settings
        self._machine = machine
        self._folder = folder
        self._job: Job | None = None
        self._txns_left = 0
        self._bytes_left = 0
        self._start_counting()

    def load(self, snapshot: DataFile) -> None:
        loader = self._machine.load_snapshot(snapshot.zxid)
        read_snapshot(
            self._host.disk, snapshot.path, lambda data: (loader.feed(data, 0), loader.done)
        )
        self._note(snapshot)

    def count(self, txn_size: int) -> None:
        self._txns_left -= 1
        self._bytes_left -= txn_size

    def is_due(self) -> bool:
        return (self._txns_left < 0 or self._bytes_left < 0) and self._job is None

    def take(self, zxid: int) -> None:
        partial = self._folder.partial("snapshot")
        self._start_counting()
        self._job = self._host.snapshot(
            lambda: self._write(partial), lambda problem: self._on_written(partial, zxid, problem)
        )

    def take_now(self, zxid: int) -> None:
        partial = self._folder.partial("snapshot")
        self._write(partial)
        self.adopt(partial, zxid)

    def adopt(self, partial: str, zxid: int) -> None:
        """Make a sealed file the newest snapshot."""
        snapshot = DataFile(zxid, self._folder.path_for(SNAPSHOT, zxid))
        self._host.disk.rename(partial, snapshot.path)
        self._note(snapshot)
        self.discard_after(zxid)

    def discard_after(self, zxid: int) -> None:
        for snapshot in self._folder.files(SNAPSHOT):
            if snapshot.zxid > zxid:
                self._host.disk.remove(snapshot.path)

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()
            self._job = None
            self._host.disk.remove(self._folder.partial("snapshot"))

    def _start_counting(self) -> None:
        size_limit = self._settings.snap_size_limit_bytes
        self._txns_left = self._upper_half(self._settings.snap_count)
        self._bytes_left = self._upper_half(size_limit if size_limit > 0 else 1 << 60)

    def _upper_half(self, limit: int) -> int:
        # Random, so that the members of an ensemble do not all take theirs at once.
        return limit // 2 + self._host.random.randrange(max(limit // 2, 1))

    def _write(self, path: str) -> None:
        writer = SnapshotWriter(self._host.disk, path)
        try:
            self._machine.write_snapshot(writer.write)
            writer.seal()
        finally:
            writer.close()

    def _on_written(self, partial: str, zxid: int, problem: str | None) -> None:
        self._job = None
        try:
            if problem is None:
                self.adopt(partial, zxid)
                return
            self._host.disk.remove(partial)
        except OSError as error:
            problem = problem or str(error)
        self._host.log.warning(f"Cannot write a snapshot, so the log keeps growing: {problem}")

    def _note(self, snapshot: DataFile) -> None:
        self.last_zxid = snapshot.zxid
        self.last_ms = self._host.disk.modified_ms(snapshot.path)
        self.last_size = self._host.disk.size(snapshot.path)
