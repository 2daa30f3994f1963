"""Print docs/redis-compatibility.md with its generated parts brought up to date.

python tools/compatibility_page.py --write
"""

import argparse
import re
from pathlib import Path

from cluster_redis.config.directives import DIRECTIVES, INERT, REFUSED
from cluster_redis.config.loader import load
from cluster_redis.engine.command import Command
from cluster_redis.engine.parts import Engine
from cluster_redis.node import Node
from servers.sim import Simulation

PAGE = Path(__file__).parents[1] / "docs/redis-compatibility.md"


def _engine() -> Engine:
    machine = Simulation(0).machine("127.0.0.1", lambda host: Node(host, load(["--save", ""])))
    node: Node = machine.boot().node
    return node.engine


def _quoted(names: list[bytes]) -> str:
    return " ".join(f"`{name.decode().upper()}`" for name in sorted(names))


def _command_tables(engine: Engine) -> str:
    commands: list[Command] = sorted(engine.commands.by_name.values(), key=lambda c: c.name)
    lines = [f"All {len(commands)} core commands of Redis 8.8 are served.", ""]
    lines += ["| Group | Commands |", "|---|---|"]
    for group in sorted({command.group for command in commands}):
        lines.append(f"| {group} | {_quoted([c.name for c in commands if c.group == group])} |")
    subcommands = {c.name: list(c.subcommands) for c in commands if c.subcommands}
    subcommands[b"debug"] = [*engine.reports.debug_commands, b"help"]
    lines += ["", "| Command | Subcommands |", "|---|---|"]
    lines += [
        f"| {_quoted([name])} | {_quoted(subcommands[name])} |" for name in sorted(subcommands)
    ]
    return "\n".join(lines)


def _settings(flag: int) -> str:
    return " ".join(sorted(f"`{setting.name}`" for setting in DIRECTIVES if setting.flags & flag))


def current_page() -> str:
    parts = {
        "commands": _command_tables(_engine()),
        "inert settings": _settings(INERT),
        "refused settings": _settings(REFUSED),
    }
    return re.sub(
        r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{parts[match[2]]}\n{match[3]}",
        PAGE.read_text(),
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update the page in place")
    if parser.parse_args().write:
        PAGE.write_text(current_page())
    else:
        print(current_page(), end="")
