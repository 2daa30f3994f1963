"""Building a `Config` from `redis-server`'s command line and the files that it names."""

import codecs
import os.path
import sys
from os import fsdecode, fsencode
from typing import Final

from cluster_redis.config.change import Rejected, check_together
from cluster_redis.config.directives import BY_NAME, OBSOLETE
from cluster_redis.config.settings import Config, ConfigError, Line
from cluster_redis.config.words import split_words

_LOOPBACK: Final = ("127.0.0.1", "-::1")
_SENTINEL_PORT: Final = 26379
_MAX_INCLUDE_DEPTH: Final = 32


def load(argv: list[str]) -> Config:
    """Read `[file] [--directive value ...] [--sentinel]`. A `ConfigError` names the bad line.

    Only a file and its includes are read from disk. The caller checks that `dir` exists.
    """
    config = Config()
    config.sentinel_mode = "--sentinel" in argv
    if config.sentinel_mode:
        config.port = _SENTINEL_PORT
    from_stdin = bool(argv) and "-" in (argv[0], argv[-1])
    flags = [word for at, word in enumerate(argv) if word != "-" or 0 < at < len(argv) - 1]
    if flags and not flags[0].startswith("--"):
        config.file = os.path.abspath(flags.pop(0))
        _read_file(config, config.file, 0)
    if from_stdin:
        read_text(config, sys.stdin.buffer.read(), "standard input")
    for words in _group_flags(flags):
        _read_line(config, Line(words, f"option --{fsdecode(words[0])}"), 0)
    _finish(config)
    return config


def read_text(config: Config, text: bytes, source: str, depth: int = 0) -> None:
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConfigError(f"{source}: the file is in UTF-16; save it as UTF-8")
    for number, raw in enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        line = raw.strip()
        if line and not line.startswith(b"#"):
            origin = f"{source}, line {number}"
            words = split_words(line)
            if words is None:
                raise ConfigError(f"{origin}: Unbalanced quotes in configuration line")
            _read_line(config, Line(words, origin), depth)


def _group_flags(flags: list[str]) -> list[list[bytes]]:
    lines: list[list[bytes]] = []
    for flag in flags:
        # A value may itself begin with two dashes. Only these two names may stand alone.
        awaits_value = bool(lines) and lines[-1][1:] == []
        if awaits_value and lines[-1][0].lower() in (b"save", b"sentinel"):
            awaits_value = False
        if flag.startswith("--") and not awaits_value:
            words = split_words(fsencode(flag[2:]))
            if not words:
                raise ConfigError(f"option {flag}: not the name of a directive")
            lines.append(words)
        elif lines:
            lines[-1].append(fsencode(flag))
        else:
            lines.append([fsencode(flag)])  # Redis lets the first directive go without its dashes.
    return lines


def _read_file(config: Config, path: str, depth: int) -> None:
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError as error:
        raise ConfigError(f"can't open config file '{path}': {error.strerror}") from None
    read_text(config, text, path, depth)


def _include(config: Config, line: Line, depth: int) -> None:
    import glob

    if depth >= _MAX_INCLUDE_DEPTH:
        raise line.error("files include each other without end")
    name = fsdecode(line.words[0])
    matches = sorted(glob.glob(name, root_dir=config.dir)) if glob.has_magic(name) else [name]
    for match in matches:
        _read_file(config, config.path(match), depth + 1)


def _read_line(config: Config, whole: Line, depth: int) -> None:
    name = fsdecode(whole.words[0]).lower()
    line = Line(whole.words[1:], whole.origin)
    count = len(line.words)
    if name in BY_NAME:
        try:
            _set(config, name, line.words)
        except ConfigError as error:
            hint = " (a comment needs a line of its own)" if b"#" in line.words else ""
            raise line.error(f"'{name}': {error}{hint}") from None
    elif name == "include" and count == 1:
        _include(config, line, depth)
    elif name == "rename-command" and count == 2:
        config.rename_command_lines.append(line)
    elif name == "user" and count:
        config.user_lines.append(line)
    elif name == "sentinel":
        if count and not config.sentinel_mode:
            raise line.error("sentinel directive while not in sentinel mode")
        if count:
            config.sentinel_lines.append(line)
    elif name == "loadmodule":
        raise line.error("'loadmodule': modules are not supported by this server")
    elif name not in OBSOLETE or count != 1:
        # With no-break spaces the name is the whole line, which may hold a password.
        name, no_break_space, _ = name.partition("\N{NO-BREAK SPACE}")
        hint = " (the line has a no-break space; use plain spaces)" if no_break_space else ""
        raise line.error(f"{name!a}: Bad directive or wrong number of arguments{hint}")


def _set(config: Config, name: str, words: list[bytes]) -> None:
    directive = BY_NAME[name]
    if directive.kind.many_words and len(words) == 1:
        words = split_words(words[0]) or words
    value = directive.parse(config, [fsdecode(word) for word in words])
    if isinstance(value, list) and name == "save" and value and name in config.given:
        value = config.save + value
    elif name == "dir":
        value = os.path.normpath(config.path(str(value)))
    directive.write(config, value)
    config.given.add(directive.name)


def _finish(config: Config) -> None:
    try:
        check_together(config, config.given)
    except Rejected as error:
        raise ConfigError(error.reason) from None
    if config.cluster_enabled:
        if config.replicaof is not None:
            raise ConfigError("replicaof directive not allowed in cluster mode")
        config.databases = 1
    if not config.sentinel_mode and not config.given & {"save", "appendonly"}:
        config.appendonly = True
    has_users = bool(config.requirepass or config.aclfile or config.user_lines)
    if "bind" not in config.given and config.protected_mode and not has_users:
        config.bind = list(_LOOPBACK)
    elif config.sentinel_mode and "bind" in config.given and "protected-mode" not in config.given:
        config.protected_mode = False
