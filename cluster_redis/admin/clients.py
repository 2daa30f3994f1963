"""The CLIENT command."""

import re
from functools import partial
from typing import Final

from cluster_redis.acl.access import AccessControl
from cluster_redis.engine.block import parse_timeout_ms
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_NO_EVICT,
    CLIENT_NO_TOUCH,
    CLIENT_OBEYED,
    CLIENT_REPLY_OFF,
    CLIENT_REPLY_SKIP,
    CLIENT_REPLY_SKIP_NEXT,
    Client,
)
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import (
    FOR_CLIENTS,
    FOR_OPERATORS,
    ON_ALL_NODES,
    VARYING,
    Subcommand,
    container,
)
from cluster_redis.engine.flags import ACL_CONNECTION, SENTINEL
from cluster_redis.engine.parts import Engine
from cluster_redis.observe.client_lines import ClientLines, local_address, peer_address
from cluster_redis.resp.errors import CommandError, bad_subcommand, syntax_error
from cluster_redis.resp.reply import OK, Error, Reply, Verbatim, to_text
from cluster_redis.text.numbers import INT64_MAX, parse_int, parse_int_between

_PRINTABLE: Final = re.compile(rb"[!-~]*")
_PAUSE_PURPOSE: Final = "client"


def checked_name(name: bytes) -> bytes:
    """A name must not break up the line of CLIENT LIST."""
    if not _PRINTABLE.fullmatch(name):
        raise CommandError(
            "ERR Client names cannot contain spaces, newlines or special characters."
        )
    return name


def _parse_kind(word: bytes) -> str:
    kind = to_text(word.lower())
    if kind not in ("normal", "master", "replica", "slave", "pubsub"):
        raise CommandError(b"ERR Unknown client type '%b'" % word)
    return "replica" if kind == "slave" else kind


def _get_id(call: Call, argv: list[bytes]) -> Reply:
    return call.client.id


def _getname(call: Call, argv: list[bytes]) -> Reply:
    return call.client.name or None


def _setname(call: Call, argv: list[bytes]) -> Reply:
    call.client.name = checked_name(argv[2])
    return OK


def _setinfo(call: Call, argv: list[bytes]) -> Reply:
    attribute = argv[2].lower()
    if attribute not in (b"lib-name", b"lib-ver"):
        raise CommandError(b"ERR Unrecognized option '%b'" % argv[2])
    if not _PRINTABLE.fullmatch(argv[3]):
        raise CommandError(
            b"ERR %b cannot contain spaces, newlines or special characters." % argv[2]
        )
    if attribute == b"lib-name":
        call.client.lib_name = argv[3]
    else:
        call.client.lib_version = argv[3]
    return OK


def _reply(call: Call, argv: list[bytes]) -> Reply:
    client, mode = call.client, argv[2].lower()
    if mode == b"on":
        client.flags &= ~(CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP)
    elif mode == b"off":
        client.flags |= CLIENT_REPLY_OFF
    elif mode != b"skip":
        raise syntax_error()
    elif not client.flags & CLIENT_REPLY_OFF:
        client.flags |= CLIENT_REPLY_SKIP_NEXT
    return OK


def _switch(flag: int, call: Call, argv: list[bytes]) -> Reply:
    if argv[2].lower() == b"on":
        call.client.flags |= flag
    elif argv[2].lower() == b"off":
        call.client.flags &= ~flag
    else:
        raise syntax_error()
    return OK


class ClientCommands:
    def __init__(self, engine: Engine, access: AccessControl, lines: ClientLines) -> None:
        self._clients = engine.clients
        self._blocking = engine.blocking
        self._pauses = engine.pauses
        self._clock = engine.host.clock
        self._access = access
        self._lines = lines

    def info(self, call: Call, argv: list[bytes]) -> Reply:
        return self._listing([call.client])

    def list_clients(self, call: Call, argv: list[bytes]) -> Reply:
        by_id = self._clients.by_id
        if len(argv) == 2:
            return self._listing(list(by_id.values()))
        if len(argv) == 4 and argv[2].lower() == b"type":
            kind = _parse_kind(argv[3])
            return self._listing([client for client in by_id.values() if client.kind() == kind])
        if len(argv) == 3 or argv[2].lower() != b"id":
            raise syntax_error()
        ids = [parse_int(raw, "ERR Invalid client ID") for raw in argv[3:]]
        return self._listing([by_id[client_id] for client_id in ids if client_id in by_id])

    def _listing(self, clients: list[Client]) -> Reply:
        return Verbatim(b"".join([self._lines.describe(client) + b"\n" for client in clients]))

    def kill(self, call: Call, argv: list[bytes]) -> Reply:
        by_address = len(argv) == 3
        options = [b"addr", argv[2], b"skipme", b"no"] if by_address else argv[2:]
        victims = self._select(call.client, options)
        if by_address and not victims:
            raise CommandError("ERR No such client")
        for client in victims:
            if client is call.client:
                self._clients.close_after_reply(client)
            else:
                self._clients.close(client)
        return OK if by_address else len(victims)

    def _select(self, caller: Client, options: list[bytes]) -> list[Client]:
        """The clients that pass every filter; of a repeated filter, the last counts."""
        passing = {b"skipme": self._passing(caller, b"skipme", b"yes")}
        for at in range(0, len(options), 2):
            if at + 1 == len(options):
                raise syntax_error()
            name = options[at].lower()
            passing[name] = self._passing(caller, name, options[at + 1])
        everyone = self._clients.by_id.values()
        return [client for client in everyone if all(client in s for s in passing.values())]

    def _passing(self, caller: Client, name: bytes, value: bytes) -> set[Client]:
        everyone = self._clients.by_id.values()
        if name == b"id":
            wanted = parse_int_between(
                value, 1, INT64_MAX, "ERR client-id should be greater than 0"
            )
            return {client for client in everyone if client.id == wanted}
        if name == b"type":
            kind = _parse_kind(value)
            return {client for client in everyone if client.kind() == kind}
        if name in (b"addr", b"laddr"):
            address_of = peer_address if name == b"addr" else local_address
            return {client for client in everyone if address_of(client) == to_text(value)}
        if name == b"user":
            if value not in self._access.users:
                raise CommandError(b"ERR No such user '%b'" % value)
            return {c for c in everyone if c.user_name == value and not c.flags & CLIENT_OBEYED}
        if name == b"maxage":
            seconds = parse_int(value, "ERR maxage is not an integer or out of range")
            if seconds <= 0:
                raise CommandError("ERR maxage should be greater than 0")
            born_by_ms = self._clock.monotonic_ms() - seconds * 1000
            return {client for client in everyone if client.created_ms <= born_by_ms}
        if name == b"skipme" and value.lower() in (b"yes", b"no"):
            return {client for client in everyone if client is not caller or value.lower() == b"no"}
        raise syntax_error()

    def unblock(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 4:
            raise bad_subcommand(argv)
        reason = argv[3].lower() if len(argv) == 4 else b"timeout"
        if reason not in (b"timeout", b"error"):
            raise CommandError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
        client = self._clients.by_id.get(parse_int(argv[2]))
        waiter = None if client is None else self._blocking.waiters.get(client)
        if waiter is None or not waiter.block.interruptible:
            return 0
        if reason == b"error":
            error = Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
            self._blocking.unblock(waiter.client, error)
        else:
            self._blocking.time_out(waiter.client)
        return 1

    def pause(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 4:
            raise bad_subcommand(argv)
        mode = argv[3].lower() if len(argv) == 4 else b"all"
        if mode not in (b"write", b"all"):
            raise CommandError("ERR CLIENT PAUSE mode must be WRITE or ALL")
        duration_ms = parse_timeout_ms(argv[2], call.now_ms)
        if duration_ms:
            self._pauses.pause(_PAUSE_PURPOSE, duration_ms, mode == b"all")
        return OK

    def unpause(self, call: Call, argv: list[bytes]) -> Reply:
        self._pauses.lift(_PAUSE_PURPOSE)
        return OK

    def commands(self, others: list[Subcommand]) -> list[Command]:
        anyone, admin = FOR_CLIENTS, FOR_OPERATORS
        filters = "(ID|TYPE|USER|ADDR|LADDR|MAXAGE|SKIPME) <value> ..."
        subcommands = [
            Subcommand("ID", _get_id, 2, anyone, "Gives this connection's id."),
            Subcommand("GETNAME", _getname, 2, anyone, "Gives this connection's name."),
            Subcommand(
                "SETNAME <name>", _setname, 3, anyone, "Names this connection.", ON_ALL_NODES
            ),
            Subcommand(
                "SETINFO (LIB-NAME|LIB-VER) <value>",
                _setinfo,
                4,
                anyone,
                "Names the client library.",
                ON_ALL_NODES,
            ),
            Subcommand("INFO", self.info, 2, anyone, "Describes this connection.", VARYING),
            Subcommand(
                "LIST [TYPE <type> | ID <id> ...]",
                self.list_clients,
                -2,
                admin,
                "Describes connections.",
                VARYING,
            ),
            Subcommand(f"KILL <ip:port> | {filters}", self.kill, -3, admin, "Closes connections."),
            Subcommand(
                "UNBLOCK <id> [TIMEOUT|ERROR]", self.unblock, -3, admin, "Ends a client's wait."
            ),
            Subcommand(
                "PAUSE <milliseconds> [WRITE|ALL]", self.pause, -3, admin, "Holds commands back."
            ),
            Subcommand("UNPAUSE", self.unpause, 2, admin, "Ends a pause."),
            Subcommand("REPLY (ON|OFF|SKIP)", _reply, 3, anyone, "Switches replies on or off."),
            Subcommand(
                "NO-EVICT (ON|OFF)",
                partial(_switch, CLIENT_NO_EVICT),
                3,
                admin,
                "Exempts this connection from maxmemory-clients.",
            ),
            Subcommand(
                "NO-TOUCH (ON|OFF)",
                partial(_switch, CLIENT_NO_TOUCH),
                3,
                anyone,
                "Keeps this connection's commands from counting as uses of keys.",
            ),
        ]
        client = container(b"client", "Manages connections.", subcommands + others, SENTINEL)
        return family("connection", ACL_CONNECTION, [client])
