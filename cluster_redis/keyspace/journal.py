"""Tells whoever cares that a key has changed: WATCH, waiters, tracking and notifications."""

from typing import final

from mypy_extensions import i64, mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True)
class KeyListener:
    """It is called in the middle of commands, so it must not change the keyspace."""

    def on_change(self, db_index: int, key: bytes) -> None:
        """A key was written, deleted, expired or evicted."""

    def on_ready(self, db_index: int, key: bytes) -> None:
        """A key has not changed, but clients that wait for it should look again."""

    def before_replace(self, db_index: int) -> None:
        """A database is about to be emptied, swapped or reloaded."""

    def after_replace(self, db_index: int) -> None:
        pass

    def on_flush(self) -> None:
        """Once for each FLUSHDB, FLUSHALL or reload, however many databases it covers."""

    def on_event(
        self, kind: int, event: bytes, db_index: int, key: bytes, subkeys: list[bytes] | None
    ) -> None:
        """A keyspace notification. Only the journal's `notifier` is told."""


@final
class Journal:
    """Listeners stay only while they have work, so that an unobserved write costs nothing."""

    def __init__(self) -> None:
        self.dirty: i64 = 0  # Changes since start-up.
        self.listeners: list[KeyListener] = []
        self.notifier = KeyListener()
        self.event_mask: i64 = 0  # The classes in `keyspace.events` that the notifier wants.

    def listen(self, listener: KeyListener) -> None:
        if listener not in self.listeners:
            self.listeners = self.listeners + [listener]

    def unlisten(self, listener: KeyListener) -> None:
        self.listeners = [other for other in self.listeners if other is not listener]

    def key_changed(self, db_index: int, key: bytes) -> None:
        for listener in self.listeners:
            listener.on_change(db_index, key)

    def notify(
        self, kind: int, event: bytes, db_index: int, key: bytes, subkeys: list[bytes] | None = None
    ) -> None:
        if self.event_mask & kind:
            self.notifier.on_event(kind, event, db_index, key, subkeys)
