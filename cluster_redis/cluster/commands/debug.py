"""The DEBUG subcommands that interfere with the bus."""

from cluster_redis.cluster.bus import Bus
from cluster_redis.cluster.commands.arguments import known_node
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.call import Call
from cluster_redis.engine.reports import Reports
from cluster_redis.resp.errors import CommandError, bad_subcommand
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import parse_int


class BusDebug:
    def __init__(self, reports: Reports, topology: Topology, bus: Bus) -> None:
        self._topology = topology
        self._bus = bus
        reports.add_debug(
            "CLUSTERLINK KILL <to|from|all> <node-id>",
            "Break the bus links with a node.",
            self._kill,
        )
        reports.add_debug(
            "DROP-CLUSTER-PACKET-FILTER <packet-type>",
            "Ignore bus messages of one type, or with -1 of none.",
            self._filter,
        )

    def _kill(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) != 5 or argv[2].lower() != b"kill":
            raise bad_subcommand(argv)
        peer = known_node(self._topology, argv[4])
        direction = argv[3].lower()
        if direction not in (b"to", b"from", b"all"):
            raise CommandError(b"ERR Unknown direction " + argv[3])
        self._bus.drop_links_of(peer, outbound=direction != b"from", inbound=direction != b"to")
        return OK

    def _filter(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) != 3:
            raise bad_subcommand(argv)
        self._bus.dropped_kind = parse_int(argv[2])
        return OK
