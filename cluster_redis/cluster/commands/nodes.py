"""The CLUSTER subcommands that change who is in the cluster, and in which role."""

from cluster_redis.cluster.bus import Bus
from cluster_redis.cluster.commands.arguments import known_node
from cluster_redis.cluster.manual_failover import ManualFailover
from cluster_redis.cluster.membership import Membership
from cluster_redis.cluster.peer import BUS_PORT_OFFSET, FAILED, HANDSHAKE
from cluster_redis.cluster.role import Role
from cluster_redis.cluster.rules import Rules
from cluster_redis.cluster.topology import Topology
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Handler
from cluster_redis.resp.errors import CommandError, bad_subcommand, syntax_error
from cluster_redis.resp.reply import OK, Reply, Status, to_text
from cluster_redis.text.numbers import parse_int, to_int


class NodeCommands:
    def __init__(
        self,
        topology: Topology,
        bus: Bus,
        membership: Membership,
        role: Role,
        manual: ManualFailover,
        rules: Rules,
    ) -> None:
        self._topology = topology
        self._bus = bus
        self._membership = membership
        self._role = role
        self._manual = manual
        self._rules = rules

    def handlers(self) -> dict[bytes, Handler]:
        return {
            b"bumpepoch": self._bump_epoch,
            b"failover": self._failover,
            b"forget": self._forget,
            b"meet": self._meet,
            b"replicate": self._replicate,
            b"reset": self._reset,
            b"set-config-epoch": self._set_config_epoch,
        }

    def _meet(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 5:
            raise bad_subcommand(argv)
        port = to_int(argv[3])
        if port is None:
            raise CommandError(b"ERR Invalid base port specified: " + argv[3])
        bus_port = to_int(argv[4]) if len(argv) == 5 else port + BUS_PORT_OFFSET
        if bus_port is None:
            raise CommandError(b"ERR Invalid bus port specified: " + argv[4])
        ip = _normalised_ip(to_text(argv[2]))
        if not ip or not 0 < port < 65536 or not 0 < bus_port < 65536:
            raise CommandError(b"ERR Invalid node address specified: %b:%b" % (argv[2], argv[3]))
        self._membership.start_handshake(ip, port, bus_port, must_meet=True)
        return OK

    def _forget(self, call: Call, argv: list[bytes]) -> Reply:
        topology = self._topology
        if argv[2] in topology.banned_until_ms and argv[2] not in topology.peers:
            return OK
        peer = known_node(topology, argv[2])
        if peer is topology.myself:
            raise CommandError("ERR I tried hard but I can't forget myself...")
        if peer is topology.myself.master:
            raise CommandError("ERR Can't forget my master!")
        topology.ban(peer)
        return OK

    def _replicate(self, call: Call, argv: list[bytes]) -> Reply:
        myself = self._topology.myself
        master = known_node(self._topology, argv[2])
        if master.flags & HANDSHAKE:
            raise CommandError(b"ERR Unknown node " + argv[2])
        if master is myself:
            raise CommandError("ERR Can't replicate myself")
        if master.is_replica:
            raise CommandError("ERR I can only replicate a master, not a replica.")
        if myself.is_master and (myself.slots or call.db.size()):
            raise CommandError(
                "ERR To set a master the node must be empty and without assigned slots."
            )
        self._role.follow(master, "CLUSTER REPLICATE")
        self._role.apply()
        return OK

    def _failover(self, call: Call, argv: list[bytes]) -> Reply:
        option = _option(argv, (b"force", b"takeover"))
        topology = self._topology
        master = topology.myself.master
        if topology.myself.is_master:
            raise CommandError("ERR You should send CLUSTER FAILOVER to a replica")
        if master is None:
            raise CommandError("ERR I'm a replica but my master is unknown to me")
        if not option and (master.flags & FAILED or not master.connected):
            raise CommandError("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
        if option == b"takeover":
            self._rules.force_claim()
            self._role.take_over(topology.current_epoch + 1, "CLUSTER FAILOVER TAKEOVER")
            return OK
        objection = self._rules.objection_to_standing(invited=True)
        if option and objection:
            raise CommandError(f"ERR {objection} CLUSTER FAILOVER TAKEOVER accepts the loss.")
        self._manual.begin(master, force=bool(option))
        return OK

    def _reset(self, call: Call, argv: list[bytes]) -> Reply:
        is_hard = _option(argv, (b"hard", b"soft")) == b"hard"
        was_replica = self._topology.myself.is_replica
        if not was_replica and call.db.size():
            raise CommandError(
                "ERR CLUSTER RESET can't be called with master nodes containing keys"
            )
        self._bus.drop_all()
        self._topology.reset(is_hard)
        self._rules.reset()
        self._manual.reset()
        self._role.apply()
        if was_replica:
            call.keyspace.flush_all()
            call.replicate_as([b"FLUSHALL"])
        return OK

    def _bump_epoch(self, call: Call, argv: list[bytes]) -> Reply:
        outcome = b"BUMPED" if self._topology.bump_epoch() else b"STILL"
        return Status(b"%b %d" % (outcome, self._topology.myself.config_epoch))

    def _set_config_epoch(self, call: Call, argv: list[bytes]) -> Reply:
        topology = self._topology
        epoch = parse_int(argv[2])
        # Above 62 bits, later epochs could outgrow what the bus carries.
        if not 0 <= epoch < 1 << 62:
            raise CommandError(f"ERR Invalid config epoch specified: {epoch}")
        if len(topology.peers) > 1:
            raise CommandError(
                "ERR The user can assign a config epoch only when the node does not know any "
                "other node."
            )
        if topology.myself.config_epoch:
            raise CommandError("ERR Node config epoch is already non-zero")
        topology.set_config_epoch(topology.myself, epoch)
        return OK


def _option(argv: list[bytes], allowed: tuple[bytes, ...]) -> bytes:
    if len(argv) > 3:
        raise bad_subcommand(argv)
    if len(argv) == 3 and argv[2].lower() not in allowed:
        raise syntax_error()
    return argv[2].lower() if len(argv) == 3 else b""


def _normalised_ip(text: str) -> str:
    import ipaddress

    try:
        return "" if "%" in text else str(ipaddress.ip_address(text))
    except ValueError:
        return ""
