"""The `cluster-redis` command, which is used like `redis-server`."""

import os
import sys
from functools import partial
from typing import Final

from cluster_redis.config.loader import load
from cluster_redis.config.settings import Config, ConfigError
from cluster_redis.logfile import LogFile
from cluster_redis.node import Node
from cluster_redis.version import REDIS_VERSION
from servers.core.build import describe_build
from servers.core.host import Host
from servers.core.version import NAME, VERSION
from servers.runtime.process import daemonize, notify_supervisor, run_node

_DEFAULT_PIDFILE: Final = "/var/run/redis.pid"
_USAGE: Final = """\
Usage: cluster-redis [/path/to/redis.conf] [--directive value ...] [--sentinel] [-]
       cluster-redis --version

Examples:
       cluster-redis
       cluster-redis --port 7777 --replicaof 127.0.0.1 8888
       cluster-redis /etc/redis/redis.conf --loglevel verbose
       cluster-redis /etc/redis/sentinel.conf --sentinel
       echo 'maxmemory 128mb' | cluster-redis -"""


def main() -> None:
    sys.exit(run(sys.argv[1:]))


def run(argv: list[str]) -> int:
    if argv[:1] in (["-v"], ["--version"]):
        print(
            f"Redis server v={REDIS_VERSION} sha=00000000:0 malloc=pymalloc bits=64 build=0 "
            f"({NAME} {VERSION}, {describe_build()})"
        )
        return 0
    if argv[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    try:
        config = load(argv)
        config.dir = os.path.abspath(config.dir)
        if not os.path.isdir(config.dir):
            raise ConfigError(f"'dir': Can't chdir to '{config.dir}': No such file or directory")
        log_file = LogFile(config)
    except ConfigError as error:
        print(f"\n*** FATAL CONFIG FILE ERROR (Redis {REDIS_VERSION}) ***", file=sys.stderr)
        print(error, file=sys.stderr)
        return 1
    if config.daemonize and not _is_supervised(config):
        daemonize()
    pidfile = config.path(config.pidfile or _DEFAULT_PIDFILE)
    pidfile = pidfile if config.pidfile or config.daemonize else ""
    try:
        return run_node(partial(_start, config, log_file, pidfile), log_file.write)
    finally:
        _remove_own_pidfile(pidfile)


def _start(config: Config, log_file: LogFile, pidfile: str, host: Host) -> Node:
    log_file.govern(host.log)
    host.log.notice(
        f"Redis version={REDIS_VERSION}, {NAME} {VERSION} ({describe_build()}), "
        f"just started, PID: {os.getpid()}"
    )
    host.log.notice(f"Running mode={config.mode()}, port={config.port or config.tls_port}.")
    return Node(host, config, partial(_write_pidfile, host, pidfile), partial(_tell_ready, config))


def _is_supervised(config: Config) -> bool:
    return config.supervised != "no" and "NOTIFY_SOCKET" in os.environ


def _tell_ready(config: Config) -> None:
    if _is_supervised(config):
        notify_supervisor("STATUS=Ready to accept connections\nREADY=1\n")


def _write_pidfile(host: Host, path: str) -> None:
    if path:
        try:
            with open(path, "w") as file:
                file.write(f"{os.getpid()}\n")
        except OSError as error:
            host.log.warning(f"Failed to write PID file: {error}")


def _remove_own_pidfile(path: str) -> None:
    try:
        with open(path) as file:
            is_ours = file.read() == f"{os.getpid()}\n"
        if is_ours:
            os.remove(path)
    except OSError:
        pass
