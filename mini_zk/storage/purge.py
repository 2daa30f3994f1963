"""Autopurge: removing the snapshots and logs that recovery no longer needs."""

from typing import Final

from mini_zk.storage.folder import LOG, SNAPSHOT, Folder
from mini_zk.storage.snapshot_file import is_sealed
from servers.core.host import Host

_HOUR_MS: Final = 3_600_000


def keep_purging(host: Host, snapshots: Folder, logs: Folder, hours: int, retained: int) -> None:
    host.clock.call_later(
        hours * _HOUR_MS, lambda: keep_purging(host, snapshots, logs, hours, retained)
    )
    try:
        _remove(host, _purgeable(snapshots, logs, retained)[::-1])
    except OSError as error:
        host.log.warning(f"Cannot list old snapshots and logs: {error}")


def _remove(host: Host, paths: list[str]) -> None:
    """From the end, and one a turn, since removing a large file takes a while."""
    if not paths:
        return
    path = paths.pop()
    try:
        host.disk.remove(path)
    except OSError as error:
        host.log.warning(f"Cannot purge {path}: {error}")
    else:
        host.log.notice(f"Purged {path}")
        host.clock.call_later(0, lambda: _remove(host, paths))


def _purgeable(snapshots: Folder, logs: Folder, retain_count: int) -> list[str]:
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
