"""The options of SCAN, HSCAN, SSCAN and ZSCAN."""

from typing import Final, final

from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.text.glob import glob_match
from cluster_redis.text.numbers import parse_int

_DEFAULT_COUNT: Final = 10


@final
class ScanOptions:
    def __init__(self) -> None:
        self.count = _DEFAULT_COUNT
        self.pattern: bytes | None = None
        self.type_name: bytes | None = None
        self.no_values = False

    def matches(self, name: bytes) -> bool:
        return self.pattern is None or glob_match(self.pattern, name)


def parse_scan_options(argv: list[bytes], at: int, scanned_type: bytes = b"") -> ScanOptions:
    """From `at` on. `scanned_type` is that of the collection, or empty for the keyspace."""
    options = ScanOptions()
    while at < len(argv):
        word = argv[at].upper()
        if word == b"NOVALUES":
            if scanned_type != b"hash":
                raise CommandError("ERR NOVALUES option can only be used in HSCAN")
            options.no_values = True
            at += 1
            continue
        if at + 1 == len(argv):
            raise syntax_error()
        operand = argv[at + 1]
        if word == b"COUNT":
            options.count = parse_int(operand)
            if options.count < 1:
                raise syntax_error()
        elif word == b"MATCH":
            options.pattern = None if operand == b"*" else operand
        elif word == b"TYPE" and not scanned_type:
            options.type_name = operand.lower()
        else:
            raise syntax_error()
        at += 2
    return options
