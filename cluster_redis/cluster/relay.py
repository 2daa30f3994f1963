"""Pub/sub across the cluster."""

from cluster_redis.cluster import wire
from cluster_redis.cluster.bus import Bus, BusLink
from cluster_redis.cluster.peer import Peer
from cluster_redis.cluster.slot_sets import holds
from cluster_redis.cluster.topology import Topology
from cluster_redis.pubsub.broker import Broker


class Relay:
    """A message goes to every node; one for a shard channel, to the nodes of this shard."""

    def __init__(self, broker: Broker, topology: Topology, bus: Bus) -> None:
        self._broker = broker
        self._topology = topology
        self._bus = bus
        self._slots = 0
        broker.forward = self._forward
        bus.handlers[wire.PUBLISH] = bus.handlers[wire.PUBLISH_SHARD] = self._deliver

    def _forward(self, channel: bytes, payload: bytes, sharded: bool) -> None:
        topology = self._topology
        peers = topology.others()
        if sharded:
            peers = [peer for peer in peers if peer.shard_id == topology.myself.shard_id]
        if peers:
            kind = wire.PUBLISH_SHARD if sharded else wire.PUBLISH
            self._bus.send_to_each(
                peers, self._bus.compose(kind, wire.publish_body(channel, payload))
            )

    def _deliver(self, link: BusLink, sender: Peer, message: wire.Message) -> None:
        channel, payload = wire.read_publish(message.body)
        if message.kind == wire.PUBLISH:
            self._broker.publish(channel, payload)
        else:
            self._broker.publish_to_shard(channel, payload)

    def step(self) -> None:
        """Unsubscribe clients from the shard channels of slots that have left."""
        slots = self._topology.my_master().slots
        if slots != self._slots:
            self._slots = slots
            self._broker.drop_shard_channels(lambda slot: not holds(slots, slot))
