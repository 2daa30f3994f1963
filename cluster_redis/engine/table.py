"""The commands that one node serves, by name."""

import importlib
import os
from typing import final

from cluster_redis.config.settings import Config
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import ONLY_SENTINEL, SENTINEL
from cluster_redis.resp.reply import Error


def data_commands(name: str = "cluster_redis.commands") -> list[Command]:
    """The `COMMANDS` of a module and, if it is a package, of every module in it."""
    members = vars(importlib.import_module(name))
    commands: list[Command] = list(members.get("COMMANDS", []))
    # Not `pkgutil`, whose import of `inspect` would add 10 ms to the start of every node.
    for folder in members.get("__path__", []):
        for child in sorted({entry.partition(".")[0] for entry in os.listdir(folder)}):
            if child.isidentifier() and not child.startswith("_"):
                commands += data_commands(f"{name}.{child}")
    return commands


@final
class CommandTable:
    def __init__(self, config: Config) -> None:
        self.by_name: dict[bytes, Command] = {}  # As clients spell them, after any renaming.
        self.by_original_name: dict[bytes, Command] = {}
        self._by_spelling: dict[bytes, Command] = {}  # In lower and in upper case.
        self._config = config

    def add(self, commands: list[Command]) -> None:
        """Containers of one name are merged, so several subsystems can supply subcommands."""
        for declared in commands:
            if not self._is_served(declared):
                continue
            command = self.by_original_name.get(declared.name)
            if command is None:
                command = self.by_original_name[declared.name] = declared.copy()
                self._name(declared.name, command)
            elif not declared.subcommands:
                raise ValueError(f"{declared.name!r} is declared twice")
            for subcommand in declared.subcommands.values():
                if self._is_served(subcommand):
                    twin = command.subcommands[subcommand.name] = subcommand.copy()
                    twin.full_name = command.name + b"|" + twin.name

    def _is_served(self, command: Command) -> bool:
        if self._config.sentinel_mode:
            return command.flags & (SENTINEL | ONLY_SENTINEL) != 0
        return not command.flags & ONLY_SENTINEL

    def _name(self, name: bytes, command: Command) -> None:
        self.by_name[name] = self._by_spelling[name] = self._by_spelling[name.upper()] = command

    def apply_renames(self) -> None:
        for line in self._config.rename_command_lines:
            old, new = line.words[0].lower(), line.words[1].lower()
            command = self.by_name.pop(old, None)
            if command is None:
                raise line.error("No such command in rename-command")
            self._by_spelling.pop(old)
            self._by_spelling.pop(old.upper(), None)
            if new in self.by_name:
                raise line.error("Target command name already exists")
            if new:
                self._name(new, command)

    def find(self, argv: list[bytes], original_names: bool = False) -> Command | None:
        """The command or subcommand that `argv` asks for. Its arity is not checked."""
        command = self._by_spelling.get(argv[0])
        if command is None:
            name = argv[0].lower()
            command = self.by_name.get(name)
            if command is None and original_names:
                command = self.by_original_name.get(name)
            if command is None:
                return None
        if command.subcommands and len(argv) > 1:
            return command.subcommands.get(argv[1].lower())
        return command

    def find_by_full_name(self, full_name: bytes) -> Command | None:
        """`get`, `config` or `config|get`, in any letter case."""
        words = full_name.split(b"|")
        command = self.find(words) if len(words) <= 2 else None
        if command is None or command.full_name.count(b"|") != len(words) - 1:
            return None
        return command

    def everything(self) -> list[Command]:
        """Each command, followed by its subcommands."""
        commands: list[Command] = []
        for command in self.by_original_name.values():
            commands.append(command)
            commands += command.subcommands.values()
        return commands

    def reset_stats(self) -> None:
        for command in self.everything():
            command.stats.reset()

    def unknown(self, argv: list[bytes]) -> Error:
        """The answer when `find` has found nothing."""
        if argv[0].lower() in self.by_name:
            return Error(
                b"ERR unknown subcommand '%b'. Try %b HELP." % (_shown(argv[1]), argv[0].upper())
            )
        message = b"ERR unknown command '%b'" % _shown(argv[0])
        if len(argv) == 1:
            return Error(message)
        arguments = b""
        for argument in argv[1:]:
            if len(arguments) >= 128:
                break
            arguments += b"'%b' " % _shown(argument)[: 128 - len(arguments)]
        return Error(message + b", with args beginning with: " + arguments)


def _shown(word: bytes) -> bytes:
    return word[:128].partition(b"\0")[0]
