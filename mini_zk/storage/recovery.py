"""Finds the history that a data directory holds: a snapshot and the transactions after it."""

from collections.abc import Callable

from mini_zk.storage.folder import SNAPSHOT, Damaged, DataFile, Folder
from mini_zk.storage.log_reader import LogReader
from mini_zk.storage.snapshot_file import is_sealed
from mini_zk.storage.txn_log import TxnLog
from mini_zk.storage.zxid import follows, zxid_of


class Recovery:
    def __init__(self, snapshots: Folder, logs: Folder) -> None:
        self._disk = snapshots.disk
        self._logs = logs
        stored = snapshots.files(SNAPSHOT)
        self._unsealed: list[DataFile] = []
        while stored and not is_sealed(self._disk, stored[-1].path):
            self._unsealed.append(stored.pop())
        self.snapshot: DataFile | None = stored[-1] if stored else None
        self._zxid = stored[-1].zxid if stored else 0

    def replay(self, log: TxnLog, apply: Callable[[int, bytes], None]) -> None:
        """Apply what follows the snapshot and ready `log` to continue it; or raise `Damaged`."""
        self._cover(self._zxid)
        files = self._logs.logs_after(self._zxid)
        sizes = [self._replay_file(file, apply) for file in files]
        for snapshot in self._unsealed:
            problem = "the snapshot stops short, and the logs do not hold what it covered"
            raise Damaged(snapshot.path, self._disk.size(snapshot.path), problem)
        if files:
            # Besides dropping a torn tail, this syncs what a killed process had only written.
            log.cut_file(files[-1], sizes[-1])
        log.continue_from(self._zxid)

    def _replay_file(self, file: DataFile, apply: Callable[[int, bytes], None]) -> int:
        reader = LogReader(self._disk, file)
        try:
            while (txn := reader.read()) is not None:
                zxid = zxid_of(txn)
                if zxid <= self._zxid:
                    continue
                if not follows(zxid, self._zxid):
                    problem = f"the transactions between {self._zxid:#x} and {zxid:#x} are missing"
                    raise Damaged(file.path, reader.entry_offset, problem)
                apply(zxid, txn)
                self._zxid = zxid
                if self._unsealed:
                    self._cover(zxid)
            return reader.offset
        finally:
            reader.close()

    def _cover(self, zxid: int) -> None:
        """An unfinished snapshot can be passed over if the history passes through its zxid."""
        self._unsealed = [snapshot for snapshot in self._unsealed if snapshot.zxid != zxid]
