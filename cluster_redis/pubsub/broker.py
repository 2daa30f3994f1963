"""Who listens to which channel, and delivery to this node's subscribers."""

from collections.abc import Callable
from typing import Final

from cluster_redis.engine.client import CLIENT_SUBSCRIBED, Client
from cluster_redis.engine.client_budget import ClientBudget
from cluster_redis.keyspace.slots import key_slot
from cluster_redis.resp.encode import encode_reply
from cluster_redis.resp.reply import Encoded, Push
from cluster_redis.text.glob import standing_match

_FRAMING_BYTES: Final = 6  # The least that RESP puts around a word.
_LARGEST_ENCODED_ONCE: Final = 16 * 1024  # Past this, encoding ahead only adds copies.


class Subscriptions:
    """One of the three namespaces: channels, patterns or shard channels."""

    def __init__(self, prefix: bytes) -> None:
        self.joined = prefix + b"subscribe"
        self.left = prefix + b"unsubscribe"
        # Dictionaries stand in for sets, to keep the order of arrival.
        self.by_name: dict[bytes, dict[Client, None]] = {}
        self.by_client: dict[Client, dict[bytes, None]] = {}

    def add(self, client: Client, name: bytes) -> None:
        self.by_name.setdefault(name, {})[client] = None
        self.by_client.setdefault(client, {})[name] = None

    def remove(self, client: Client, name: bytes) -> None:
        names = self.by_client.get(client)
        if names is None or name not in names:
            return
        del names[name]
        if not names:
            del self.by_client[client]
        clients = self.by_name[name]
        del clients[client]
        if not clients:
            del self.by_name[name]

    def names_of(self, client: Client) -> list[bytes]:
        return list(self.by_client.get(client, ()))

    def count_of(self, client: Client) -> int:
        return len(self.by_client.get(client, ()))


class Broker:
    def __init__(self, budget: ClientBudget) -> None:
        self._budget = budget
        self.channels = Subscriptions(b"")
        self.patterns = Subscriptions(b"p")
        self.shard_channels = Subscriptions(b"s")
        # A cluster sets this to pass (channel, message, is sharded) on over its bus.
        self.forward: Callable[[bytes, bytes, bool], None] | None = None

    def subscribe(self, client: Client, kind: Subscriptions, name: bytes) -> Push:
        kind.add(client, name)
        client.flags |= CLIENT_SUBSCRIBED
        return Push([kind.joined, name, self._count(client, kind)])

    def unsubscribe(self, client: Client, kind: Subscriptions, name: bytes | None) -> Push:
        if name is not None:
            kind.remove(client, name)
        if not self._count(client, self.channels) + self._count(client, self.shard_channels):
            client.flags &= ~CLIENT_SUBSCRIBED
        return Push([kind.left, name, self._count(client, kind)])

    def _count(self, client: Client, kind: Subscriptions) -> int:
        if kind is self.shard_channels:
            return kind.count_of(client)
        return self.channels.count_of(client) + self.patterns.count_of(client)

    def forget(self, client: Client) -> None:
        if client.flags & CLIENT_SUBSCRIBED:
            client.flags &= ~CLIENT_SUBSCRIBED
            for kind in (self.channels, self.patterns, self.shard_channels):
                for name in kind.names_of(client):
                    kind.remove(client, name)

    def has_listeners(self) -> bool:
        return bool(self.channels.by_name) or bool(self.patterns.by_name)

    def publish(self, channel: bytes, message: bytes) -> int:
        """Deliver on this node alone, and count the deliveries."""
        count = 0
        clients = self.channels.by_name.get(channel)
        if clients is not None:
            count += self._deliver(clients, [b"message", channel, message])
        for pattern, clients in self.patterns.by_name.items():
            if standing_match(pattern, channel):
                count += self._deliver(clients, [b"pmessage", pattern, channel, message])
        return count

    def publish_to_shard(self, channel: bytes, message: bytes) -> int:
        clients = self.shard_channels.by_name.get(channel)
        return 0 if clients is None else self._deliver(clients, [b"smessage", channel, message])

    def drop_shard_channels(self, is_lost: Callable[[int], bool]) -> None:
        """Unsubscribe everyone from the channels of slots that this shard no longer serves."""
        kind = self.shard_channels
        for name in [name for name in kind.by_name if is_lost(key_slot(name))]:
            for client in list(kind.by_name[name]):
                client.push(self.unsubscribe(client, kind, name))

    def _deliver(self, clients: dict[Client, None], words: list[bytes]) -> int:
        size = 0
        for word in words:
            size += len(word) + _FRAMING_BYTES
        self._budget.before_push(clients, size)
        message = Push(words)
        if len(clients) == 1 or size > _LARGEST_ENCODED_ONCE:
            for client in clients:
                client.push(message)
        else:
            resp2 = Encoded(encode_reply(message, 2))
            resp3 = Encoded(b">" + resp2.wire[1:])
            for client in clients:
                client.push(resp3 if client.protocol == 3 else resp2)
        return len(clients)
