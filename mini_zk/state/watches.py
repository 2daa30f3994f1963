"""Which connections watch which paths. Watches are local to a node and are never replicated."""

from abc import ABC, abstractmethod
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from mini_zk.auth.acl import Acl
from mini_zk.jute import begin_frame, end_frame, write_int, write_long, write_string
from mini_zk.state import paths

CREATED: Final = 1
DELETED: Final = 2
DATA_CHANGED: Final = 3
CHILDREN_CHANGED: Final = 4

ONCE: Final = -1
PERSISTENT: Final = 0
RECURSIVE: Final = 1

_EVENT_XID: Final = -1
_CONNECTED: Final = 3


@mypyc_attr(allow_interpreted_subclasses=True)
class Watcher(ABC):
    def __init__(self) -> None:
        self.session = 0
        self.last_event: i64 = 0  # Several watches may match one event, which is still sent once.

    @abstractmethod
    def notify(self, event: bytes, acl: Acl) -> None:
        """Send an event about a znode, unless its ACL hides that znode from this watcher."""


class WatchTable:
    """As in ZooKeeper 3.8, a watcher has one mode for a path: that of its latest request."""

    def __init__(self) -> None:
        self.by_path: dict[bytes, dict[Watcher, int]] = {}
        self.by_watcher: dict[Watcher, set[bytes]] = {}
        self._recursive = 0

    def add(self, path: bytes, watcher: Watcher, mode: int) -> None:
        modes = self.by_path.get(path)
        if modes is None:
            modes = self.by_path[path] = {}
        self._recursive += int(mode == RECURSIVE) - int(modes.get(watcher, ONCE) == RECURSIVE)
        modes[watcher] = mode
        watched = self.by_watcher.get(watcher)
        if watched is None:
            watched = self.by_watcher[watcher] = set()
        watched.add(path)

    def remove(self, path: bytes, watcher: Watcher) -> bool:
        modes = self.by_path.get(path)
        if modes is None or watcher not in modes:
            return False
        if modes.pop(watcher) == RECURSIVE:
            self._recursive -= 1
        if not modes:
            del self.by_path[path]
        self.by_watcher[watcher].remove(path)
        return True

    def forget(self, watcher: Watcher) -> None:
        if watcher in self.by_watcher:
            for path in list(self.by_watcher[watcher]):
                self.remove(path, watcher)
            del self.by_watcher[watcher]

    def count(self) -> int:
        return sum(len(watched) for watched in self.by_watcher.values())

    def trigger(self, kind: int, path: bytes, acl: Acl, serial: i64) -> None:
        if not self.by_path:
            return
        watchers = self._take_matches(kind, path)
        if watchers:
            event = encode_event(kind, path)
            for watcher in watchers:
                if watcher.last_event != serial:
                    watcher.last_event = serial
                    watcher.notify(event, acl)

    def _take_matches(self, kind: int, path: bytes) -> list[Watcher]:
        found: list[Watcher] = []
        modes = self.by_path.get(path)
        if modes is not None:
            for watcher, mode in list(modes.items()):
                if mode != RECURSIVE or kind != CHILDREN_CHANGED:
                    found.append(watcher)
                if mode == ONCE:
                    self.remove(path, watcher)
        while self._recursive and kind != CHILDREN_CHANGED and path != paths.ROOT:
            path = paths.parent_of(path)
            modes = self.by_path.get(path)
            if modes is not None:
                found += [watcher for watcher, mode in modes.items() if mode == RECURSIVE]
        return found


class Watches:
    def __init__(self) -> None:
        self.data = WatchTable()
        self.children = WatchTable()
        self._serial: i64 = 0

    def add_lasting(self, path: bytes, watcher: Watcher, mode: int) -> None:
        self.data.add(path, watcher, mode)
        self.children.add(path, watcher, mode)

    def forget(self, watcher: Watcher) -> None:
        self.data.forget(watcher)
        self.children.forget(watcher)

    def fire(self, kind: int, path: bytes, acl: Acl) -> None:
        self._serial += 1
        if kind != CHILDREN_CHANGED:
            self.data.trigger(kind, path, acl, self._serial)
        if kind in (DELETED, CHILDREN_CHANGED):
            self.children.trigger(kind, path, acl, self._serial)


def encode_event(kind: int, path: bytes) -> bytes:
    out = BytesWriter()
    mark = begin_frame(out)
    write_int(out, _EVENT_XID)
    write_long(out, -1)
    write_int(out, 0)
    write_int(out, kind)
    write_int(out, _CONNECTED)
    write_string(out, path)
    end_frame(out, mark)
    return out.getvalue()
