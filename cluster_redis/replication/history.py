"""Which stream of writes the data follows, and how far it has got."""

from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.propagation import ANY_DB
from cluster_redis.persistence.position import HISTORY_ID_BYTES, Position
from cluster_redis.replication.backlog import Backlog


class History:
    """Without a backlog, writes do not move the offset, and so nobody can continue from it.

    The offset and selected database are the replica feed's, also on a replica, where it is idle.
    """

    def __init__(self, engine: Engine) -> None:
        self._host = engine.host
        self._config = engine.config
        self._feed = engine.keyspace.propagation.replicas
        self._view = engine.keyspace.view
        self.id = self._new_id()
        self.fork: Position | None = None  # Where this history left the one before it.
        self.backlog: Backlog | None = None

    def offset(self) -> int:
        return self._feed.position()

    def position(self) -> Position:
        # In the middle of a master's commands, the offset does not count those already applied.
        history_id = b"" if self.backlog is None or self._view.from_primary else self.id
        return Position(history_id, self._feed.position(), max(self._feed.selected_db, 0))

    def can_continue(self, history_id: bytes, offset: int) -> bool:
        if self.backlog is None or not self.backlog.holds(offset):
            return False
        fork = self.fork
        return history_id == self.id or (
            fork is not None and history_id == fork.history_id and offset <= fork.offset
        )

    def adopt(self, position: Position) -> None:
        """The data has been replaced by that of a position."""
        self.forget()
        self._feed.taken = position.offset
        self._feed.selected_db = position.db
        if position.history_id:
            self.id = position.history_id
            self.keep_backlog()

    def forget(self) -> None:
        self.change_id()
        self.backlog = None
        self._feed.active = False
        self._feed.take()

    def change_id(self) -> None:
        self.id = self._new_id()
        self.fork = None

    def keep_backlog(self) -> None:
        if self.backlog is None:
            self.backlog = Backlog(self.offset(), self._config.repl_backlog_size)

    def branch(self, history_id: bytes = b"") -> None:
        """Go on under another id. The old one holds for what came before."""
        self.fork = None if self.backlog is None else self.position()
        self.id = history_id or self._new_id()

    def lead(self) -> None:
        """From now on this node's own writes make the stream."""
        self._feed.active = self.backlog is not None
        self.select_afresh()

    def follow(self) -> None:
        """From now on a master's stream is recorded."""
        self._feed.active = False
        fork = self.fork
        if fork is not None and fork.offset == self.offset():
            # Nothing was written since the branch, and only the older id is known elsewhere.
            self.id = fork.history_id
            self._feed.selected_db = fork.db
            self.fork = None

    def select_afresh(self) -> None:
        """Have the next write name its database, for a replica that starts from here."""
        if self._feed.active:
            self._feed.selected_db = ANY_DB

    def take_own(self) -> bytes:
        """Record and return what this node has written since the last call."""
        data = self._feed.take()
        if data and self.backlog is not None:
            self.backlog.append(data)
        return data

    def record(self, data: bytes, db_index: int) -> None:
        """Whole commands of the master's, which have been applied."""
        self._feed.taken += len(data)
        self._feed.selected_db = db_index
        if self.backlog is not None:
            self.backlog.append(data)

    def _new_id(self) -> bytes:
        return self._host.secret(HISTORY_ID_BYTES // 2).hex().encode()
