"""Several topologies, seen and driven as one, in terms that JSON can carry."""

import threading
from dataclasses import asdict
from typing import Any, Final

from servers.lab.errors import LabError
from servers.lab.node import Node
from servers.lab.redis.cluster import RedisCluster
from servers.lab.redis.sentinel import RedisSentinel
from servers.lab.topology import Topology
from servers.lab.wiring import CLIENTS, Outside
from servers.lab.zookeeper.ensemble import ZooKeeperEnsemble

_EVENTS_SHOWN: Final = 200


def _title_and_command(topology: Topology[Any]) -> tuple[str, str]:
    """What a topology is called, and a way to connect to it."""
    port = max(topology.nodes, key=lambda node: node.awake).port
    if isinstance(topology, ZooKeeperEnsemble):
        return "ZooKeeper", f'KazooClient("{topology.hosts}")'
    if isinstance(topology, RedisCluster):
        return "Redis Cluster", f"redis-cli -c -p {port}"
    if isinstance(topology, RedisSentinel):
        ask = f"sentinel get-master-addr-by-name {topology.service}"
        return "Redis with Sentinel", f"redis-cli -p {topology.sentinels[0].port} {ask}"
    return "Redis", f"redis-cli -p {port}"


class Console:
    def __init__(self, topologies: list[Topology[Any]]) -> None:
        self.topologies = topologies
        self.down_requested = threading.Event()
        self.acting = threading.Lock()

    def state(self) -> dict[str, Any]:
        events = [event for topology in self.topologies for event in topology.events()]
        events.sort(key=lambda event: event.time)
        return {
            "topologies": [self._describe(topology) for topology in self.topologies],
            "events": [asdict(event) for event in events[-_EVENTS_SHOWN:]],
        }

    def ensemble(self) -> ZooKeeperEnsemble:
        for topology in self.topologies:
            if isinstance(topology, ZooKeeperEnsemble):
                return topology
        raise LabError("no ZooKeeper ensemble is up")

    def act(
        self,
        action: str,
        nodes: list[str],
        others: list[str],
        one_way: bool = False,
        wipe: bool = False,
        seconds: float | None = None,
    ) -> None:
        """`others` is the far side of a partition or delay: by default, the rest of the nodes."""
        with self.acting:
            if self.down_requested.is_set():
                raise LabError("the servers are going down")
            if action == "heal":
                for topology in self.topologies:
                    topology.heal()
            elif action == "partition":
                self._partition(nodes, others, one_way, seconds)
            else:
                for node in [self._find(name)[1] for name in nodes]:
                    self._act_on(node, action, wipe)

    def _act_on(self, node: Node, action: str, wipe: bool) -> None:
        actions = {
            "kill": node.kill,
            "stop": node.stop,
            "restart": lambda: node.restart(keep_data=not wipe),
            "pause": node.pause,
            "resume": node.resume,
        }
        if action not in actions:
            raise LabError(f"there is no action called {action}")
        if action == "resume" and not node.running:
            raise LabError(f"{node.name} is not running; restart it")
        actions[action]()

    def _partition(
        self, names: list[str], other_names: list[str], one_way: bool, seconds: float | None
    ) -> None:
        found = {name: self._find(name) for name in names + other_names if name != CLIENTS.value}
        topologies = {topology for topology, _ in found.values()}
        if len(topologies) != 1:
            raise LabError("a partition needs nodes of exactly one topology")
        topology = topologies.pop()

        def side(members: list[str]) -> list[Node | Outside]:
            return [found[name][1] if name in found else CLIENTS for name in members]

        near = side(names)
        far = side(other_names) or [node for node in topology.nodes if node not in near]
        if seconds is None:
            topology.partition(near, far, one_way)
        else:
            topology.delay(near, far, seconds, one_way)

    def _find(self, name: str) -> tuple[Topology[Any], Node]:
        everyone = [(topology, node) for topology in self.topologies for node in topology.nodes]
        for topology, node in everyone:
            if name in (node.name, str(node.port)):
                return topology, node
        names = ", ".join(node.name for _, node in everyone)
        raise LabError(f"no node is called {name}; there are {names}")

    def _describe(self, topology: Topology[Any]) -> dict[str, Any]:
        title, connect = _title_and_command(topology)
        return {
            "server": "zookeeper" if isinstance(topology, ZooKeeperEnsemble) else "redis",
            "title": title,
            "connect": connect,
            "nodes": [asdict(status) for status in topology.status()],
            "links": [
                {"source": source, "target": target, "delay": delay}
                for (source, target), delay in topology.link_faults().items()
            ],
        }
