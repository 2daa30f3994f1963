"""What a script declares about itself, in its first line or when it is registered."""

from typing import Final

from cluster_redis.config.words import split_words
from cluster_redis.engine.flags import DENY_OOM, MAY_REPLICATE, READONLY, STALE, WRITE
from cluster_redis.resp.errors import CommandError

NO_WRITES: Final = 1 << 0
ALLOW_OOM: Final = 1 << 1
ALLOW_STALE: Final = 1 << 2
NO_CLUSTER: Final = 1 << 3
ALLOW_CROSS_SLOT: Final = 1 << 4
UNDECLARED: Final = 1 << 5  # A script with no `#!` line, which is judged call by call.

FLAGS_BY_NAME: Final = {
    b"no-writes": NO_WRITES,
    b"allow-oom": ALLOW_OOM,
    b"allow-stale": ALLOW_STALE,
    b"no-cluster": NO_CLUSTER,
    b"allow-cross-slot-keys": ALLOW_CROSS_SLOT,
}


def split_header(source: bytes, malformed: str) -> tuple[list[bytes], bytes]:
    """The words of a `#!` line, and the code, which keeps its line numbers."""
    end = source.find(b"\n")
    words = None if end < 0 else split_words(source[:end])
    if not words:
        raise CommandError(malformed)
    return words, source[end:]


def split_script(source: bytes) -> tuple[int, bytes]:
    """An EVAL script's flags and code."""
    if not source.startswith(b"#!"):
        return UNDECLARED, source
    words, code = split_header(source, "ERR Invalid script shebang")
    if words[0] != b"#!lua":
        raise CommandError(b"ERR Unexpected engine in script shebang: " + words[0])
    flags = 0
    for word in words[1:]:
        if not word.startswith(b"flags="):
            raise CommandError(b"ERR Unknown lua shebang option: " + word)
        names = word.removeprefix(b"flags=")
        for name in names.split(b",") if names else []:
            if name not in FLAGS_BY_NAME:
                raise CommandError(b"ERR Unexpected flag in script shebang: " + name)
            flags |= FLAGS_BY_NAME[name]
    return flags, code


def command_flags(declared: int, script_flags: int) -> int:
    """The flags by which the command that runs a script is admitted."""
    if script_flags & UNDECLARED:
        return declared
    flags = declared & ~(STALE | MAY_REPLICATE)
    flags |= READONLY if script_flags & NO_WRITES else WRITE
    if not script_flags & (NO_WRITES | ALLOW_OOM):
        flags |= DENY_OOM
    return flags | STALE if script_flags & ALLOW_STALE else flags
