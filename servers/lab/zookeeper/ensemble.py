"""A ZooKeeper ensemble."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final

import javaproperties

from servers.lab.arguments import require_at_least
from servers.lab.errors import LabError, NotYet, expect
from servers.lab.status import NodeStatus
from servers.lab.topology import Seat, Settings, Topology
from servers.lab.waiting import DEFAULT_TIMEOUT, wait_for
from servers.lab.zookeeper.housekeeper import Housekeeper, delete_everything
from servers.lab.zookeeper.node import ZooKeeperNode, check_connected, close_client, start_client

if TYPE_CHECKING:
    from kazoo.client import KazooClient

# From the customary 2181 to the customary 2888 and 3888.
_PORT_OFFSETS: Final = (0, 707, 1707)
_SUPER_DIGEST: Final = "DigestAuthenticationProvider.superDigest"
_OWN_SETTINGS: Final = ("clientPort", "dataDir", "dynamicConfigFile")
_DEFAULTS: Final = {
    "tickTime": 200,
    "initLimit": 50,
    "syncLimit": 10,
    "maxSessionTimeout": 60_000,
    "maxClientCnxns": 0,  # Every client has the same address here.
    "4lw.commands.whitelist": "*",
    "admin.enableServer": False,
    "extendedTypesEnabled": True,
    "reconfigEnabled": True,
}


class ZooKeeperEnsemble(Topology[ZooKeeperNode]):
    """`size` voters and some `observers`; one node alone is standalone. `config` is zoo.cfg's."""

    def __init__(
        self,
        size: int = 3,
        observers: int = 0,
        config: Settings | None = None,
        *,
        port: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        real: bool | Sequence[bool] = False,
    ) -> None:
        require_at_least(1, size=size)
        require_at_least(0, observers=observers)
        super().__init__({"size": size, "observers": observers}, config, port, folder, real)
        self._observer_ids = range(size + 1, size + observers + 1)
        self._size = size + observers
        self._housekeeper = Housekeeper()
        self._clients: list[KazooClient] = []

    @property
    def hosts(self) -> str:
        """The connect string."""
        return ",".join(node.address for node in self.nodes)

    def client(self, **options: Any) -> "KazooClient":
        """A started `KazooClient`."""
        client = start_client(self.hosts, **options)
        self._clients.append(client)
        self._site.client_closers.append(lambda: close_client(self._clients.pop()))
        return client

    def superuser(self) -> "KazooClient":
        """The lab's own client, which passes every ACL. Do not close it."""
        return self._housekeeper.client(self.hosts)

    def leader(self) -> ZooKeeperNode:
        """The node that leads now, and that a majority can reach."""
        voters = sum(not node.observer for node in self.nodes)
        modes = {}
        for node in self._awake():
            with suppress(NotYet):
                modes[node] = node.mode()
        for node, mode in modes.items():
            reached = sum(not peer.observer for peer in self._reachable_from(node))
            if mode in ("leader", "standalone") and reached > voters // 2:
                return node
        seen = ", ".join(f"{node.name} is {modes.get(node, 'silent')}" for node in self.nodes)
        raise NotYet(f"no node leads a majority: {seen}")

    def followers(self) -> list[ZooKeeperNode]:
        """The voters that are awake, but for the leader."""
        leader = self.leader()
        return [node for node in self._awake() if node is not leader and not node.observer]

    def wait_for_leader(self, timeout: float = DEFAULT_TIMEOUT) -> ZooKeeperNode:
        """Wait until a node leads and those that it reaches serve, and return it.

        Clients from `client` are connected again by then, unless a pause or a cut may hold them.
        """

        def followed_leader() -> ZooKeeperNode:
            leader = self.leader()
            self._check_serving(leader, self._reachable_from(leader))
            if not self._holds_up_clients():
                for client in self._clients:
                    check_connected(client)
            return leader

        return wait_for("a leader", followed_leader, timeout)

    def sessions(self) -> list[dict[str, Any]]:
        """The open sessions but the lab's own: each one's `id`, `timeout_ms` and `ephemerals`."""
        own = self._housekeeper.session_ids
        return [entry for entry in self.leader().control("sessions") if entry["id"] not in own]

    def expire_session(self, session_id: int) -> None:
        """End a session as its timeout would. Returns once its ephemeral znodes have gone."""
        leader = wait_for("a leader", self.leader)
        leader.control("expire_session", str(session_id))
        self._timeline.add(leader.name, "fault", f"session {session_id:#x} expired")

        def check_gone() -> None:
            for node in self._reachable_from(leader):
                if not node.real:
                    ids = [entry["id"] for entry in node.control("sessions")]
                    expect(session_id not in ids, f"{node.name} still has it")

        wait_for(f"session {session_id:#x} to end", check_gone)

    def add_node(self) -> ZooKeeperNode:
        """Add a voter by reconfig, and return it once it serves."""
        self._require_ensemble()
        wait_for("a leader", self.leader)
        node = self._add_node("zk", _PORT_OFFSETS)
        self._write_config(node)
        node.launch()
        node.wait_started()
        wait_for(f"{node.name} to catch up", node.zxid)
        self._reconfigure(joining=f"server.{node.id}={node.server_line}")
        self.wait_healthy()
        return node

    def remove_node(self, node: ZooKeeperNode) -> None:
        """Take a node out by reconfig, and delete it."""
        self._require_ensemble()
        self._require_member(node)
        self._reconfigure(leaving=str(node.id))
        self._retire(node)
        self.wait_healthy()

    def status(self) -> list[NodeStatus]:
        statuses = super().status()
        leaders = [status for status in statuses if status.role == "leader"]
        leader = max(leaders, key=lambda status: status.position or 0, default=None)
        for status in statuses:
            if leader is not None and status.role in ("follower", "observer"):
                status.follows = leader.name
                ahead, reached = leader.position or 0, status.position or 0
                # A zxid's counter starts again in each epoch.
                status.lag = max(0, ahead - max(reached, ahead >> 32 << 32))
        return statuses

    def _require_ensemble(self) -> None:
        if self._size == 1:
            raise LabError("a standalone server cannot be reconfigured; start with size=3")

    def _reconfigure(self, joining: str | None = None, leaving: str | None = None) -> None:
        from kazoo.exceptions import ConnectionLoss, KazooException, NewConfigNoQuorumError

        def attempt() -> None:
            try:
                self.superuser().reconfig(joining, leaving, None)
            except (ConnectionLoss, NewConfigNoQuorumError) as error:
                raise NotYet(f"it failed with {error!r}") from None
            except KazooException as refusal:
                raise LabError(f"the ensemble refuses the reconfig: {refusal!r}") from None

        wait_for("a reconfig", attempt)

    def _seats(self) -> list[Seat]:
        return [(f"zk-{n + 1}", _PORT_OFFSETS, self._port_at(n)) for n in range(self._size)]

    def _make_node(self, name: str, ports: list[int], real: bool) -> ZooKeeperNode:
        node = ZooKeeperNode(self._site, name, ports, real)
        node.observer = node.id in self._observer_ids
        return node

    def _configure(self) -> None:
        for node in self.nodes:
            self._write_config(node)

    def _write_config(self, node: ZooKeeperNode) -> None:
        for name in self.config:
            if name in _OWN_SETTINGS or name.startswith("server."):
                raise ValueError(f"the lab sets {name} itself, for each node")
        settings: dict[str, object] = {"dataDir": node.data_folder, **_DEFAULTS}
        settings[_SUPER_DIGEST] = self._housekeeper.super_digest
        if node.observer:
            settings["peerType"] = "observer"
        settings |= self._membership(node) | self.config
        texts = {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in settings.items()
        }
        node.write_config(javaproperties.dumps(texts, timestamp=False))

    def _membership(self, node: ZooKeeperNode) -> dict[str, object]:
        if self._size == 1:
            return {"clientPortAddress": node.host, "clientPort": node.port}
        members: dict[str, object] = {f"server.{peer.id}": peer.server_line for peer in self.nodes}
        if node.config_path.exists():
            # After a reconfig the members are state, which the server keeps in a file of its own.
            earlier = javaproperties.loads(node.config_path.read_bytes())
            if "dynamicConfigFile" in earlier:
                name = os.path.basename(earlier["dynamicConfigFile"])  # The folder may have moved.
                members = {"dynamicConfigFile": node.folder / name}
        return {"standaloneEnabled": False, **members}  # So that one voter is an ensemble too.

    def _check_serving(self, leader: ZooKeeperNode, nodes: list[ZooKeeperNode]) -> None:
        for node in nodes:
            if node is not leader:
                mode = node.mode()
                expect(mode in ("follower", "observer"), f"{node.name} is {mode}")

    def _check_healthy(self) -> None:
        leader = self.leader()
        awake = self._awake()
        for node in awake:
            self._check_joined(node, leader)
        self._check_serving(leader, awake)
        self._check_caught_up(leader, awake)

    def _check_caught_up(self, leader: ZooKeeperNode, nodes: list[ZooKeeperNode]) -> None:
        ahead = leader.zxid()
        if ahead & 0xFFFF_FFFF:  # Until its first write, an epoch shows on the leader alone.
            for node in nodes:
                expect(node.zxid() >= ahead, f"{node.name} is behind {leader.name}")

    def _empty(self) -> bool:
        from kazoo.exceptions import KazooException
        from kazoo.security import OPEN_ACL_UNSAFE

        try:
            client = self.superuser()
            if not any(node.real for node in self.nodes):
                for entry in self.sessions():
                    self.expire_session(entry["id"])
            delete_everything(client)
            pristine = not client.get("/")[0] and client.get_acls("/")[0] == OPEN_ACL_UNSAFE
            members = client.get("/zookeeper/config")[0].count(b"server.")
            self.wait_healthy()
        except (KazooException, LabError):
            return False
        return bool(pristine) and members in (0, self._size)

    def _close_all_clients(self) -> None:
        super()._close_all_clients()
        self._housekeeper.close()
