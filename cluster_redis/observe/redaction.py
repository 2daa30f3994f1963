"""Commands with their passwords taken out, for MONITOR and the slow log."""

from typing import Final

from cluster_redis.config.directives import BY_NAME, SECRET
from cluster_redis.resp.reply import to_text

_REDACTED: Final = b"(redacted)"
_SECRET_FROM: Final = {b"auth": 1, b"acl|setuser": 2, b"acl|getuser": 2, b"acl|deluser": 2}
# By command: where its options start, and how many secrets follow each.
_SECRET_OPTIONS: Final = {
    b"hello": (1, {b"auth": 2}),
    b"migrate": (6, {b"auth": 1, b"auth2": 2}),
    b"sentinel|set": (3, {b"auth-pass": 1, b"auth-user": 1}),
    b"sentinel|config": (3, {b"sentinel-pass": 1, b"sentinel-user": 1}),
}


def redacted(full_name: bytes, argv: list[bytes]) -> list[bytes]:
    """Malformed commands are covered too: a failed login still holds a password."""
    secrets = _secret_positions(full_name, argv)
    if not secrets:
        return argv
    return [_REDACTED if at in secrets else word for at, word in enumerate(argv)]


def _secret_positions(full_name: bytes, argv: list[bytes]) -> set[int]:
    if full_name in _SECRET_FROM:
        return set(range(_SECRET_FROM[full_name], len(argv)))
    if full_name == b"config|set":
        return {at + 1 for at in range(2, len(argv)) if _is_secret_setting(argv[at])}
    secrets: set[int] = set()
    if full_name in _SECRET_OPTIONS:
        first, options = _SECRET_OPTIONS[full_name]
        for at in range(first, len(argv)):
            if at not in secrets:
                secrets.update(range(at + 1, at + 1 + options.get(argv[at].lower(), 0)))
    return secrets


def _is_secret_setting(name: bytes) -> bool:
    directive = BY_NAME.get(to_text(name.lower()))
    return directive is not None and directive.flags & SECRET != 0
