"""Autopurge: finding the snapshots and logs that recovery no longer needs."""

from mini_zk.storage.folder import LOG, SNAPSHOT, Folder
from mini_zk.storage.snapshot_file import is_sealed


def purgeable(snapshots: Folder, logs: Folder, retain_count: int) -> list[str]:
    """All but the newest whole snapshots and the logs that continue them, in a safe order."""
    disk = snapshots.disk
    stored = snapshots.files(SNAPSHOT)
    whole = [snapshot for snapshot in stored if is_sealed(disk, snapshot.path)]
    if not whole:
        return []
    oldest = whole[-retain_count:][0].zxid
    # From one before, so that the log with the snapshot's own last transaction stays too.
    needed = logs.logs_after(oldest - 1)
    paths = [snapshot.path for snapshot in stored if snapshot.zxid < oldest]
    return paths + [log.path for log in logs.files(LOG) if log not in needed]
