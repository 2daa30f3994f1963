"""WATCH: which transactions a change to a key breaks."""

from typing import Final

from cluster_redis.engine.client import (
    CLIENT_MULTI,
    CLIENT_QUEUE_FAILED,
    CLIENT_WATCH_BROKEN,
    Client,
)
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.keyspace.journal import KeyListener
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.keyspace.table import ABSENT

_TRANSACTION_STATE: Final = CLIENT_MULTI | CLIENT_QUEUE_FAILED | CLIENT_WATCH_BROKEN


class Watches(KeyListener):
    def __init__(self, keyspace: Keyspace) -> None:
        self.watching_clients = 0
        # Each watcher is marked with whether the key had expired when it began to watch.
        self._watchers: dict[tuple[int, bytes], dict[Client, bool]] = {}
        self._keyspace = keyspace

    def key_count(self) -> int:
        return len(self._watchers)

    def watch(self, client: Client, key: bytes) -> None:
        place = (client.db.index, key)
        if not self._watchers:
            self._keyspace.journal.listen(self)
        watchers = self._watchers.setdefault(place, {})
        if client not in watchers:
            watchers[client] = self._is_stored(place) and not client.db.contains(key)
            self.watching_clients += not client.watched
            client.watched.append(place)

    def unwatch(self, client: Client) -> None:
        client.flags &= ~CLIENT_WATCH_BROKEN
        if not client.watched:
            return
        for place in client.watched:
            watchers = self._watchers[place]
            del watchers[client]
            if not watchers:
                del self._watchers[place]
        client.watched = []
        self.watching_clients -= 1
        if not self._watchers:
            self._keyspace.journal.unlisten(self)

    def discard_transaction(self, client: Client) -> None:
        self.unwatch(client)
        client.flags &= ~_TRANSACTION_STATE
        client.queued = []
        client.queued_bytes = 0

    def is_broken(self, client: Client) -> bool:
        """Whether a watched key has changed, or has expired without being deleted yet."""
        if client.flags & CLIENT_WATCH_BROKEN:
            return True
        for place in client.watched:
            has_expired = self._is_stored(place) and not self._is_live(place)
            if has_expired and not self._watchers[place][client]:
                return True
        return False

    def _is_stored(self, place: tuple[int, bytes]) -> bool:
        return self._keyspace.dbs[place[0]].store.table.find(place[1]) != ABSENT

    def _is_live(self, place: tuple[int, bytes]) -> bool:
        return self._keyspace.dbs[place[0]].contains(place[1])

    def on_change(self, db_index: int, key: bytes) -> None:
        place = (db_index, key)
        watchers = self._watchers.get(place)
        if watchers is None:
            return
        for client, had_expired in watchers.items():
            if had_expired and not self._is_stored(place):
                watchers[client] = False
            else:
                client.flags |= CLIENT_WATCH_BROKEN

    def before_replace(self, db_index: int) -> None:
        for place, watchers in self._watchers.items():
            if place[0] == db_index and self._is_stored(place):
                for client, had_expired in watchers.items():
                    if not had_expired:
                        client.flags |= CLIENT_WATCH_BROKEN

    def after_replace(self, db_index: int) -> None:
        for place, watchers in self._watchers.items():
            if place[0] == db_index:
                for client in watchers:
                    if self._is_live(place):
                        client.flags |= CLIENT_WATCH_BROKEN
                    else:
                        watchers[client] = self._is_stored(place)


class TransactionCleanup(ClientObserver):
    def __init__(self, watches: Watches) -> None:
        self._watches = watches

    def on_reset(self, client: Client) -> None:
        self._watches.discard_transaction(client)

    def on_close(self, client: Client) -> None:
        self._watches.discard_transaction(client)
