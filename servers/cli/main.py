"""The command line's grammar."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any, Final, NoReturn

from servers.cli import commands
from servers.cli.errors import BadUsage, NotUp
from servers.core.version import VERSION
from servers.lab.errors import LabError

_EPILOG = """\
A NODE is a name, such as redis-1 or zk-2, or a port.
Exit status: 0 done, 1 failed, 2 bad usage, 3 nothing is up."""
_EXIT_STATUSES: Final[dict[type[Exception], int]] = {BadUsage: 2, NotUp: 3}


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _add_up(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Topology, sizes and ports default to those that the data was made with."
    parser.add_argument("only", nargs="?", choices=["redis", "zk"], help="start just this one")
    parser.add_argument("-d", "--detach", action="store_true", help="return once they serve")
    parser.add_argument("--dashboard-port", type=int, default=0, metavar="PORT", help="(any)")
    settings: dict[str, Any] = {"type": _setting, "action": "append", "metavar": "NAME=VALUE"}
    add = parser.add_argument_group("Redis").add_argument
    add("--topology", choices=["cluster", "standalone", "sentinel"], help="(cluster)")
    add("--shards", type=int, metavar="N", help="masters of a cluster (3)")
    add("--replicas", type=int, metavar="N", help="per master (1; standalone 0; sentinel 2)")
    add("--sentinels", type=int, metavar="N", help="(3)")
    add("--redis-port", type=int, metavar="PORT", help="of the first node (7001; else 6379)")
    add("--redis-config", **settings, help="a redis.conf directive; may be repeated")
    add(
        "--async-replication",
        action="store_true",
        help="replicate a cluster as Redis does, which can lose acknowledged writes at failover",
    )
    add = parser.add_argument_group("ZooKeeper").add_argument
    add("--zk-size", type=int, metavar="N", help="voters; 1 is standalone (3)")
    add("--zk-observers", type=int, metavar="N", help="(0)")
    add("--zk-port", type=int, metavar="PORT", help="of the first node (2181)")
    add("--zk-config", **settings, help="a zoo.cfg setting; may be repeated")


def _add_partition(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="others",
        nargs="+",
        default=[],
        metavar="NODE",
        help="the other side, which may include `clients` (all other nodes)",
    )
    parser.add_argument("--one-way", action="store_true", help="only what the NODEs send")
    parser.add_argument("--delay", dest="seconds", type=float, help="slow the links, not cut them")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="miniservers",
        description="Run a Redis Cluster and a ZooKeeper ensemble, and break them on purpose.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"miniservers {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, run: commands.Command, summary: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        sub.set_defaults(run=run)
        where = "where the data is kept (.miniservers)"
        sub.add_argument("--dir", type=Path, default=Path(".miniservers"), help=where)
        return sub

    def fault(name: str, summary: str) -> argparse.ArgumentParser:
        sub = command(name, commands.give_fault, summary)
        sub.add_argument("nodes", nargs="+", metavar="NODE", help="a name, or a port")
        return sub

    _add_up(command("up", commands.up, "start the servers, or resume their data"))
    status = command("status", commands.status, "show every node")
    status.add_argument("--json", action="store_true", help="for programs")
    fault("kill", "end nodes with kill -9")
    fault("stop", "shut nodes down cleanly")
    restart = fault("restart", "start nodes again")
    restart.add_argument("--wipe", action="store_true", help="delete their data first")
    fault("pause", "freeze nodes")
    fault("resume", "unfreeze nodes")
    _add_partition(fault("partition", "cut nodes off, or slow their links"))
    command("heal", commands.give_fault, "undo all partitions and delays")
    logs = command("logs", commands.logs, "print nodes' logs")
    logs.add_argument("nodes", nargs="*", metavar="NODE", help="(all)")
    logs.add_argument("-n", "--lines", type=_count, metavar="N", help="only the last N of each")
    logs.add_argument("-f", "--follow", action="store_true", help="keep printing new lines")
    command("down", commands.down, "stop the servers and keep their data")
    return parser


def main() -> NoReturn:
    arguments = _parser().parse_args()
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Exiting flushes again.
        sys.exit(0)
    except (LabError, ValueError, OSError) as error:
        print(f"miniservers: {error}", file=sys.stderr)
        sys.exit(_EXIT_STATUSES.get(type(error), 1))
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
