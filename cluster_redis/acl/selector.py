"""One set of permissions: which commands may run, on which keys and channels."""

import re
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import ACL_NAMES, NO_AUTH
from cluster_redis.engine.keyspec import ACCESS, DELETE, INSERT, UPDATE
from cluster_redis.text.glob import standing_match

# Finds a command by its original `name` or `container|name`, whatever `rename-command` did.
Catalog: TypeAlias = Callable[[bytes], Command | None]

# From the least to the most specific: of several selectors' refusals, the last kind is reported.
DENIED_COMMAND: Final = 1
DENIED_KEY: Final = 2
DENIED_CHANNEL: Final = 3

CATEGORIES: Final = {name.encode(): bit for bit, name in ACL_NAMES.items()}
SYNTAX_ERROR: Final = "Syntax error"
UNKNOWN_NAME: Final = "Unknown command or category name in ACL"

_READ: Final = 1
_WRITE: Final = 2
_KEY_PREFIXES: Final = {_READ: b"%R~", _WRITE: b"%W~", _READ | _WRITE: b"~"}
_KEY_RULE: Final = re.compile(rb"(?:~|%(r|w|rw|wr)(?:~|\Z))([^\s\0]*)", re.IGNORECASE)
_SEPARATOR: Final = re.compile(rb"[\s\0]")
_PUBLISHERS: Final = (b"publish", b"spublish")
_SUBSCRIBERS: Final = (b"subscribe", b"ssubscribe", b"psubscribe")


class RuleError(Exception):
    """A rule cannot be applied. The message never quotes the rule, which may be a password."""


class Denial(NamedTuple):
    reason: int
    position: int  # Of the key or channel among the arguments.


def has_separator(word: bytes) -> bool:
    """Whether the word would fall apart in an ACL file."""
    return _SEPARATOR.search(word) is not None


def _after_all(flag: str, noun: str) -> RuleError:
    return RuleError(
        f"Adding a pattern after the * pattern (or the 'all{flag}' flag) is not valid and does "
        f"not have any effect. Try 'reset{flag}' to start with an empty list of {noun}"
    )


class Selector:
    def __init__(self, catalog: Catalog, all_channels: bool) -> None:
        self.all_keys = False
        self.all_channels = all_channels
        self._catalog = catalog
        self._keys: dict[bytes, int] = {}
        self._channels: list[bytes] = []
        self._starts_from_all = False
        self._rules: dict[bytes, bool] = {}  # Commands and @categories; a later one overrides.
        # By command: None if it is allowed, else the first arguments with which it is.
        self._verdicts: dict[bytes, list[bytes] | None] = {}

    def copy(self) -> "Selector":
        twin = Selector(self._catalog, self.all_channels)
        twin.all_keys = self.all_keys
        twin._keys = dict(self._keys)
        twin._channels = list(self._channels)
        twin._starts_from_all = self._starts_from_all
        twin._rules = dict(self._rules)
        return twin

    def allows_everything(self) -> bool:
        all_commands = self._starts_from_all and all(self._rules.values())
        return all_commands and self.all_keys and self.all_channels

    def apply(self, rule: bytes) -> None:
        word = rule.lower()
        if word in (b"allkeys", b"~*", b"resetkeys"):
            self.all_keys = word != b"resetkeys"
            self._keys = {}
        elif word in (b"allchannels", b"&*", b"resetchannels"):
            self.all_channels = word != b"resetchannels"
            self._channels = []
        elif word in (b"allcommands", b"+@all", b"nocommands", b"-@all"):
            self._starts_from_all = word in (b"allcommands", b"+@all")
            self._rules = {}
        elif word.startswith((b"~", b"%")):
            self._add_key_pattern(rule)
        elif word.startswith(b"&"):
            self._add_channel_pattern(rule[1:])
        elif word.startswith((b"+", b"-")):
            self._add_command_rule(word[1:], word.startswith(b"+"))
        else:
            raise RuleError(SYNTAX_ERROR)
        self._verdicts = {}

    def _add_key_pattern(self, rule: bytes) -> None:
        if self.all_keys:
            raise _after_all("keys", "patterns")
        match = _KEY_RULE.fullmatch(rule)
        if match is None:
            raise RuleError(SYNTAX_ERROR)
        letters = (match[1] or b"rw").lower()
        access = (_READ if b"r" in letters else 0) | (_WRITE if b"w" in letters else 0)
        self._keys[match[2]] = self._keys.get(match[2], 0) | access

    def _add_channel_pattern(self, pattern: bytes) -> None:
        if self.all_channels:
            raise _after_all("channels", "channels")
        if has_separator(pattern):
            raise RuleError(SYNTAX_ERROR)
        if pattern not in self._channels:
            self._channels.append(pattern)

    def _add_command_rule(self, name: bytes, allow: bool) -> None:
        if name.startswith(b"@"):
            if name[1:] not in CATEGORIES:
                raise RuleError(UNKNOWN_NAME)
        elif self._catalog(name) is None:
            if not allow:
                raise RuleError(UNKNOWN_NAME)
            self._check_first_argument(name)
        self._rules = {
            earlier: allowed
            for earlier, allowed in self._rules.items()
            if earlier != name and not earlier.startswith(name + b"|")
        }
        self._rules[name] = allow

    def _check_first_argument(self, name: bytes) -> None:
        """A rule such as `+select|0` allows a command with one first argument."""
        base, _, argument = name.rpartition(b"|")
        command = self._catalog(base)
        if command is None:
            raise RuleError(UNKNOWN_NAME)
        if b"|" in base:
            raise RuleError("Allowing first-arg of a subcommand is not supported")
        if not argument or has_separator(argument):
            raise RuleError(SYNTAX_ERROR)
        if command.subcommands:
            raise RuleError(UNKNOWN_NAME)

    def check(self, command: Command, argv: list[bytes]) -> Denial | None:
        if not command.flags & NO_AUTH and not self._allows_command(command, argv):
            return Denial(DENIED_COMMAND, 0)
        if not self.all_keys and command.keys:
            for position, flags in command.keys_with_flags(argv):
                if not self._allows_key(argv[position], flags):
                    return Denial(DENIED_KEY, position)
        name = command.full_name
        if not self.all_channels and (name in _PUBLISHERS or name in _SUBSCRIBERS):
            for position in range(1, 2 if name in _PUBLISHERS else len(argv)):
                if not self.allows_channel(argv[position], name == b"psubscribe"):
                    return Denial(DENIED_CHANNEL, position)
        return None

    def _allows_command(self, command: Command, argv: list[bytes]) -> bool:
        if command.full_name not in self._verdicts:
            self._verdicts[command.full_name] = self._judge(command)
        first_arguments = self._verdicts[command.full_name]
        return first_arguments is None or (len(argv) > 1 and argv[1].lower() in first_arguments)

    def _judge(self, command: Command) -> list[bytes] | None:
        container = self._catalog(command.full_name.partition(b"|")[0]) or command
        categories = command.acl | container.acl
        verdict: list[bytes] | None = None if self._starts_from_all else []
        for name, allow in self._rules.items():
            in_category = name.startswith(b"@") and CATEGORIES[name[1:]] & categories != 0
            if in_category or name in (command.full_name, container.full_name):
                verdict = None if allow else []
            elif verdict is not None and not command.subcommands:
                base, _, argument = name.rpartition(b"|")
                if base == command.full_name:
                    verdict.append(argument)
        return verdict

    def _allows_key(self, key: bytes, key_flags: int) -> bool:
        needed = _READ if key_flags & ACCESS else 0
        if key_flags & (INSERT | UPDATE | DELETE):
            needed |= _WRITE
        for pattern, access in self._keys.items():
            if access & needed == needed and standing_match(pattern, key):
                return True
        return False

    def reads_every_key(self) -> bool:
        return self.all_keys or self._keys.get(b"*", 0) & _READ != 0

    def allows_channel(self, name: bytes, is_pattern: bool) -> bool:
        """A pattern must be granted letter for letter: it may match more than any grant does."""
        if self.all_channels:
            return True
        if is_pattern:
            return name in self._channels
        return any(standing_match(pattern, name) for pattern in self._channels)

    def key_rules(self) -> list[bytes]:
        if self.all_keys:
            return [b"~*"]
        return [_KEY_PREFIXES[access] + pattern for pattern, access in self._keys.items()]

    def channel_rules(self) -> list[bytes]:
        return [b"&*"] if self.all_channels else [b"&" + pattern for pattern in self._channels]

    def command_rules(self) -> list[bytes]:
        rules = [(b"+" if allow else b"-") + name for name, allow in self._rules.items()]
        return [b"+@all" if self._starts_from_all else b"-@all"] + rules

    def rules(self) -> list[bytes]:
        """The rules that build this selector, whatever `acl-pubsub-default` is."""
        reset = [] if self.all_channels else [b"resetchannels"]
        return self.key_rules() + reset + self.channel_rules() + self.command_rules()
