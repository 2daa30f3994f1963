"""Speaks on the bus in the name of a node, to send what timing alone would rarely produce."""

from cluster_redis.cluster import wire
from servers.core.links import Address
from tests.redis.harness import PORT

BUS_PORT = PORT + 10000


def as_redis_would(message):
    """Without the flags and stamp by which our nodes know each other."""
    message.traits &= wire.PAUSED | wire.FORCE_ACK | wire.READS_EXTENSIONS
    message.boot = message.serial = 0
    return message


def compose(machine, kind, body=b""):
    return machine.node.cluster.bus.compose(kind, body)


def deliver(sim, message, source, target):
    """Send on a link of its own, and return the messages that come back on it."""
    probe = sim.dial(Address(target.ip, BUS_PORT), source)
    probe.send(wire.encode(message))
    sim.run_for(10)
    probe.close()
    return [wire.decode(frame) for frame in wire.Framer().feed(probe.take())]
