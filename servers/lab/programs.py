"""The command lines of our servers and of the real ones."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Final

from servers.lab.errors import LabError

PEERS: Final = Path(os.environ.get("MINISERVERS_PEERS") or Path.home() / ".cache/miniservers/peers")

_DEBIAN_JARS: Final = [
    f"/usr/share/java/{name}.jar"
    for name in ("zookeeper", "zookeeper-jute", "netty-codec", "slf4j-simple")
]
_PACKAGES_ROOT: Final = Path(__file__).parents[2]


def our_server(package: str) -> list[str]:
    return [sys.executable, "-P", "-m", package]


def node_environment() -> dict[str, str]:
    environment = dict(os.environ)
    if _PACKAGES_ROOT.name not in ("site-packages", "dist-packages"):
        # A checkout may be importable only from the launcher's working directory.
        paths = [str(_PACKAGES_ROOT), environment.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return environment


def redis_tool(name: str) -> str:
    """A program of the real Redis, such as `redis-cli`."""
    search = os.pathsep.join([str(PEERS / "redis/bin"), os.environ.get("PATH", os.defpath)])
    path = shutil.which(name, path=search)
    if path is None:
        raise LabError(f"{name} is not on PATH; install Redis, or run `make peers`")
    return path


def real_redis() -> list[str]:
    return shlex.split(os.environ.get("MINISERVERS_REAL_REDIS", "")) or [redis_tool("redis-server")]


def zookeeper_classpath() -> str:
    given = os.environ.get("MINISERVERS_ZOOKEEPER_CLASSPATH")
    if not (shutil.which("java") and (given or os.path.exists(_DEBIAN_JARS[0]))):
        raise LabError(
            "the real ZooKeeper needs java, and Debian's zookeeper package (`make peers`)"
            " or its jars in MINISERVERS_ZOOKEEPER_CLASSPATH"
        )
    return given or os.pathsep.join(_DEBIAN_JARS)


def real_zookeeper() -> list[str]:
    flags = shlex.split(os.environ.get("JVMFLAGS", ""))
    main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
    return ["java", *flags, "-cp", zookeeper_classpath(), main]
