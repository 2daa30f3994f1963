"""The letters of `notify-keyspace-events`: which events are published, and on which channels."""

from typing import Final

from cluster_redis.keyspace import events

KEYSPACE: Final = 1 << 24
KEYEVENT: Final = 1 << 25
SUBKEYSPACE: Final = 1 << 26
SUBKEYEVENT: Final = 1 << 27
SUBKEYSPACE_ITEM: Final = 1 << 28
SUBKEYSPACE_EVENT: Final = 1 << 29
ANY_CHANNEL: Final = (
    KEYSPACE | KEYEVENT | SUBKEYSPACE | SUBKEYEVENT | SUBKEYSPACE_ITEM | SUBKEYSPACE_EVENT
)

# In the order in which Redis prints them.
CLASS_LETTERS: Final = {
    "g": events.EVENT_GENERIC,
    "$": events.EVENT_STRING,
    "l": events.EVENT_LIST,
    "s": events.EVENT_SET,
    "h": events.EVENT_HASH,
    "z": events.EVENT_ZSET,
    "x": events.EVENT_EXPIRED,
    "e": events.EVENT_EVICTED,
    "t": events.EVENT_STREAM,
    "d": events.EVENT_MODULE,
    "a": events.EVENT_ARRAY,
    "n": events.EVENT_NEW,
    "o": events.EVENT_OVERWRITTEN,
    "c": events.EVENT_TYPE_CHANGED,
}
OTHER_LETTERS: Final = {
    "K": KEYSPACE,
    "E": KEYEVENT,
    "m": events.EVENT_KEY_MISS,
    "S": SUBKEYSPACE,
    "T": SUBKEYEVENT,
    "I": SUBKEYSPACE_ITEM,
    "V": SUBKEYSPACE_EVENT,
}
ALL: Final = sum(CLASS_LETTERS[letter] for letter in "g$lshzxetda")
