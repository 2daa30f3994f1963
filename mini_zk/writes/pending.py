"""The tree as it will be once everything proposed has been applied."""

from typing import Final

from mypy_extensions import i64

from mini_zk.auth.acl import Acl
from mini_zk.state.database import Database

_MIN_SWEEP_SIZE: Final = 2048


class Draft:
    """What later writes need to know of one znode."""

    def __init__(self, acl: Acl, owner: i64, size: i64) -> None:
        self.exists = True
        self.acl = acl
        self.owner = owner
        self.size = size
        self.version: i64 = 0
        self.aversion: i64 = 0
        self.creations: i64 = 0
        self.child_count: i64 = 0
        self.zxid: i64 = 0  # Of the last proposal that changed it.

    def copy(self) -> "Draft":
        twin = Draft(self.acl, self.owner, self.size)
        twin.exists = self.exists
        twin.version = self.version
        twin.aversion = self.aversion
        twin.creations = self.creations
        twin.child_count = self.child_count
        twin.zxid = self.zxid
        return twin


class Pending:
    """Drafts laid over the tree.

    A draft whose proposals have all been applied says the same as the tree. So applying does no
    work here, and spent drafts are swept out in bulk.
    """

    def __init__(self, database: Database) -> None:
        self._db = database
        self._drafts: dict[bytes, Draft] = {}
        self._ephemerals: dict[int, list[bytes]] = {}  # May list paths that have gone again.
        self._undo: list[tuple[bytes, Draft | None]] | None = None
        self._changes: i64 = 0
        self._sweep_after: i64 = _MIN_SWEEP_SIZE

    def find(self, path: bytes) -> Draft | None:
        """A znode's coming state. Pass it to `change` before altering it."""
        draft = self._drafts.get(path)
        if draft is not None:
            return draft if draft.exists else None
        node = self._db.tree.nodes.get(path)
        if node is None:
            return None
        draft = Draft(node.acl, node.owner, node.size())
        draft.version = i64(node.version)
        draft.aversion = i64(node.aversion)
        draft.creations = i64(node.creations)
        draft.child_count = node.child_count()
        return draft

    def change(self, path: bytes, draft: Draft, zxid: i64) -> None:
        undo = self._undo
        if undo is not None:
            earlier = self._drafts.get(path)
            undo.append((path, None if earlier is None else earlier.copy()))
        if draft.zxid == 0:
            self._drafts[path] = draft
            self._changes += 1
        draft.zxid = zxid

    def is_changing(self, path: bytes) -> bool:
        draft = self._drafts.get(path)
        return draft is not None and draft.zxid > self._db.zxid

    def note_ephemeral(self, session: int, path: bytes) -> None:
        self._ephemerals.setdefault(session, []).append(path)
        self._changes += 1

    def ephemerals_of(self, session: int) -> list[bytes]:
        candidates = self._db.tree.owned_by(session) + self._ephemerals.get(session, [])
        return [path for path in dict.fromkeys(candidates) if self._is_owner(session, path)]

    def _is_owner(self, session: int, path: bytes) -> bool:
        draft = self.find(path)
        return draft is not None and draft.owner == session

    def begin(self) -> None:
        self._undo = []

    def commit(self) -> None:
        self._undo = None

    def roll_back(self) -> None:
        for path, earlier in reversed(self._undo or []):
            if earlier is None:
                del self._drafts[path]
            else:
                self._drafts[path] = earlier
        self._undo = None

    def sweep(self) -> None:
        """Call between transactions."""
        if self._changes < self._sweep_after:
            return
        applied = self._db.zxid
        self._drafts = {path: draft for path, draft in self._drafts.items() if draft.zxid > applied}
        self._ephemerals = {}
        for path, draft in self._drafts.items():
            if draft.owner != 0:
                self.note_ephemeral(draft.owner, path)
        self._changes = 0
        self._sweep_after = max(_MIN_SWEEP_SIZE, 2 * len(self._drafts))
