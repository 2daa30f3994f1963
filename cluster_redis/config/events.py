"""The classes of keyspace events, as the bits of `notify-keyspace-events`."""

from typing import Final

KEYSPACE: Final = 1 << 0
KEYEVENT: Final = 1 << 1
GENERIC: Final = 1 << 2
STRING: Final = 1 << 3
LIST: Final = 1 << 4
SET: Final = 1 << 5
HASH: Final = 1 << 6
ZSET: Final = 1 << 7
EXPIRED: Final = 1 << 8
EVICTED: Final = 1 << 9
STREAM: Final = 1 << 10
MODULE: Final = 1 << 11
ARRAY: Final = 1 << 12
KEY_MISS: Final = 1 << 13
NEW: Final = 1 << 14
OVERWRITTEN: Final = 1 << 15
TYPE_CHANGED: Final = 1 << 16
SUBKEYSPACE: Final = 1 << 17
SUBKEYEVENT: Final = 1 << 18
SUBKEYSPACE_ITEM: Final = 1 << 19
SUBKEYSPACE_EVENT: Final = 1 << 20

ALL: Final = (
    GENERIC | STRING | LIST | SET | HASH | ZSET | EXPIRED | EVICTED | STREAM | MODULE | ARRAY
)

# In the order in which Redis prints them.
CLASS_LETTERS: Final = {
    "g": GENERIC,
    "$": STRING,
    "l": LIST,
    "s": SET,
    "h": HASH,
    "z": ZSET,
    "x": EXPIRED,
    "e": EVICTED,
    "t": STREAM,
    "d": MODULE,
    "a": ARRAY,
    "n": NEW,
    "o": OVERWRITTEN,
    "c": TYPE_CHANGED,
}
OTHER_LETTERS: Final = {
    "K": KEYSPACE,
    "E": KEYEVENT,
    "m": KEY_MISS,
    "S": SUBKEYSPACE,
    "T": SUBKEYEVENT,
    "I": SUBKEYSPACE_ITEM,
    "V": SUBKEYSPACE_EVENT,
}
