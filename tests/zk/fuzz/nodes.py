"""What the fuzzers of whole nodes share."""

from compat_tests.zk import wire
from tests.zk.test_snapshots import content

# Those that `RandomRequests` does not make.
RARE_REQUESTS = [
    wire.set_watches(1, ["/r"], ["/r/a"], ["/r"]),
    wire.set_watches(1, ["/r"], ["/r/a"], ["/r"], ["/"], ["/r"]),
    wire.Request(wire.RECONFIG, wire.string("server.4=a:1:2;3") * 3 + wire.int64(-1)),
]


def state_of(machine):
    nodes, *rest, _ = content(machine.node.service.database)
    del nodes[b"/zookeeper/config"]  # Each server stamps it with its own clock.
    return nodes, rest


def restart(world, machine):
    machine.kill()
    machine.boot()
    world.settle()
