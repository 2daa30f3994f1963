"""Keyspace events, published on the channels that `notify-keyspace-events` selects."""

from cluster_redis.config import events
from cluster_redis.config.settings import Config
from cluster_redis.keyspace.journal import Journal, KeyListener
from cluster_redis.pubsub.broker import Broker


def _counted(word: bytes) -> bytes:
    return b"%d:%b" % (len(word), word)


class Notifier(KeyListener):
    def __init__(self, config: Config, journal: Journal, broker: Broker) -> None:
        self._config = config
        self._journal = journal
        self._broker = broker
        journal.notifier = self
        config.on_change(self._configure, "notify-keyspace-events")
        self._configure()

    def _configure(self) -> None:
        chosen = self._config.notify_keyspace_events
        self._journal.event_mask = chosen if chosen & events.ANY_CHANNEL else 0

    def on_event(
        self, kind: int, event: bytes, db_index: int, key: bytes, subkeys: list[bytes] | None
    ) -> None:
        broker = self._broker
        if not broker.has_listeners():
            return
        chosen = self._config.notify_keyspace_events
        db = b"@%d__:" % db_index
        if chosen & events.KEYSPACE:
            broker.publish(b"__keyspace" + db + key, event)
        if chosen & events.KEYEVENT:
            broker.publish(b"__keyevent" + db + event, key)
        if subkeys and chosen & events.ANY_CHANNEL & ~(events.KEYSPACE | events.KEYEVENT):
            self._publish_subkeys(chosen, event, db, key, subkeys)

    def _publish_subkeys(
        self, chosen: int, event: bytes, db: bytes, key: bytes, subkeys: list[bytes]
    ) -> None:
        broker = self._broker
        listed = b",".join([_counted(subkey) for subkey in subkeys])
        if chosen & events.SUBKEYSPACE:
            broker.publish(b"__subkeyspace" + db + key, event + b"|" + listed)
        if chosen & events.SUBKEYEVENT:
            broker.publish(b"__subkeyevent" + db + event, _counted(key) + b"|" + listed)
        # A newline parts key from subkey, so a key that holds one could pass for another.
        if chosen & events.SUBKEYSPACE_ITEM and b"\n" not in key:
            for subkey in subkeys:
                broker.publish(b"__subkeyspaceitem" + db + key + b"\n" + subkey, event)
        if chosen & events.SUBKEYSPACE_EVENT:
            broker.publish(b"__subkeyspaceevent" + db + event + b"|" + key, listed)
