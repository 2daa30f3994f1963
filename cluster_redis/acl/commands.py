"""The ACL command."""

from typing import Final

from cluster_redis.acl.access import AccessControl, explain
from cluster_redis.acl.selector import CATEGORIES, RuleError, Selector, has_separator
from cluster_redis.acl.user import DEFAULT_USER, UnmatchedParenthesis, join_selectors
from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import (
    FOR_CLIENTS,
    FOR_OPERATORS,
    ON_ALL_NODES,
    Subcommand,
    container,
)
from cluster_redis.engine.flags import SENTINEL
from cluster_redis.engine.table import CommandTable
from cluster_redis.resp.errors import CommandError, bad_subcommand, wrong_arity
from cluster_redis.resp.reply import OK, Reply, Set, map_of, to_bytes
from cluster_redis.text.numbers import parse_int
from servers.core.host import Host

_MAX_PASSWORD_BITS: Final = 4096


class AclCommands:
    def __init__(self, access: AccessControl, table: CommandTable, host: Host) -> None:
        self._access = access
        self._table = table
        self._host = host

    def setuser(self, call: Call, argv: list[bytes]) -> Reply:
        name = argv[2]
        if has_separator(name):
            raise CommandError("ERR Usernames can't contain spaces or null characters")
        try:
            rules = join_selectors(argv[3:])
        except UnmatchedParenthesis as unmatched:
            raise CommandError(
                b"ERR Unmatched parenthesis in acl selector starting at '%b'." % unmatched.word
            ) from None
        known = self._access.users.get(name)
        user = self._access.new_user(name) if known is None else known.copy()
        for rule in rules:
            try:
                user.apply(rule)
            except RuleError as error:
                reason = to_bytes(str(error))
                message = b"ERR Error in ACL SETUSER modifier '%b': %b" % (rule, reason)
                raise CommandError(message) from None
        self._access.store(user)
        return OK

    def deluser(self, call: Call, argv: list[bytes]) -> Reply:
        if DEFAULT_USER in argv[2:]:
            raise CommandError("ERR The 'default' user cannot be removed")
        return self._access.delete(argv[2:])

    def getuser(self, call: Call, argv: list[bytes]) -> Reply:
        user = self._access.users.get(argv[2])
        if user is None:
            return None
        return map_of(
            {
                "flags": Set(user.flags()),
                "passwords": list(user.password_hashes),
                **_permissions(user.selectors[0]),
                "selectors": [map_of(_permissions(other)) for other in user.selectors[1:]],
            }
        )

    def list_rules(self, call: Call, argv: list[bytes]) -> Reply:
        return [user.line() for user in self._access.sorted_users()]

    def users(self, call: Call, argv: list[bytes]) -> Reply:
        return sorted(self._access.users)

    def whoami(self, call: Call, argv: list[bytes]) -> Reply:
        return call.client.user_name

    def cat(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 3:
            raise bad_subcommand(argv)
        if len(argv) == 2:
            return list(CATEGORIES)
        category = CATEGORIES.get(argv[2].lower())
        if category is None:
            raise CommandError(b"ERR Unknown category '%b'" % argv[2][:128])
        return [command.full_name for command in self._table.everything() if command.acl & category]

    def genpass(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 3:
            raise bad_subcommand(argv)
        bits = parse_int(argv[2]) if len(argv) == 3 else 256
        if not 0 < bits <= _MAX_PASSWORD_BITS:
            raise CommandError(
                "ERR ACL GENPASS argument must be the number of bits for the output password, "
                f"a positive number up to {_MAX_PASSWORD_BITS}"
            )
        return self._host.secret(bits // 8 + 1).hex().encode()[: (bits + 3) // 4]

    def log(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) > 3:
            raise bad_subcommand(argv)
        if len(argv) == 3 and argv[2].lower() == b"reset":
            self._access.log.clear()
            return OK
        count = parse_int(argv[2]) if len(argv) == 3 else 10
        return self._access.log.latest(count, self._host.clock.wall_ms())

    def dryrun(self, call: Call, argv: list[bytes]) -> Reply:
        name, tried = argv[2], argv[3:]
        if name not in self._access.users:
            raise CommandError(b"ERR User '%b' not found" % name)
        command = self._table.find(tried)
        if command is None:
            raise CommandError(b"ERR Command '%b' not found" % tried[0])
        if not command.accepts(len(tried)):
            raise wrong_arity(command.full_name)
        denial = self._access.denial(name, command, tried)
        return OK if denial is None else explain(denial, name, command, tried)

    def load(self, call: Call, argv: list[bytes]) -> Reply:
        _require_file(call)
        try:
            self._access.load_file()
        except ConfigError as error:
            raise CommandError(f"ERR {error}") from None
        return OK

    def save(self, call: Call, argv: list[bytes]) -> Reply:
        _require_file(call)
        try:
            self._access.save_file()
        except (ConfigError, OSError) as error:
            self._host.log.warning(f"ACL SAVE failed: {error}")
            raise CommandError(
                "ERR There was an error trying to save the ACLs. Please check the server logs for "
                "more information"
            ) from None
        return OK

    def commands(self) -> list[Command]:
        anyone, admin = FOR_CLIENTS, FOR_OPERATORS
        subcommands = [
            Subcommand(
                "CAT [<category>]",
                self.cat,
                -2,
                anyone,
                "Lists categories, or the commands in one.",
            ),
            Subcommand(
                "DELUSER <user> [<user> ...]",
                self.deluser,
                -3,
                admin,
                "Deletes users and disconnects their clients.",
                ON_ALL_NODES,
            ),
            Subcommand(
                "DRYRUN <user> <command> [<arg> ...]",
                self.dryrun,
                -4,
                admin,
                "Says whether a user may run a command.",
            ),
            Subcommand("GENPASS [<bits>]", self.genpass, -2, anyone, "Makes a random password."),
            Subcommand("GETUSER <user>", self.getuser, 3, admin, "Describes a user."),
            Subcommand("LIST", self.list_rules, 2, admin, "Gives every user's rules."),
            Subcommand("LOAD", self.load, 2, admin, "Reads the users from the ACL file."),
            Subcommand("LOG [<count> | RESET]", self.log, -2, admin, "Lists recent refusals."),
            Subcommand("SAVE", self.save, 2, admin, "Writes the ACL file.", ON_ALL_NODES),
            Subcommand(
                "SETUSER <user> [<rule> ...]",
                self.setuser,
                -3,
                admin,
                "Creates or changes a user.",
                ON_ALL_NODES,
            ),
            Subcommand("USERS", self.users, 2, admin, "Lists the users' names."),
            Subcommand("WHOAMI", self.whoami, 2, anyone, "Names this connection's user."),
        ]
        return family("server", 0, [container(b"acl", "Manages users.", subcommands, SENTINEL)])


def _permissions(selector: Selector) -> dict[str, Reply]:
    return {
        "commands": b" ".join(selector.command_rules()),
        "keys": b" ".join(selector.key_rules()),
        "channels": b" ".join(selector.channel_rules()),
    }


def _require_file(call: Call) -> None:
    if not call.config.aclfile:
        raise CommandError(
            "ERR This Redis instance is not configured to use an ACL file. You may want to specify "
            "users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have "
            "a Redis configuration file set) in order to store users in the Redis configuration."
        )
