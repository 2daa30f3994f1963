"""The CONFIG command."""

import os.path
from os import fsdecode, fsencode

from cluster_redis.config.change import Rejected, change
from cluster_redis.config.directives import (
    BY_NAME,
    FIXED,
    HIDDEN,
    NOT_WHILE_LOADING,
    PROTECTED,
    Directive,
)
from cluster_redis.config.rewrite import rewrite
from cluster_redis.engine.admission import STAGE_LOADING
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import Client
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.connection import is_local
from cluster_redis.engine.containers import FOR_OPERATORS, ON_ALL_NODES, Subcommand, container
from cluster_redis.engine.parts import Engine
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Map, Reply
from cluster_redis.text.glob import glob_match


def is_enabled_for(client: Client, setting: str) -> bool:
    """By the value of an `enable-*` directive."""
    return setting == "yes" or (setting == "local" and is_local(client))


def _failure(name: bytes, reason: str) -> CommandError:
    return CommandError(
        b"ERR CONFIG SET failed (possibly related to argument '%b') - %b" % (name, fsencode(reason))
    )


class ConfigCommands:
    def __init__(self, engine: Engine) -> None:
        self._config = engine.config
        self._host = engine.host
        self._admission = engine.admission
        self._reports = engine.reports

    def get(self, call: Call, argv: list[bytes]) -> Reply:
        found: dict[str, tuple[bytes, Directive]] = {}
        for pattern in argv[2:]:
            exact = fsdecode(pattern.lower())
            if exact in BY_NAME:
                found.setdefault(exact, (pattern, BY_NAME[exact]))
                continue
            for name, directive in BY_NAME.items():
                if not directive.flags & HIDDEN and glob_match(pattern, name.encode(), True):
                    found.setdefault(name, (name.encode(), directive))
        items: list[Reply] = []
        for spelling, directive in found.values():
            items += [spelling, fsencode(directive.show(self._config))]
        return Map(items)

    def set(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) % 2:
            raise syntax_error()
        spellings: dict[str, bytes] = {}
        values: list[tuple[Directive, str]] = []
        for name, value in zip(argv[2::2], argv[3::2], strict=True):
            directive = self._settable(call.client, name)
            if directive.name in spellings:
                raise _failure(name, "duplicate parameter")
            spellings[directive.name] = name
            text = fsdecode(value)
            values.append((directive, self._folder(name, text) if name.lower() == b"dir" else text))
        try:
            change(self._config, values)
        except Rejected as error:
            name = spellings.get(error.directive, error.directive.encode())
            raise _failure(name.lower(), error.reason) from None
        return OK

    def _settable(self, client: Client, name: bytes) -> Directive:
        directive = BY_NAME.get(fsdecode(name.lower()))
        if directive is None:
            raise CommandError(
                b"ERR Unknown option or number of arguments for CONFIG SET - '%b'" % name
            )
        if directive.flags & FIXED:
            raise _failure(name, "can't set immutable config")
        unlocked = is_enabled_for(client, self._config.enable_protected_configs)
        if directive.flags & PROTECTED and not unlocked:
            raise _failure(name, "can't set protected config")
        if directive.flags & NOT_WHILE_LOADING and self._admission.guard_at(STAGE_LOADING):
            raise CommandError("LOADING Redis is loading the dataset in memory")
        return directive

    def _folder(self, name: bytes, text: str) -> str:
        path = os.path.normpath(self._config.path(text))
        # Of anything but a folder, the entry "." does not exist.
        if not text or "\0" in text or not self._host.disk.exists(os.path.join(path, ".")):
            raise _failure(name, "No such file or directory")
        return path

    def rewrite(self, call: Call, argv: list[bytes]) -> Reply:
        return self.write_file(every_directive=False)

    def write_file(self, every_directive: bool) -> Reply:
        if not self._config.file:
            raise CommandError("ERR The server is running without a config file")
        try:
            rewrite(self._config, self._host.disk, every_directive=every_directive)
        except OSError as error:
            self._host.log.warning(f"CONFIG REWRITE failed: {error}")
            raise CommandError(f"ERR Rewriting config file: {error.strerror}") from None
        self._host.log.notice("CONFIG REWRITE executed with success.")
        return OK

    def resetstat(self, call: Call, argv: list[bytes]) -> Reply:
        self._reports.reset_stats()
        return OK

    def commands(self) -> list[Command]:
        admin = FOR_OPERATORS
        subcommands = [
            Subcommand("GET <pattern> ...", self.get, -3, admin, "Gives the settings that match."),
            Subcommand(
                "SET <directive> <value> ...",
                self.set,
                -4,
                admin,
                "Changes all of the settings, or none.",
                ON_ALL_NODES,
            ),
            Subcommand(
                "REWRITE",
                self.rewrite,
                2,
                admin,
                "Writes the settings to the config file.",
                ON_ALL_NODES,
            ),
            Subcommand(
                "RESETSTAT", self.resetstat, 2, admin, "Clears the counters of INFO.", ON_ALL_NODES
            ),
        ]
        return family("server", 0, [container(b"config", "Manages settings.", subcommands)])
