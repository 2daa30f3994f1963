"""The commands by which clients and other Sentinels ask what this one knows."""

from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import NULL_ARRAY, Reply, Status, to_text
from cluster_redis.sentinel.context import Context
from cluster_redis.sentinel.election import NO_CANDIDATE
from cluster_redis.sentinel.hello import HELLO_CHANNEL
from cluster_redis.sentinel.monitors import Monitors
from cluster_redis.sentinel.records import describe
from cluster_redis.sentinel.server import Server
from cluster_redis.sentinel.settings import MAX_HEARD_EPOCH
from cluster_redis.text.numbers import parse_int, parse_int_between


class Queries:
    def __init__(self, context: Context, monitors: Monitors) -> None:
        self._context = context
        self._monitors = monitors

    def role(self, call: Call, argv: list[bytes]) -> Reply:
        return [b"sentinel", list(self._monitors.by_name)]

    def publish(self, call: Call, argv: list[bytes]) -> Reply:
        if argv[1] != HELLO_CHANNEL:
            raise CommandError("ERR Only HELLO messages are accepted by Sentinel instances.")
        self._monitors.on_hello(argv[2])
        return 1

    def my_id(self, call: Call, argv: list[bytes]) -> Reply:
        return self._context.my_id

    def masters(self, call: Call, argv: list[bytes]) -> Reply:
        monitors = self._monitors.by_name.values()
        return [describe(self._context, monitor, monitor.service.master) for monitor in monitors]

    def master(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.named(argv[2])
        return describe(self._context, monitor, monitor.service.master)

    def replicas(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.named(argv[2])
        announced = [replica for replica in monitor.service.replicas if replica.report.is_announced]
        return [describe(self._context, monitor, replica) for replica in announced]

    def sentinels(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.named(argv[2])
        return [describe(self._context, monitor, peer) for peer in monitor.service.peers.values()]

    def master_address(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.by_name.get(to_text(argv[2]))
        if monitor is None:
            return NULL_ARRAY
        endpoint = monitor.service.acting_master().endpoint
        return [self._context.shown(endpoint), str(endpoint.port)]

    def is_master_down(self, call: Call, argv: list[bytes]) -> Reply:
        """With a Sentinel's id in place of `*`, this also asks for our vote."""
        endpoint = self._context.locate(to_text(argv[2]), parse_int(argv[3]))
        epoch = parse_int_between(argv[4], 0, MAX_HEARD_EPOCH)
        candidate = to_text(argv[5])
        for monitor in self._monitors.by_name.values():
            master, election = monitor.service.master, monitor.election
            if master.endpoint.is_at(endpoint):
                is_down = int(master.down_since_ms != 0 and not self._context.tilted_since_ms)
                if candidate == NO_CANDIDATE:
                    return [is_down, NO_CANDIDATE, 0]
                election.cast_vote(candidate, epoch)
                return [is_down, election.vote or NO_CANDIDATE, election.vote_epoch]
        return [0, NO_CANDIDATE, 0]

    def check_quorum(self, call: Call, argv: list[bytes]) -> Reply:
        monitor = self._monitors.named(argv[2])
        usable = 1 + sum(not peer.down_since_ms for peer in monitor.service.peers.values())
        lacks: list[str] = []
        if usable < monitor.service.options.quorum:
            lacks.append("the specified quorum for this master")
        if usable < monitor.election.majority():
            lacks.append("the majority and authorize a failover")
        if lacks:
            reasons = ". ".join(f"Not enough available Sentinels to reach {lack}" for lack in lacks)
            raise CommandError(f"NOQUORUM {usable} usable Sentinels. {reasons}")
        return Status(
            b"OK %d usable Sentinels. Quorum and failover authorization can be reached" % usable
        )

    def info_cache(self, call: Call, argv: list[bytes]) -> Reply:
        wanted = {to_text(name) for name in argv[2:]}
        reply: list[Reply] = []
        for name, monitor in self._monitors.by_name.items():
            if name in wanted:
                reply += [name, [self._cached_report(each) for each in monitor.service.servers()]]
        return reply

    def _cached_report(self, server: Server) -> Reply:
        if not server.reported_ms:
            return [0, None]
        return [self._context.now_ms() - server.reported_ms, server.report.text]

    def pending_scripts(self, call: Call, argv: list[bytes]) -> Reply:
        """Scripts cannot be configured, so none is ever waiting."""
        return []
