"""The `mini-zk` command."""

import os
import sys
import time
from typing import Final

from mini_zk.admin.facts import VERSION
from mini_zk.config.loader import load_entries, load_file
from mini_zk.config.settings import Config
from mini_zk.node import Node
from servers.core.build import describe_build
from servers.core.host import Host
from servers.core.log import WARNING
from servers.runtime.process import run_node

_USAGE: Final = """\
Usage: mini-zk [zoo.cfg]
       mini-zk PORT DATADIR [TICKTIME [MAXCLIENTCNXNS]]

Runs one ZooKeeper-compatible server in the foreground. With no arguments it is
standalone on 127.0.0.1:2181 and keeps its data in ./mini-zk-data."""
_POSITIONAL: Final = ("clientPort", "dataDir", "tickTime", "maxClientCnxns")
_NO_FILE: Final = {
    "clientPort": "2181",
    "dataDir": "mini-zk-data",
    "tickTime": "2000",
    "4lw.commands.whitelist": "*",
}


def main() -> int:
    arguments = sys.argv[1:]
    if arguments in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    if arguments in (["-v"], ["--version"]):
        print(f"mini-zk {VERSION}")
        return 0
    if len(arguments) > len(_POSITIONAL) or any(word.startswith("-") for word in arguments):
        print(_USAGE, file=sys.stderr)
        return 2
    return run_node(lambda host: _start(host, arguments), _write_log)


def _start(host: Host, arguments: list[str]) -> Node:
    config = _configure(host, arguments)
    host.log.notice(f"mini-zk {VERSION} ({describe_build()}), pid {os.getpid()}")
    return Node(host, config)


def _configure(host: Host, arguments: list[str]) -> Config:
    if len(arguments) == 1:
        return load_file(host, os.path.abspath(arguments[0]))
    return load_entries(host, dict(zip(_POSITIONAL, arguments, strict=False)) or _NO_FILE)


def _write_log(level: int, message: str) -> None:
    now = time.time()
    stamp = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))},{int(now % 1 * 1000):03}"
    try:
        print(stamp, "WARN" if level >= WARNING else "INFO", message, file=sys.stderr, flush=True)
    except OSError:
        pass  # A closed pipe or full disk under the log is no reason to stop serving.
