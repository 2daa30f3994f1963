"""The arguments of MIGRATE."""

from typing import Final

from cluster_redis.engine.keyspec import ACCESS, DELETE, RW
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import to_text
from cluster_redis.text.numbers import parse_int, to_int
from servers.core.links import Address

KEY_FLAGS: Final = RW | ACCESS | DELETE
_OPTION_SIZES: Final = {b"copy": 1, b"replace": 1, b"auth": 2, b"auth2": 3}


class Request:
    def __init__(self, argv: list[bytes]) -> None:
        self.copy = False
        self.replace = False
        self.login: list[bytes] = []
        self.keys = argv[3:4]
        at = 6
        while at < len(argv) and argv[at].lower() != b"keys":
            option = argv[at].lower()
            size = _OPTION_SIZES.get(option, 0)
            if not size or at + size > len(argv):
                raise syntax_error()
            self.copy |= option == b"copy"
            self.replace |= option == b"replace"
            self.login = argv[at + 1 : at + size] or self.login
            at += size
        if at < len(argv):
            if argv[3]:
                raise CommandError(
                    "ERR When using MIGRATE KEYS option, the key argument must be set to the "
                    "empty string"
                )
            self.keys = list(dict.fromkeys(argv[at + 1 :]))
        timeout_ms = parse_int(argv[5])
        self.timeout_ms = timeout_ms if timeout_ms > 0 else 1000
        self.db_index = parse_int(argv[4])
        self.target = Address(to_text(argv[1]), to_int(argv[2]) or 0)


def find_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    at = 6
    while at < len(argv):
        option = argv[at].lower()
        if option == b"keys":
            return [] if argv[3] else [(key, KEY_FLAGS) for key in range(at + 1, len(argv))]
        at += _OPTION_SIZES.get(option, 1)
    return [(3, KEY_FLAGS)]
