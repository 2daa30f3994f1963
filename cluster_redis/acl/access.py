"""The node's users: who a client is, and whether its command may run."""

from collections.abc import Callable
from typing import Final

from cluster_redis.acl.file import format_acl_file, parse_acl_file, parse_user_lines
from cluster_redis.acl.log import Refusal, RefusalLog
from cluster_redis.acl.selector import DENIED_CHANNEL, DENIED_COMMAND, DENIED_KEY, Denial
from cluster_redis.acl.user import DEFAULT_USER, User
from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.admission import STAGE_ACL, Guard
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import (
    CLIENT_MULTI,
    CLIENT_OBEYED,
    CLIENT_SCRIPT,
    CLIENT_SUBSCRIBED,
    CLIENT_TLS,
    Client,
)
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.command import Command
from cluster_redis.engine.parts import Engine
from cluster_redis.pubsub.broker import Broker
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Error, to_bytes

_REASONS: Final = {DENIED_COMMAND: "command", DENIED_KEY: "key", DENIED_CHANNEL: "channel"}
_CHANGED_RULES: Final = (
    "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC "
    "call. This command is no longer allowed for the following reason: no permission to "
)
_LOST_PERMISSIONS: Final = {
    DENIED_COMMAND: "execute the command or subcommand",
    DENIED_KEY: "touch the specified keys",
    DENIED_CHANNEL: "access one of the channels used as arguments",
}
_SORT_OPTION_SIZES: Final = {b"limit": 2, b"store": 1, b"by": 1, b"get": 1}


def explain(denial: Denial, user_name: bytes, command: Command, argv: list[bytes]) -> bytes:
    if denial.reason == DENIED_COMMAND:
        action = b"run the '%b' command" % command.full_name
    else:
        action = b"access the '%b' %b" % (argv[denial.position], _REASONS[denial.reason].encode())
    return b"User %b has no permissions to %b" % (user_name, action)


class AccessControl(ClientObserver):
    def __init__(self, engine: Engine, broker: Broker, describe: Callable[[Client], bytes]) -> None:
        self.log = RefusalLog()
        self._engine = engine
        self._config = engine.config
        self._broker = broker
        self._describe = describe
        self._guard = _Permissions(self)
        self.users = {DEFAULT_USER: self._configured_default()}
        engine.clients.observe(self)
        engine.config.on_change(self._follow_requirepass, "requirepass")
        engine.config.line_sources["user"] = self._config_lines
        engine.reports.add_info("stats", self._info)
        engine.reports.on_reset_stats(self.log.totals.clear)

    def load_configured_users(self) -> None:
        """Call once every command is known, since rules name commands."""
        config = self._config
        if config.aclfile and config.user_lines:
            raise config.user_lines[0].error("users come from 'aclfile' or 'user' lines, not both")
        if config.aclfile:
            self.load_file()
        else:
            self._replace_all(parse_user_lines(config.user_lines, self.new_user))

    def new_user(self, name: bytes) -> User:
        return User(name, self._find_command, self._config)

    def _find_command(self, full_name: bytes) -> Command | None:
        name, bar, subcommand = full_name.partition(b"|")
        command = self._engine.commands.by_original_name.get(name)
        return command.subcommands.get(subcommand) if command is not None and bar else command

    def _configured_default(self) -> User:
        user = self.new_user(DEFAULT_USER)
        for rule in (b"on", b"allkeys", b"allchannels", b"allcommands"):
            user.apply(rule)
        self._apply_requirepass(user)
        return user

    def _apply_requirepass(self, user: User) -> None:
        user.apply(b"resetpass")
        user.apply(b">" + self._config.requirepass if self._config.requirepass else b"nopass")

    def _follow_requirepass(self) -> None:
        self._apply_requirepass(self.users[DEFAULT_USER])
        self._arm()

    def _config_lines(self) -> list[list[bytes]]:
        if self._config.aclfile:
            return []
        # A needless line for the default user would override a later edit of `requirepass`.
        implied = self._configured_default().line()
        users = [user for user in self.sorted_users() if user.line() != implied]
        return [[user.name] + user.rules() for user in users]

    def sorted_users(self) -> list[User]:
        return [self.users[name] for name in sorted(self.users)]

    def load_file(self) -> None:
        path = self._config.path(self._config.aclfile)
        try:
            text = self._engine.host.disk.read(path)
        except OSError as error:
            reason = f"Error loading ACLs, opening file '{path}': {error.strerror}"
            raise ConfigError(reason) from None
        self._replace_all(parse_acl_file(text, path, self.new_user))

    def save_file(self) -> None:
        """May raise `ConfigError` or `OSError`."""
        text = format_acl_file(self.sorted_users(), self.new_user)
        self._engine.host.disk.replace(self._config.path(self._config.aclfile), text)

    def _replace_all(self, users: dict[bytes, User]) -> None:
        self.users = {DEFAULT_USER: self._configured_default()} | users
        self._enforce()

    def store(self, user: User) -> None:
        self.users[user.name] = user
        self._enforce()

    def delete(self, names: list[bytes]) -> int:
        count = sum(self.users.pop(name, None) is not None for name in names)
        self._enforce()
        return count

    def _arm(self) -> None:
        admission = self._engine.admission
        default = self.users[DEFAULT_USER]
        admission.require_auth(not (default.enabled and default.needs_no_password))
        restricted = any(user.is_restricted() for user in self.users.values())
        admission.set(STAGE_ACL, self._guard if restricted else None)

    def _enforce(self) -> None:
        """Disconnect the clients whose user is gone, or may no longer hear their channels."""
        self._arm()
        clients = self._engine.clients
        for client in list(clients.by_id.values()):
            if not client.flags & CLIENT_OBEYED and not self._may_stay(client):
                client.authenticated = False
                if client.executing:
                    self._broker.forget(client)
                    clients.close_after_reply(client)
                else:
                    clients.close(client)

    def _may_stay(self, client: Client) -> bool:
        user = self.users.get(client.user_name)
        if user is None or not client.flags & CLIENT_SUBSCRIBED:
            return user is not None
        broker = self._broker
        return all(
            user.allows_channel(name, kind is broker.patterns)
            for kind in (broker.channels, broker.patterns, broker.shard_channels)
            for name in kind.names_of(client)
        )

    def log_in(self, client: Client, name: bytes, password: bytes, command_name: bytes) -> None:
        user = self.users.get(name)
        if user is None or not user.accepts(password):
            self.record(client, "auth", command_name, name)
            raise CommandError("WRONGPASS invalid username-password pair or user is disabled.")
        client.user_name = name
        client.authenticated = True

    def on_connect(self, client: Client) -> None:
        if not client.flags & CLIENT_TLS or self._config.tls_auth_clients_user != "CN":
            return
        subject = {} if client.link is None else dict(client.link.peer_subject)
        if "commonName" in subject:
            name = to_bytes(subject["commonName"])
            if name in self.users and self.users[name].enabled:
                client.user_name = name
                client.authenticated = True
            else:
                self.record(client, "tls-cert", b"", name)

    def on_reset(self, client: Client) -> None:
        client.user_name = DEFAULT_USER
        client.authenticated = not self._engine.admission.auth_required

    def denial(self, user_name: bytes, command: Command, argv: list[bytes]) -> Denial | None:
        user = self.users.get(user_name)
        return Denial(DENIED_COMMAND, 0) if user is None else user.check(command, argv)

    def permits(self, user_name: bytes, command: Command, argv: list[bytes]) -> bool:
        return self.denial(user_name, command, argv) is None

    def record(self, client: Client, reason: str, subject: bytes, user_name: bytes) -> None:
        context = "multi" if client.flags & CLIENT_MULTI else "toplevel"
        context = "lua" if client.flags & CLIENT_SCRIPT else context
        self.log.add(
            Refusal(reason, context, subject, user_name),
            self._describe(client.caller or client),
            self._engine.host.clock.wall_ms(),
            self._config.acllog_max_len,
        )

    def _info(self) -> dict[str, object]:
        totals = self.log.totals
        return {
            "acl_access_denied_auth": totals.get("auth", 0),
            "acl_access_denied_cmd": totals.get("command", 0),
            "acl_access_denied_key": totals.get("key", 0),
            "acl_access_denied_channel": totals.get("channel", 0),
            "acl_access_denied_tls_cert": totals.get("tls-cert", 0),
        }


class _Permissions(Guard):
    """It is consulted only while some user lacks some permission."""

    def __init__(self, access: AccessControl) -> None:
        self._access = access

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        client = call.client
        denial = self._logged_denial(client, command, argv)
        if denial is None:
            return self._check_sort(client, command, argv)
        if denial.reason == DENIED_COMMAND:
            return Error(b"NOPERM " + explain(denial, client.user_name, command, argv))
        return Error(f"NOPERM No permissions to access a {_REASONS[denial.reason]}")

    def recheck(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        denial = self._logged_denial(call.client, command, argv)
        if denial is None:
            return self._check_sort(call.client, command, argv)
        return Error(_CHANGED_RULES + _LOST_PERMISSIONS[denial.reason])

    def _logged_denial(self, client: Client, command: Command, argv: list[bytes]) -> Denial | None:
        if (client.caller or client).flags & CLIENT_OBEYED:
            return None
        denial = self._access.denial(client.user_name, command, argv)
        if denial is not None:
            subject = argv[denial.position] if denial.position else command.full_name
            self._access.record(client, _REASONS[denial.reason], subject, client.user_name)
        return denial

    def _check_sort(self, client: Client, command: Command, argv: list[bytes]) -> Error | None:
        """BY and GET read keys that no argument names, so they need access to all keys."""
        if command.name != b"sort" and command.name != b"sort_ro":
            return None
        user = self._access.users.get(client.user_name)
        if user is None or user.may_run_reading_any_key(command, argv):
            return None
        at = 2
        while at < len(argv) - 1:
            option = argv[at].lower()
            if option == b"get" or (option == b"by" and b"*" in argv[at + 1]):
                return Error(
                    b"ERR %b option of SORT denied due to insufficient ACL permissions."
                    % option.upper()
                )
            at += 1 + _SORT_OPTION_SIZES.get(option, 0)
        return None
