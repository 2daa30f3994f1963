"""The COMMAND command, answered from the command table."""

from collections.abc import Mapping

from cluster_redis.acl.selector import CATEGORIES
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import ANY_TIME, UNORDERED, Subcommand, container
from cluster_redis.engine.flags import (
    ACL_CONNECTION,
    ACL_NAMES,
    FLAG_NAMES,
    NO_MANDATORY_KEYS,
    SENTINEL,
)
from cluster_redis.engine.keyspec import KEY_FLAG_NAMES, NOT_KEY, KeySpec
from cluster_redis.engine.table import CommandTable
from cluster_redis.resp.encode import encode_reply
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import Encoded, Map, Reply, Set, Status, map_of
from cluster_redis.text.glob import glob_match


def _names(bits: int, names: Mapping[int, str], prefix: str = "") -> Set:
    return Set([Status(f"{prefix}{name}".encode()) for bit, name in names.items() if bits & bit])


def _legacy_range(specs: list[KeySpec]) -> list[int]:
    """The first key, last key and step that old clients route by: adjacent fixed specs, merged."""
    fixed = [spec for spec in specs if spec.is_fixed and (len(specs) == 1 or spec.step == 1)]
    if not fixed:
        return [0, 0, 0]
    last = fixed[0].index - 1
    for spec in fixed:
        if spec.index == last + 1:
            last = spec.last if spec.last < 0 else spec.index + spec.last
    return [fixed[0].index, last, fixed[0].step]


def _key_spec(spec: KeySpec) -> Reply:
    begin: dict[str, dict[str, Reply]] = {
        "index": {"index": spec.index},
        "keyword": {"keyword": spec.keyword, "startfrom": spec.index},
        "unknown": {},
    }
    find: dict[str, dict[str, Reply]] = {
        "range": {"lastkey": spec.last, "keystep": spec.step, "limit": spec.limit},
        "keynum": {"keynumidx": spec.count_at, "firstkey": spec.first, "keystep": spec.step},
        "unknown": {},
    }
    fields: dict[str, Reply] = {"notes": spec.notes.encode()} if spec.notes else {}
    fields["flags"] = _names(spec.flags, KEY_FLAG_NAMES)
    fields["begin_search"] = map_of({"type": spec.begin, "spec": map_of(begin[spec.begin])})
    fields["find_keys"] = map_of({"type": spec.find, "spec": map_of(find[spec.find])})
    return map_of(fields)


def _info(command: Command | None) -> Reply:
    if command is None:
        return None
    subcommands = [_info(subcommand) for subcommand in command.subcommands.values()]
    return [
        command.full_name,
        command.arity,
        _names(command.flags, FLAG_NAMES),
        *_legacy_range(command.keys),
        _names(command.acl, ACL_NAMES, "@"),
        Set(command.tips.encode().split()),
        Set([_key_spec(spec) for spec in command.keys]),
        subcommands or Set([]),
    ]


def _docs(commands: list[Command]) -> Reply:
    items: list[Reply] = []
    for command in commands:
        fields: dict[str, Reply] = {"summary": command.summary, "group": command.group}
        if command.subcommands:
            fields["subcommands"] = _docs(list(command.subcommands.values()))
        items += [command.full_name, map_of(fields)]
    return Map(items)


class Introspection:
    def __init__(self, table: CommandTable) -> None:
        self._table = table
        # By protocol. Every new cluster client asks for the whole table, which never changes.
        self._whole_table: dict[int, Encoded] = {}

    def info(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 2:
            return [_info(self._table.find_by_full_name(name)) for name in argv[2:]]
        protocol = call.client.protocol
        if protocol not in self._whole_table:
            every = [_info(command) for command in self._table.by_name.values()]
            self._whole_table[protocol] = Encoded(encode_reply(every, protocol))
        return self._whole_table[protocol]

    def docs(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) == 2:
            return _docs(list(self._table.by_name.values()))
        found = [self._table.find_by_full_name(name) for name in argv[2:]]
        return _docs([command for command in found if command is not None])

    def count(self, call: Call, argv: list[bytes]) -> Reply:
        return len(self._table.by_name)

    def list_names(self, call: Call, argv: list[bytes]) -> Reply:
        commands: list[Command] = []
        for command in self._table.by_name.values():
            commands += [command, *command.subcommands.values()]
        if len(argv) == 2:
            return [command.full_name for command in commands]
        if len(argv) != 5 or argv[2].lower() != b"filterby":
            raise syntax_error()
        kind, value = argv[3].lower(), argv[4]
        if kind == b"aclcat":
            category = CATEGORIES.get(value.lower(), 0)
            return [command.full_name for command in commands if command.acl & category]
        if kind == b"pattern":
            return [c.full_name for c in commands if glob_match(value, c.full_name, True)]
        if kind != b"module":
            raise syntax_error()
        return []

    def getkeys(self, call: Call, argv: list[bytes]) -> Reply:
        return [argv[2 + position] for position, _ in self._keys(argv[2:])]

    def getkeysandflags(self, call: Call, argv: list[bytes]) -> Reply:
        keys = self._keys(argv[2:])
        return [[argv[2 + position], _names(flags, KEY_FLAG_NAMES)] for position, flags in keys]

    def _keys(self, argv: list[bytes]) -> list[tuple[int, int]]:
        command = self._table.find(argv)
        if command is None:
            raise CommandError("ERR Invalid command specified")
        if all(spec.flags & NOT_KEY for spec in command.keys):
            raise CommandError("ERR The command has no key arguments")
        if not command.accepts(len(argv)):
            raise CommandError("ERR Invalid number of arguments specified for command")
        keys = command.keys_with_flags(argv)
        if not keys and not command.flags & NO_MANDATORY_KEYS:
            raise CommandError("ERR Invalid arguments specified for command")
        return keys

    def commands(self) -> list[Command]:
        subcommands = [
            Subcommand("COUNT", self.count, 2, ANY_TIME, "Counts the commands."),
            Subcommand(
                "DOCS [<name> ...]", self.docs, -2, ANY_TIME, "Says what commands do.", UNORDERED
            ),
            Subcommand(
                "GETKEYS <command> [<arg> ...]",
                self.getkeys,
                -3,
                ANY_TIME,
                "Finds the keys in a command.",
            ),
            Subcommand(
                "GETKEYSANDFLAGS <command> [<arg> ...]",
                self.getkeysandflags,
                -3,
                ANY_TIME,
                "Finds the keys in a command, and what it does to them.",
            ),
            Subcommand(
                "INFO [<name> ...]",
                self.info,
                -2,
                ANY_TIME,
                "Gives commands' arity, flags and key positions.",
                UNORDERED,
            ),
            Subcommand(
                "LIST [FILTERBY (MODULE|ACLCAT|PATTERN) <value>]",
                self.list_names,
                -2,
                ANY_TIME,
                "Lists the commands' names.",
                UNORDERED,
            ),
        ]
        summary, flags = "Describes every command.", ANY_TIME | SENTINEL
        command = container(b"command", summary, subcommands, flags, self.info, UNORDERED)
        return family("server", ACL_CONNECTION, [command])
