"""Handing entries to a consumer, which XREADGROUP, XCLAIM and XAUTOCLAIM share."""

from cluster_redis.commands.streams.lookup import changed_metadata
from cluster_redis.engine.call import Call
from cluster_redis.values.stream.effects import claim_command, consumer_command, position_command
from cluster_redis.values.stream.groups import Consumer, Group
from cluster_redis.values.stream.ids import format_id
from cluster_redis.values.stream.stream import Stream


class Deliveries:
    """Hands entries to one consumer, and tells replicas the outcome rather than the command."""

    def __init__(self, call: Call, key: bytes, stream: Stream, group: Group, name: bytes) -> None:
        consumer = group.consumers.get(name)
        self._announce_consumer = consumer is None
        if consumer is None:
            consumer = group.add_consumer(name, call.now_ms)
            changed_metadata(call, key, stream, b"xgroup-createconsumer")
        consumer.seen_ms = call.now_ms
        self.consumer: Consumer = consumer
        self._call = call
        self._key = key
        self._stream = stream
        self._group = group
        self._replicating = call.keyspace.propagation.is_active()
        call.replicate_nothing()

    def give(self, entry_id: int, deliveries: int, delivered_ms: int) -> None:
        pending = self._group.assign(entry_id, self.consumer, delivered_ms)
        pending.deliveries = deliveries
        if self._replicating:
            self._call.replicate_as(claim_command(self._key, self._group, self.consumer, pending))
            self._announce_consumer = False

    def drop(self, entry_id: int) -> bool:
        """Forget a pending entry that is no longer in the stream."""
        if not self._group.acknowledge(entry_id):
            return False
        self._call.replicate_as([b"XACK", self._key, self._group.name, format_id(entry_id)])
        return True

    def replicate_position(self) -> None:
        if self._replicating:
            self._call.replicate_as(position_command(b"SETID", self._key, self._group))

    def finish(self, changes: int) -> None:
        if changes:
            self._call.db.changed_quietly(self._key, self._stream, changes)
        if self._announce_consumer:
            self._call.replicate_as(consumer_command(self._key, self._group, self.consumer))
