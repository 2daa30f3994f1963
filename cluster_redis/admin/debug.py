"""DEBUG. Subsystems add subcommands through `Reports.add_debug`."""

import time
from typing import Final

from cluster_redis.admin.configuration import ConfigCommands
from cluster_redis.admin.server import require_enabled
from cluster_redis.config.kinds import memory_size
from cluster_redis.engine.block import Block
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import FOR_OPERATORS
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.errors import CommandError, bad_subcommand, no_such_key
from cluster_redis.resp.reply import (
    OK,
    Attributed,
    BigNumber,
    Error,
    Map,
    Push,
    Reply,
    Set,
    Status,
    Verbatim,
    help_lines,
    to_text,
)
from cluster_redis.text.numbers import parse_count, parse_float
from cluster_redis.values.strings import encoding_of
from servers.core.host import Fatal

_PAYLOAD_FRAMING: Final = 11  # A DUMP payload's type, version and checksum.
_SAMPLE_REPLIES: Final[dict[bytes, Reply]] = {
    b"string": b"Hello World",
    b"integer": 12345,
    b"double": 3.141,
    b"bignum": BigNumber(b"1234567999999999999999999999999999999"),
    b"null": None,
    b"array": [0, 1, 2],
    b"set": Set([0, 1, 2]),
    b"map": Map([0, False, 1, True, 2, False]),
    b"attrib": Attributed(
        [b"key-popularity", [b"key:123", 90]], b"Some real reply following the attribute"
    ),
    b"push": b"Some real reply following the push reply",
    b"verbatim": Verbatim(b"This is a verbatim\nstring"),
    b"true": True,
    b"false": False,
}

# Settings of the C implementation's data structures, which are accepted and have no effect.
INERT_SETTINGS: Final = (
    "DICT-RESIZING <0|1>",
    "QUICKLIST-PACKED-THRESHOLD <size>",
    "REPLY-COPY-AVOIDANCE <0|1>",
)


def _expect(argv: list[bytes], fewest: int, most: int) -> None:
    if not fewest <= len(argv) - 2 <= most:
        raise bad_subcommand(argv)


def _protocol(call: Call, argv: list[bytes]) -> Reply:
    _expect(argv, 1, 1)
    name = argv[2].lower()
    if name not in _SAMPLE_REPLIES:
        raise CommandError(
            b"ERR Wrong protocol type name. Please use one of the following: "
            + b"|".join(_SAMPLE_REPLIES)
        )
    if name == b"push":
        if not call.resp3:
            raise CommandError("ERR RESP2 is not supported by this command")
        call.client.push(Push([b"server-cpu-usage", 42]))
    return _SAMPLE_REPLIES[name]


def _error(call: Call, argv: list[bytes]) -> Reply:
    _expect(argv, 1, 1)
    return Error(argv[2])


def _populate(call: Call, argv: list[bytes]) -> Reply:
    _expect(argv, 1, 3)
    count = parse_count(argv[2])
    prefix = argv[3] if len(argv) > 3 else b"key"
    size = parse_count(argv[4]) if len(argv) > 4 else 0
    for number in range(count):
        key, value = b"%b:%d" % (prefix, number), b"value:%d" % number
        if call.db.for_write(key) is None:
            call.db.add(key, value[:size].ljust(size, b"\0") if size else value)
            call.db.changed(key, value, b"", 0)
    return OK


def _object(call: Call, argv: list[bytes]) -> Reply:
    from cluster_redis.persistence.rdb.payload import dump_value

    _expect(argv, 1, 1)
    table = call.db.store.table
    at = table.find(argv[2])  # An expired key is shown too, so that tests can see it linger.
    if at == ABSENT:
        raise no_such_key()
    value, stamp = table.value_at(at), table.stamp_at(at)
    size = len(dump_value(value, call.config)) - _PAYLOAD_FRAMING
    return Status(
        b"Value at:0x%x refcount:1 encoding:%b serializedlength:%d lru:%d lru_seconds_idle:%d"
        % (at, encoding_of(value, argv[2]), size, stamp, call.keyspace.view.idle_seconds(stamp))
    )


def _digest(call: Call, argv: list[bytes]) -> Reply:
    from cluster_redis.admin.digest import digest_of_keyspace

    _expect(argv, 0, 0)
    return Status(digest_of_keyspace(call.keyspace))


def _digest_value(call: Call, argv: list[bytes]) -> Reply:
    from cluster_redis.admin.digest import digest_of_key

    return [Status(digest_of_key(call.db.store, key)) for key in argv[2:]]


def _crash(call: Call, argv: list[bytes]) -> Reply:
    raise Fatal(f"Stopped by DEBUG {to_text(argv[1].upper())}")


def _tune_nothing(call: Call, argv: list[bytes]) -> Reply:
    _expect(argv, 1, 1)
    size = memory_size(to_text(argv[2]))
    if size is None or size >= 1 << 32:
        raise CommandError("ERR argument must be a memory value bigger than 1 and smaller than 4gb")
    return OK


class DebugCommands:
    def __init__(self, engine: Engine, configuration: ConfigCommands) -> None:
        self._reports = engine.reports
        self._host = engine.host
        self._configuration = configuration
        add = engine.reports.add_debug
        add("CONFIG-REWRITE-FORCE-ALL", "Writes every setting to the file.", self._rewrite_all)
        add("DIGEST", "Gives a hash of all the data.", _digest)
        add("DIGEST-VALUE <key> ...", "Gives a hash of each key's value.", _digest_value)
        add("ERROR <text>", "Answers with this error.", _error)
        add("LOG <text>", "Writes to the log.", self._log)
        add("OBJECT <key>", "Gives a key's encoding, saved size and idle time.", _object)
        add("POPULATE <count> [<prefix> [<size>]]", "Adds strings, on this node only.", _populate)
        add("PROTOCOL <type>", "Answers with a sample of a RESP3 type.", _protocol)
        add("SLEEP <seconds>", "Stalls the server.", self._sleep)
        for name in ("ASSERT", "OOM", "PANIC", "SEGFAULT"):
            add(name, "Ends the process at once, without saving.", _crash)
        for usage in INERT_SETTINGS:
            add(usage, "Has no effect here.", _tune_nothing)

    def debug(self, call: Call, argv: list[bytes]) -> Reply | Block:
        require_enabled(call, "debug", call.config.enable_debug_command)
        known = self._reports.debug_commands
        if len(argv) == 2 and argv[1].lower() == b"help":
            lines: list[str] = []
            for name in sorted(known):
                lines += [known[name].usage, f"    {known[name].summary}"]
            return help_lines("DEBUG", lines)
        subcommand = known.get(argv[1].lower())
        if subcommand is None:
            raise bad_subcommand(argv)
        return subcommand.handler(call, argv)

    def _rewrite_all(self, call: Call, argv: list[bytes]) -> Reply:
        _expect(argv, 0, 0)
        return self._configuration.write_file(every_directive=True)

    def _log(self, call: Call, argv: list[bytes]) -> Reply:
        _expect(argv, 1, 1)
        self._host.log.warning(f"DEBUG LOG: {to_text(argv[2])}")
        return OK

    def _sleep(self, call: Call, argv: list[bytes]) -> Reply:
        _expect(argv, 1, 1)
        time.sleep(min(max(parse_float(argv[2]), 0.0), 1e9))
        return OK

    def commands(self) -> list[Command]:
        summary = "Inspects or disturbs the server, for tests."
        return family("server", 0, [Command(b"debug", self.debug, -2, FOR_OPERATORS, (), summary)])
