"""The classes of keyspace notifications, with their letters in `notify-keyspace-events`."""

from typing import Final

EVENT_GENERIC: Final = 1 << 2  # g
EVENT_STRING: Final = 1 << 3  # $
EVENT_LIST: Final = 1 << 4  # l
EVENT_SET: Final = 1 << 5  # s
EVENT_HASH: Final = 1 << 6  # h
EVENT_ZSET: Final = 1 << 7  # z
EVENT_EXPIRED: Final = 1 << 8  # x
EVENT_EVICTED: Final = 1 << 9  # e
EVENT_STREAM: Final = 1 << 10  # t
EVENT_KEY_MISS: Final = 1 << 11  # m
EVENT_MODULE: Final = 1 << 13  # d
EVENT_NEW: Final = 1 << 14  # n
EVENT_OVERWRITTEN: Final = 1 << 15  # o
EVENT_TYPE_CHANGED: Final = 1 << 16  # c
EVENT_ARRAY: Final = 1 << 17  # a
