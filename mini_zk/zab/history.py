"""This node's sequence of transactions: in the log, in memory, and applied to the machine."""

from collections.abc import Callable
from typing import Final

from mini_zk.storage.epochs import Epochs
from mini_zk.storage.folder import LOG, SNAPSHOT, Folder
from mini_zk.storage.purge import keep_purging
from mini_zk.storage.recovery import Recovery
from mini_zk.storage.txn_log import TxnLog
from mini_zk.storage.zxid import counter_of, zxid_of
from mini_zk.zab.interface import Settings, StateMachine
from mini_zk.zab.snapshots import Snapshots
from servers.core.host import Fatal, Host

_MAX_RECENT_BYTES: Final = 16 << 20
_COMPACT_AFTER: Final = 4096


class History:
    def __init__(
        self, host: Host, settings: Settings, machine: StateMachine, on_durable: Callable[[], None]
    ) -> None:
        self.folder = Folder(host.disk, settings.data_dir)
        self._log_folder = Folder(host.disk, settings.data_log_dir)
        self.log = TxnLog(
            self._log_folder, host.clock, settings.force_sync, settings.prealloc_bytes, on_durable
        )
        self.snapshots = Snapshots(host, settings, machine, self.folder)
        self.epochs = Epochs(self.folder)
        self.applied_zxid = 0
        self.snapshot_wanted_in_epoch = -1  # The epoch whose leader sent a DIFF or TRUNC in vain.
        self._host = host
        self._settings = settings
        self._machine = machine
        self._min_recent = settings.commit_log_count
        # `_txns[_oldest:_next]` are applied and kept for learners; the rest await their commit.
        self._txns: list[bytes] = []
        self._oldest = 0
        self._next = 0
        self._before_oldest = 0
        self._recent_bytes = 0

    def open(self) -> None:
        self._claim_folders()
        self.reload()
        hours, retained = self._settings.purge_interval_hours, self._settings.snap_retain_count
        if hours > 0:
            keep_purging(self._host, self.folder, self._log_folder, hours, retained)

    def close(self) -> None:
        self.snapshots.cancel()
        self.log.close()

    def reload(self) -> None:
        """Rebuild the machine from the disk alone, applying the whole log."""
        self.close()
        recovery = Recovery(self.folder, self._log_folder)
        snapshot = recovery.snapshot
        if snapshot is None:
            self._check_nothing_is_missing()
            self._machine.reset()
        else:
            self.snapshots.load(snapshot)
        self._restart_at(0 if snapshot is None else snapshot.zxid)
        recovery.replay(self.log, self._replay)
        if snapshot is None:
            if self.applied_zxid == 0:
                self.epochs.disown_history()
            self.snapshots.take_now(self.applied_zxid)

    def append(self, zxid: int, txn: bytes) -> None:
        self._txns.append(txn)
        self.log.append(zxid, txn)

    def next_to_apply(self) -> bytes | None:
        return self._txns[self._next] if self._next < len(self._txns) else None

    def unapplied(self) -> list[bytes]:
        return self._txns[self._next :]

    def apply_next(self) -> None:
        txn = self._txns[self._next]
        zxid = zxid_of(txn)
        self._next += 1
        self.applied_zxid = zxid
        self._recent_bytes += len(txn)
        self.snapshots.count(len(txn))
        self._forget_oldest()
        try:
            self._machine.apply(zxid, txn)
        except Exception as error:
            # Going on without it would make this copy differ from the others in silence.
            raise Fatal(f"cannot apply transaction {zxid:#x}: {error!r}") from error

    def apply_all(self) -> None:
        while self._next < len(self._txns):
            self.apply_next()

    def snapshot_if_due(self) -> None:
        """Only for when all that is applied is committed, since a snapshot cannot be truncated."""
        if self.snapshots.is_due():
            self.log.roll()
            self.snapshots.take(self.applied_zxid)

    def applied_after(self, zxid: int) -> list[bytes] | None:
        """What a learner whose log ends at `zxid` lacks; none if memory cannot tell."""
        if zxid < self._before_oldest:
            return None
        start = self._next
        while start > self._oldest and zxid_of(self._txns[start - 1]) > zxid:
            start -= 1
        shared = zxid_of(self._txns[start - 1]) if start > self._oldest else self._before_oldest
        # ZooKeeper reports an epoch's start when it holds just what that epoch began with.
        if shared == zxid or counter_of(zxid) == 0:
            return self._txns[start : self._next]
        return None

    def truncate(self, zxid: int) -> None:
        """Drop what follows `zxid`, which must not be earlier than the newest snapshot."""
        self.snapshots.cancel()
        self.snapshots.discard_after(zxid)
        self.log.cut_after(zxid)
        if self.applied_zxid > zxid:
            self.reload()
            return
        while len(self._txns) > self._next and zxid_of(self._txns[-1]) > zxid:
            self._txns.pop()
        waiting = len(self._txns) > self._next
        self.log.continue_from(zxid_of(self._txns[-1]) if waiting else self.applied_zxid)

    def install(self, partial: str, zxid: int) -> None:
        """Make a leader's snapshot, which the machine has loaded, the whole history."""
        self.log.cut_after(zxid)
        self.snapshots.adopt(partial, zxid)
        self.log.continue_from(zxid)
        self._restart_at(zxid)

    def _claim_folders(self) -> None:
        self.folder.claim()
        marker = self.folder.partial("probe")
        self.folder.disk.create(marker).close()
        # Two spellings or a symbolic link can name one folder.
        shared = self.folder.disk.exists(self._log_folder.partial("probe"))
        self.folder.disk.remove(marker)
        if shared:
            return
        self._log_folder.claim()
        for misplaced in self.folder.files(LOG) + self._log_folder.files(SNAPSHOT):
            raise Fatal(f"{misplaced.path} is in the wrong folder: check dataDir and dataLogDir")

    def _check_nothing_is_missing(self) -> None:
        logs = self._log_folder.files(LOG)
        if logs and not self._settings.trust_empty_snapshot:
            raise Fatal(
                f"{self.folder.path} has no whole snapshot for {logs[0].path} to continue; "
                "set snapshot.trust.empty=true if the logs hold the whole history"
            )

    def _restart_at(self, zxid: int) -> None:
        self._txns = []
        self._oldest = self._next = self._recent_bytes = 0
        self.applied_zxid = self._before_oldest = zxid

    def _replay(self, zxid: int, txn: bytes) -> None:
        self._txns.append(txn)
        self.apply_next()

    def _forget_oldest(self) -> None:
        # Beyond `commitLogCount`, keep as much as is cheaper to send than a snapshot.
        while self._recent_bytes > _MAX_RECENT_BYTES or (
            self._next - self._oldest > self._min_recent
            and 3 * self._recent_bytes > self.snapshots.last_size
        ):
            txn = self._txns[self._oldest]
            self._txns[self._oldest] = b""
            self._oldest += 1
            self._before_oldest = zxid_of(txn)
            self._recent_bytes -= len(txn)
        if self._oldest > _COMPACT_AFTER and 2 * self._oldest > len(self._txns):
            self._txns = self._txns[self._oldest :]
            self._next -= self._oldest
            self._oldest = 0
