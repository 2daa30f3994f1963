"""The numbers of the RDB format, and its checksum."""

from collections.abc import Callable
from functools import cache
from typing import Final

NEWEST_VERSION: Final = 14
# The newest version that both Redis and Valkey load.
PORTABLE_VERSION: Final = 11
FIRST_CHECKSUMMED_VERSION: Final = 5

TYPE_STRING: Final = 0
TYPE_LIST: Final = 1
TYPE_SET: Final = 2
TYPE_ZSET_TEXT: Final = 3
TYPE_HASH: Final = 4
TYPE_ZSET: Final = 5
TYPE_MODULE_PRE_GA: Final = 6
TYPE_MODULE: Final = 7
TYPE_HASH_ZIPMAP: Final = 9
TYPE_LIST_ZIPLIST: Final = 10
TYPE_SET_INTSET: Final = 11
TYPE_ZSET_ZIPLIST: Final = 12
TYPE_HASH_ZIPLIST: Final = 13
TYPE_LIST_QUICKLIST: Final = 14
TYPE_STREAM_1: Final = 15
TYPE_HASH_LISTPACK: Final = 16
TYPE_ZSET_LISTPACK: Final = 17
TYPE_LIST_QUICKLIST_2: Final = 18
TYPE_STREAM_2: Final = 19
TYPE_SET_LISTPACK: Final = 20
TYPE_STREAM_3: Final = 21
TYPE_HASH_EXPIRY_PRE_GA: Final = 22
TYPE_HASH_LISTPACK_EXPIRY_PRE_GA: Final = 23
TYPE_HASH_EXPIRY: Final = 24
TYPE_HASH_LISTPACK_EXPIRY: Final = 25
TYPE_STREAM_4: Final = 26
TYPE_STREAM_5: Final = 27
TYPE_ARRAY: Final = 28

OP_KEY_META: Final = 243
OP_SLOT_INFO: Final = 244
OP_FUNCTION: Final = 245
OP_FUNCTION_PRE_GA: Final = 246
OP_MODULE_AUX: Final = 247
OP_IDLE: Final = 248
OP_FREQUENCY: Final = 249
OP_AUX: Final = 250
OP_RESIZE_DB: Final = 251
OP_EXPIRE_MS: Final = 252
OP_EXPIRE_SECONDS: Final = 253
OP_SELECT_DB: Final = 254
OP_EOF: Final = 255

# First bytes of a length or string that are not themselves a small length.
LENGTH_32: Final = 0x80
LENGTH_64: Final = 0x81
STRING_INT8: Final = 0xC0
STRING_INT16: Final = 0xC1
STRING_INT32: Final = 0xC2
STRING_LZF: Final = 0xC3


class CorruptData(Exception):
    """The bytes are not a valid snapshot or value, or hold something that we cannot."""


class TruncatedData(CorruptData):
    """The bytes end in the middle of something."""


def version_needed(value_type: int) -> int:
    """The version to write when the data holds a value of this type."""
    if value_type <= TYPE_STREAM_3:
        return PORTABLE_VERSION
    if value_type <= TYPE_HASH_LISTPACK_EXPIRY:
        return 12
    return 13 if value_type == TYPE_STREAM_4 else 14


@cache
def _crc64() -> Callable[[bytes, int], int]:
    import anycrc  # Takes 17 ms, which a node with no data need not spend.

    calculate: Callable[[bytes, int], int] = anycrc.Model("CRC64-REDIS").calc
    return calculate


def checksum(data: bytes, so_far: int = 0) -> int:
    return _crc64()(data, so_far)
