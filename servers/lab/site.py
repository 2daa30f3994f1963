"""What the nodes of one running topology share."""

import fcntl
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Final

from servers.core.faults import Faults
from servers.lab.errors import LabError
from servers.lab.guardian import Guardian
from servers.lab.ports import HOST, PortClaims
from servers.lab.timeline import Timeline
from servers.lab.wiring import Wiring

_PEER: Final = re.compile(rf"(?:\w{{40}} (\())?{re.escape(HOST)}:(\d+)(?(1)\))")


def lock_folder(folder: Path) -> int | None:
    """A descriptor that holds the folder until it is closed, or None if another process does."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Site:
    def __init__(self, folder: Path | None, timeline: Timeline) -> None:
        self._lock: int | None = None
        if folder is not None:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = lock_folder(folder)
            if self._lock is None:
                raise LabError(f"{folder} is in use by another topology")
        scratch = Path(tempfile.mkdtemp(prefix="miniservers-"))
        self.guardian = Guardian(scratch)
        self.folder = folder or scratch
        self.dials = scratch / "dials"
        self.dials.mkdir()
        self.timeline = timeline
        self.ports = PortClaims()
        self.ports_by_name: dict[str, list[int]] = {}
        self.wiring = Wiring()
        self.client_closers: list[Callable[[], object]] = []
        self.clock_offset_ms = 0
        self.disturbed = False  # By a fault or change that only a fresh start undoes for sure.

    def faults_of(self, name: str) -> Faults:
        return self.wiring.faults_of(name, self.ports_by_name)

    def note_fault(self, node: str, text: str) -> None:
        self.disturbed = True
        self.timeline.add(node, "fault", text)

    def note_report(self, node: str, kind: str, text: str) -> None:
        """Nodes speak of each other by id and address, and the user knows them by name."""
        ports_by_name = self.ports_by_name.copy()
        names = {str(port): name for name, ports in ports_by_name.items() for port in ports}
        self.timeline.add(node, kind, _PEER.sub(lambda peer: names.get(peer[2], peer[0]), text))

    def close_clients(self) -> None:
        while self.client_closers:
            self.client_closers.pop()()

    def close(self) -> None:
        self.guardian.dismiss()
        self.ports.release()
        if self._lock is not None:
            fcntl.flock(self._lock, fcntl.LOCK_UN)  # A forked child may share the descriptor.
            os.close(self._lock)
