"""One named master with its replicas and Sentinels, as this Sentinel knows them."""

from collections.abc import Callable

from cluster_redis.resp.reply import to_text
from cluster_redis.sentinel.context import Context, Endpoint
from cluster_redis.sentinel.hello import Hello, encode_hello
from cluster_redis.sentinel.instance import Instance, Peer
from cluster_redis.sentinel.server import Report, Server
from cluster_redis.sentinel.settings import MonitorOptions
from servers.core.links import Address
from servers.core.log import NOTICE


class Service:
    """Holds the members and the configuration. What to do about them is for `Monitor` to decide."""

    def __init__(
        self,
        context: Context,
        name: str,
        endpoint: Endpoint,
        options: MonitorOptions,
        on_report: Callable[[Server, Report], None],
        on_hello: Callable[[bytes], None],
    ) -> None:
        self.name = name
        self.options = options
        self.config_epoch = 0  # That of the failover that chose the master.
        self.replicas: list[Server] = []
        self.peers: dict[str, Peer] = {}
        self.successor: Server | None = None  # Promoted by us, while the others are told.
        self._context = context
        self._on_report = on_report
        self._on_hello = on_hello
        self.master = self._server(endpoint, "master")

    def _server(self, endpoint: Endpoint, role: str) -> Server:
        return Server(self._context, self.options, endpoint, role, self._on_report, self._on_hello)

    def acting_master(self) -> Server:
        return self.successor or self.master

    def servers(self) -> list[Server]:
        return [self.master, *self.replicas]

    def instances(self) -> list[Instance]:
        return [*self.servers(), *self.peers.values()]

    def kind_of(self, instance: Instance) -> str:
        if isinstance(instance, Peer):
            return "sentinel"
        return "master" if instance is self.master else "slave"

    def name_of(self, instance: Instance) -> str:
        if isinstance(instance, Peer):
            return instance.run_id
        host = self._context.shown(instance.endpoint)
        return self.name if instance is self.master else str(Address(host, instance.endpoint.port))

    def place_of(self, instance: Instance) -> str:
        return f"{self._context.shown(instance.endpoint)} {instance.endpoint.port}"

    def describe(self, instance: Instance) -> str:
        text = f"{self.kind_of(instance)} {self.name_of(instance)} {self.place_of(instance)}"
        if instance is self.master:
            return text
        return f"{text} @ {self.name} {self.place_of(self.master)}"

    def announce(
        self, event: str, instance: Instance, detail: str = "", level: int = NOTICE
    ) -> None:
        text = self.describe(instance)
        self._context.announce(event, f"{text} {detail}" if detail else text, level)

    def add_replica(self, endpoint: Endpoint) -> Server | None:
        """None if the server is known already."""
        if any(server.endpoint.is_at(endpoint) for server in self.servers()):
            return None
        self.replicas.append(self._server(endpoint, "slave"))
        return self.replicas[-1]

    def add_peer(self, endpoint: Endpoint, run_id: str) -> Peer:
        peer = self.peers[run_id] = Peer(self._context, self.options, endpoint, run_id)
        return peer

    def meet(self, endpoint: Endpoint, run_id: str) -> None:
        """Take note of a Sentinel that has said hello from this address."""
        peer = self.peers.get(run_id)
        if peer is not None and peer.endpoint.is_at(endpoint):
            peer.hello_ms = self._context.now_ms()
            return
        # One that has lost its address still counts towards the majority, as it may come back.
        for other in self.peers.values():
            if other.endpoint.is_at(endpoint):
                self.announce("+sentinel-invalid-addr", other)
                other.hang_up()
                other.endpoint = Endpoint(other.endpoint.name, other.endpoint.ip, 0)
        if peer is None:
            self.announce("+sentinel", self.add_peer(endpoint, run_id))
        else:
            move = f"ip {endpoint.name} port {endpoint.port} for {run_id}"
            self.announce("+sentinel-address-switch", self.master, move)
            peer.hang_up()
            self.add_peer(endpoint, run_id)
        self._context.save()

    def start_over(self, master: Endpoint, replicas: list[Endpoint]) -> None:
        """Forget all that has been observed of the servers, and watch these."""
        for server in self.servers():
            server.hang_up()
        self.master = self._server(master, "master")
        self.successor = None
        self.replicas = []
        for endpoint in replicas:
            replica = self.add_replica(endpoint)
            if replica is not None:
                self.announce("+slave", replica)

    def hang_up(self) -> None:
        for instance in self.instances():
            instance.hang_up()

    def greet(self, instance: Instance, now_ms: int) -> None:
        context = self._context
        config = context.config
        assert instance.commands is not None
        listening = config.tls_port if config.tls_replication and config.tls_port else config.port
        master = self.acting_master().endpoint
        hello = Hello(
            to_text(context.settings.announce_ip) or instance.commands.link.local.host,
            context.settings.announce_port or listening,
            context.my_id,
            context.epoch,
            self.name,
            context.shown(master),
            master.port,
            self.config_epoch,
        )
        instance.greet(encode_hello(hello), now_ms)
