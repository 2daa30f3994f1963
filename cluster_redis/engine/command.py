"""The one record of a command, which dispatch, ACLs, routing and COMMAND all read."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, final

from mypy_extensions import i64

from cluster_redis.engine.block import Block
from cluster_redis.engine.call import Call
from cluster_redis.engine.flags import MOVABLE_KEYS, categories_of
from cluster_redis.engine.keyspec import INCOMPLETE, NOT_KEY, KeySpec
from cluster_redis.engine.stats import CommandStats
from cluster_redis.resp.reply import Reply

Handler: TypeAlias = Callable[[Call, list[bytes]], Reply | Block]
KeyFinder: TypeAlias = Callable[[list[bytes]], list[tuple[int, int]]]
FlagFinder: TypeAlias = Callable[[list[bytes], int], int]


@final
class Command:
    """A command, or one subcommand of a container, whose own handler is then usually `None`.

    `find_keys` gives (position, key flags) where the specs cannot. `find_flags` turns the declared
    flags into those of one call, as a script's header does.
    """

    def __init__(
        self,
        name: bytes,
        handler: Handler | None,
        arity: int,
        flags: int = 0,
        keys: Sequence[KeySpec] = (),
        summary: str = "",
        *,
        acl: int = 0,
        tips: str = "",
        group: str = "",
        subcommands: "Sequence[Command]" = (),
        find_keys: KeyFinder | None = None,
        find_flags: FlagFinder | None = None,
    ) -> None:
        self.name = name
        self.full_name = name  # In a node's table, a subcommand's is `container|name`.
        self.handler = handler
        self.arity: i64 = arity
        self.keys = list(keys)
        self.flags: i64 = flags if all(spec.is_fixed for spec in keys) else flags | MOVABLE_KEYS
        self.summary = summary
        self.declared_acl = acl
        self.acl = categories_of(flags, acl)
        self.tips = tips
        self.group = group
        self.subcommands = {subcommand.name: subcommand for subcommand in subcommands}
        self.find_keys = find_keys
        self.find_flags = find_flags
        self.stats = CommandStats()
        # The position of the key, if there is always exactly one.
        self.only_key = 0
        if len(keys) == 1 and keys[0].is_fixed and keys[0].last == 0:
            self.only_key = keys[0].index

    def accepts(self, count: i64) -> bool:
        return count == self.arity or 0 < -self.arity <= count

    def key_positions(self, argv: list[bytes]) -> list[int]:
        """Everything that decides a slot, shard channels included. Empty if `argv` is malformed."""
        if self.only_key:
            return [self.only_key]
        if self.find_keys is not None:
            return [position for position, _ in self.find_keys(argv)]
        positions: list[int] = []
        for spec in self.keys:
            if not spec.locate(argv, positions):
                return []
        return positions

    def keys_with_flags(self, argv: list[bytes]) -> list[tuple[int, int]]:
        """The position and flags of each key, shard channels left out."""
        if self.find_keys is not None:
            return self.find_keys(argv)
        found: list[tuple[int, int]] = []
        for spec in self.keys:
            positions: list[int] = []
            if not spec.locate(argv, positions):
                return []
            if not spec.flags & NOT_KEY:
                found += [(position, spec.flags & ~INCOMPLETE) for position in positions]
        return found

    def copy(self) -> "Command":
        """The same command with counters of its own, for one node's table."""
        twin = Command(
            self.name,
            self.handler,
            self.arity,
            self.flags,
            self.keys,
            self.summary,
            acl=self.declared_acl,
            tips=self.tips,
            group=self.group,
            find_keys=self.find_keys,
            find_flags=self.find_flags,
        )
        twin.full_name = self.full_name
        return twin


def family(group: str, acl: int, commands: list[Command]) -> list[Command]:
    """Give commands their documentation group and a shared ACL category.

    A container that only holds subcommands passes the category on and does not take it.
    """
    for command in commands:
        command.group = command.group or group
        if command.subcommands:
            family(command.group, acl, list(command.subcommands.values()))
        if command.handler is not None:
            command.declared_acl |= acl
            command.acl = categories_of(command.flags, command.declared_acl)
    return commands
