"""A `version-2` folder, whose logs and snapshots are named by zxid."""

from typing import Final, NamedTuple

from servers.core.host import Fatal
from servers.core.storage import Disk

LOG: Final = "log"
SNAPSHOT: Final = "snapshot"

# Not "snapshot.<zxid>.tmp": ZooKeeper would take that for a snapshot.
_PARTIAL: Final = "partial."
_HEX_DIGITS: Final = "0123456789abcdef"


class Damaged(Fatal):
    def __init__(self, path: str, offset: int, problem: str) -> None:
        super().__init__(f"{path} is damaged at offset {offset}: {problem}")


class DataFile(NamedTuple):
    zxid: int  # A log's first transaction, or a snapshot's last.
    path: str


class Folder:
    def __init__(self, disk: Disk, parent: str) -> None:
        self.disk = disk
        self.path = f"{parent.rstrip('/')}/version-2"

    def claim(self) -> None:
        """Create and lock the folder, and clear away what a crash left half written."""
        self.disk.make_folder(self.path)
        if not self.disk.lock(self.path):
            raise Fatal(f"{self.path} is in use by another node")
        for name in self.disk.names(self.path):
            if name.startswith(_PARTIAL):
                self.disk.remove(self.child(name))

    def child(self, name: str) -> str:
        return f"{self.path}/{name}"

    def path_for(self, kind: str, zxid: int) -> str:
        return self.child(f"{kind}.{zxid:x}")

    def partial(self, purpose: str) -> str:
        return self.child(_PARTIAL + purpose)

    def files(self, kind: str) -> list[DataFile]:
        """The logs or the snapshots, oldest first."""
        found = []
        for name in self.disk.names(self.path):
            prefix, _, rest = name.partition(".")
            digits, _, suffix = rest.partition(".")
            if prefix != kind or not digits or digits.strip(_HEX_DIGITS):
                continue
            if suffix in ("gz", "snappy"):
                raise Fatal(f"{self.child(name)}: snapshot.compression.method is not supported")
            if not suffix:
                found.append(DataFile(int(digits, 16), self.child(name)))
        return sorted(found)

    def logs_after(self, zxid: int) -> list[DataFile]:
        """The logs that may hold transactions later than `zxid`."""
        logs = self.files(LOG)
        earlier = sum(log.zxid <= zxid + 1 for log in logs)
        return logs[max(earlier - 1, 0) :]
