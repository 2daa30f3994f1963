"""Commands that hold subcommands, with a HELP that is written from their declarations."""

from collections.abc import Sequence
from functools import partial
from typing import Final, NamedTuple

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, Handler
from cluster_redis.engine.flags import ADMIN, LOADING, NO_SCRIPT, SENTINEL, STALE
from cluster_redis.engine.keyspec import KeySpec
from cluster_redis.resp.reply import Reply, help_lines

ANY_TIME: Final = LOADING | STALE
FOR_CLIENTS: Final = ANY_TIME | NO_SCRIPT
FOR_OPERATORS: Final = FOR_CLIENTS | ADMIN

ON_ALL_NODES: Final = "request_policy:all_nodes response_policy:all_succeeded"
VARYING: Final = "nondeterministic_output"
UNORDERED: Final = "nondeterministic_output_order"


class Subcommand(NamedTuple):
    usage: str  # Its name, then its arguments.
    handler: Handler
    arity: int
    flags: int
    summary: str
    tips: str = ""
    keys: Sequence[KeySpec] = ()


def container(
    name: bytes,
    summary: str,
    subcommands: list[Subcommand],
    flags: int = 0,
    handler: Handler | None = None,
    tips: str = "",
) -> Command:
    """If `flags` let a Sentinel serve the container, it serves every subcommand."""
    help_handler = partial(_help, name.decode().upper(), subcommands)
    every = subcommands + [Subcommand("HELP", help_handler, 2, ANY_TIME, "Lists the subcommands.")]
    commands = [
        Command(
            entry.usage.split()[0].lower().encode(),
            entry.handler,
            entry.arity,
            entry.flags | (flags & SENTINEL),
            entry.keys,
            entry.summary,
            tips=entry.tips,
        )
        for entry in every
    ]
    arity = -2 if handler is None else -1
    return Command(name, handler, arity, flags, (), summary, tips=tips, subcommands=commands)


def _help(name: str, subcommands: list[Subcommand], call: Call, argv: list[bytes]) -> Reply:
    lines: list[str] = []
    for entry in subcommands:
        lines += [entry.usage, f"    {entry.summary}"]
    return help_lines(name, lines)
