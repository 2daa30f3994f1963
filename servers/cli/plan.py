"""From the options of `up`, and the data already there, to topologies."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any, Final

from servers.cli.errors import BadUsage
from servers.lab.layout import read_layout
from servers.lab.redis.cluster import RedisCluster
from servers.lab.redis.sentinel import RedisSentinel
from servers.lab.redis.server import RedisServer
from servers.lab.topology import Topology
from servers.lab.zookeeper.ensemble import ZooKeeperEnsemble

# Each topology's class, first port, and the sizes that it takes.
_REDIS: Final[dict[str, tuple[Any, int, set[str]]]] = {
    "cluster": (RedisCluster, 7001, {"shards", "replicas"}),
    "standalone": (RedisServer, 6379, {"replicas"}),
    "sentinel": (RedisSentinel, 6379, {"replicas", "sentinels"}),
}
_ZOOKEEPER_PORT: Final = 2181
# Unlike `--redis-port`, these do not say which server they are for.
_REDIS_OPTIONS: Final = ("topology", "shards", "replicas", "sentinels")
# These take a line for each entry, and Redis does not split their value into words itself.
_LISTED_DIRECTIVES: Final = ("user", "rename-command")


def plan(options: Namespace) -> list[Topology[Any]]:
    makers = {"redis": _redis, "zk": _zookeeper}
    for option in _REDIS_OPTIONS:
        if options.only == "zk" and getattr(options, option) is not None:
            raise BadUsage(f"--{option} does not apply to ZooKeeper; see --zk-size")
    try:
        return [make(options) for name, make in makers.items() if options.only in (None, name)]
    except ValueError as error:
        raise BadUsage(str(error)) from None


def _given(**options: int | None) -> dict[str, int]:
    return {name: value for name, value in options.items() if value is not None}


def _earlier_shape(folder: Path) -> dict[str, Any]:
    layout = read_layout(folder)
    return {} if layout is None or layout.unfinished is not None else dict(layout.shape)


def _redis(options: Namespace) -> Topology[Any]:
    folder = options.dir / "redis"
    earlier = _earlier_shape(folder)
    earlier_class = earlier.pop("topology", None)
    resumed = [name for name, entry in _REDIS.items() if entry[0].__name__ == earlier_class]
    name = options.topology or (resumed or ["cluster"])[0]
    make, port, takes = _REDIS[name]
    sizes = _given(shards=options.shards, replicas=options.replicas, sentinels=options.sentinels)
    for size in sizes.keys() - takes:
        raise BadUsage(f"--{size} does not apply to the {name} topology")
    config: dict[str, Any] = {}
    if name == "cluster":
        config["cluster-sync-replication"] = not options.async_replication
    for directive, value in options.redis_config or []:
        if directive.lower() in _LISTED_DIRECTIVES:
            config.setdefault(directive.lower(), []).append(shlex.split(value) or [""])
        else:
            config[directive] = value
    shape = {"port": port, **(earlier if name in resumed else {}), **sizes}
    topology: Topology[Any] = make(
        **shape | _given(port=options.redis_port), config=config, folder=folder
    )
    return topology


def _zookeeper(options: Namespace) -> Topology[Any]:
    folder = options.dir / "zookeeper"
    shape = {"port": _ZOOKEEPER_PORT, **_earlier_shape(folder)}
    shape.pop("topology", None)
    shape |= _given(size=options.zk_size, observers=options.zk_observers, port=options.zk_port)
    return ZooKeeperEnsemble(**shape, config=dict(options.zk_config or []), folder=folder)
