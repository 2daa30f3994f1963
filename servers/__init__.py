"""Redis and ZooKeeper topologies for tests, drills and development."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from servers.lab.errors import LabError as LabError
    from servers.lab.errors import UnsupportedFault as UnsupportedFault
    from servers.lab.errors import WaitTimeout as WaitTimeout
    from servers.lab.node import Node as Node
    from servers.lab.redis.cluster import RedisCluster as RedisCluster
    from servers.lab.redis.node import RedisNode as RedisNode
    from servers.lab.redis.sentinel import RedisSentinel as RedisSentinel
    from servers.lab.redis.server import RedisServer as RedisServer
    from servers.lab.waiting import wait_until as wait_until
    from servers.lab.wiring import CLIENTS as CLIENTS
    from servers.lab.zookeeper.ensemble import ZooKeeperEnsemble as ZooKeeperEnsemble
    from servers.lab.zookeeper.node import ZooKeeperNode as ZooKeeperNode

# Loaded on first use, since every node process imports this package and none needs the lab.
_HOMES = {
    "CLIENTS": "wiring",
    "LabError": "errors",
    "Node": "node",
    "RedisCluster": "redis.cluster",
    "RedisNode": "redis.node",
    "RedisSentinel": "redis.sentinel",
    "RedisServer": "redis.server",
    "UnsupportedFault": "errors",
    "WaitTimeout": "errors",
    "ZooKeeperEnsemble": "zookeeper.ensemble",
    "ZooKeeperNode": "zookeeper.node",
    "wait_until": "waiting",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"servers.lab.{_HOMES[name]}"), name)
