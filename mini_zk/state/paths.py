"""Znode paths, as UTF-8 bytes."""

from typing import Final

from mypy_extensions import i64

ROOT: Final = b"/"
SYSTEM: Final = b"/zookeeper"
QUOTA: Final = b"/zookeeper/quota"
CONFIG: Final = b"/zookeeper/config"

_SLASH: Final = 47
_DOT: Final = 46


def last_slash(path: bytes) -> i64:
    index: i64 = len(path) - 1
    while index >= 0 and path[index] != _SLASH:
        index -= 1
    return index


def parent_of(path: bytes) -> bytes:
    slash = last_slash(path)
    return path[:slash] if slash > 0 else ROOT


def has_null(path: bytes) -> bool:
    index: i64 = len(path) - 1
    while index >= 0 and path[index] != 0:
        index -= 1
    return index >= 0


def is_built_in(path: bytes) -> bool:
    return path in (ROOT, SYSTEM, QUOTA, CONFIG)


def is_valid(path: bytes) -> bool:
    size: i64 = len(path)
    if size == 0 or path[0] != _SLASH:
        return False
    if size == 1:
        return True
    plain = True
    name_start: i64 = 1
    index: i64 = 1
    while index < size:
        byte: i64 = path[index]
        if byte == _SLASH:
            if not _is_name(path, name_start, index):
                return False
            name_start = index + 1
        elif byte < 0x20 or byte >= 0x7F:
            plain = False
        index += 1
    return _is_name(path, name_start, size) and (plain or _has_only_allowed_characters(path))


def _is_name(path: bytes, start: i64, end: i64) -> bool:
    """Anything but "", "." and ".."."""
    return end - start > 2 or (end > start and (path[start] != _DOT or path[end - 1] != _DOT))


def _has_only_allowed_characters(path: bytes) -> bool:
    # Bad UTF-8 decodes to U+FFFD, which is refused along with all that Java holds as surrogates.
    for char in path.decode("utf-8", "replace"):
        code = ord(char)
        if code < 0x20 or 0x7F <= code <= 0x9F or 0xD800 <= code <= 0xF8FF or code >= 0xFFF0:
            return False
    return True
