"""The commands that open, check and end a connection."""

from typing import Final

from cluster_redis.acl.access import AccessControl
from cluster_redis.acl.user import DEFAULT_USER
from cluster_redis.admin.clients import checked_name
from cluster_redis.engine import client as states
from cluster_redis.engine.call import Call
from cluster_redis.engine.clients import Clients
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import ANY_TIME, FOR_CLIENTS
from cluster_redis.engine.flags import (
    ACL_CONNECTION,
    ALLOW_BUSY,
    FAST,
    NEVER_QUEUED,
    NO_AUTH,
    SENTINEL,
    WHILE_SUBSCRIBED,
)
from cluster_redis.resp.errors import CommandError, syntax_error, wrong_arity
from cluster_redis.resp.reply import OK, Reply, Status, map_of
from cluster_redis.text.numbers import parse_int
from cluster_redis.version import REDIS_VERSION

_PONG: Final = Status(b"PONG")
_HANDSHAKE: Final = FOR_CLIENTS | FAST | NO_AUTH | ALLOW_BUSY
_FAREWELL: Final = _HANDSHAKE | WHILE_SUBSCRIBED | NEVER_QUEUED | SENTINEL
_CLEARED_BY_RESET: Final = (
    states.CLIENT_ASKING
    | states.CLIENT_READONLY
    | states.CLIENT_REPLY_OFF
    | states.CLIENT_REPLY_SKIP_NEXT
    | states.CLIENT_NO_EVICT
    | states.CLIENT_NO_TOUCH
)


def ping(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) > 2:
        raise wrong_arity(b"ping")
    if call.client.flags & states.CLIENT_SUBSCRIBED and not call.resp3:
        return [b"pong", argv[1] if len(argv) == 2 else b""]
    return argv[1] if len(argv) == 2 else _PONG


def echo(call: Call, argv: list[bytes]) -> Reply:
    return argv[1]


class ConnectionCommands:
    def __init__(self, access: AccessControl, clients: Clients) -> None:
        self._access = access
        self._clients = clients

    def auth(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 3:
            raise syntax_error()
        if len(argv) == 2 and self._access.users[DEFAULT_USER].needs_no_password:
            raise CommandError(
                "ERR AUTH <password> called without any password configured for the default user. "
                "Are you sure your configuration is correct?"
            )
        name = argv[1] if len(argv) == 3 else DEFAULT_USER
        self._access.log_in(call.client, name, argv[-1], argv[0])
        return OK

    def hello(self, call: Call, argv: list[bytes]) -> Reply:
        client = call.client
        protocol = client.protocol
        if len(argv) > 1:
            protocol = parse_int(argv[1], "ERR Protocol version is not an integer or out of range")
            if protocol not in (2, 3):
                raise CommandError("NOPROTO unsupported protocol version")
        credentials, name = _hello_options(argv)
        if credentials:
            self._access.log_in(client, credentials[0], credentials[1], argv[0])
        if not client.authenticated:
            raise CommandError(
                "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
                "HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client "
                "and select the RESP protocol version at the same time"
            )
        if name is not None:
            client.name = name
        client.protocol = protocol
        return _greeting(call)

    def quit(self, call: Call, argv: list[bytes]) -> Reply:
        self._clients.close_after_reply(call.client)
        return OK

    def reset(self, call: Call, argv: list[bytes]) -> Reply:
        client = call.client
        if client.flags & (states.CLIENT_REPLICA | states.CLIENT_OBEYED):
            raise CommandError("ERR can only reset normal client connections")
        self._clients.reset(client)
        client.flags &= ~_CLEARED_BY_RESET
        client.db = call.keyspace.dbs[0]
        client.protocol = 2
        client.name = b""
        return Status(b"RESET")

    def commands(self) -> list[Command]:
        commands = [
            Command(b"auth", self.auth, -2, _HANDSHAKE | SENTINEL, (), "Logs in."),
            Command(b"hello", self.hello, -1, _HANDSHAKE | SENTINEL, (), "Chooses the protocol."),
            Command(b"echo", echo, 2, ANY_TIME | FAST, (), "Answers with its argument."),
            Command(
                b"ping",
                ping,
                -1,
                FAST | WHILE_SUBSCRIBED | SENTINEL,
                (),
                "Checks that the server answers.",
                tips="request_policy:all_shards response_policy:all_succeeded",
            ),
            Command(b"quit", self.quit, -1, _FAREWELL, (), "Closes the connection."),
            Command(b"reset", self.reset, 1, _FAREWELL, (), "Makes the connection as new."),
        ]
        return family("connection", ACL_CONNECTION, commands)


def _hello_options(argv: list[bytes]) -> tuple[list[bytes], bytes | None]:
    credentials: list[bytes] = []
    name: bytes | None = None
    at = 2
    while at < len(argv):
        option = argv[at].lower()
        if option == b"auth" and at + 2 < len(argv):
            credentials = argv[at + 1 : at + 3]
            at += 3
        elif option == b"setname" and at + 1 < len(argv):
            name = checked_name(argv[at + 1])
            at += 2
        else:
            raise CommandError(b"ERR Syntax error in HELLO option '%b'" % argv[at])
    return credentials, name


def _greeting(call: Call) -> Reply:
    fields: dict[str, Reply] = {
        "server": b"redis",
        "version": REDIS_VERSION.encode(),
        "proto": call.client.protocol,
        "id": call.client.id,
        "mode": call.config.mode().encode(),
    }
    if not call.config.sentinel_mode:
        fields["role"] = b"replica" if call.keyspace.view.is_replica else b"master"
    fields["modules"] = []
    return map_of(fields)
