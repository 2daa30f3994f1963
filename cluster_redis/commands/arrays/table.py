"""The records of the array commands."""

from typing import Final

from cluster_redis.commands.arrays import access, aggregate, figures, search
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_ARRAY, DENY_OOM, FAST, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, DELETE, RO, RW, UPDATE, key_at

_PEEK: Final = READONLY | FAST
_GROW: Final = WRITE | DENY_OOM
_READS: Final = [key_at(1, RO | ACCESS)]
_UPDATES: Final = [key_at(1, RW | UPDATE)]
_DELETES: Final = [key_at(1, RW | DELETE)]

COMMANDS: Final = family(
    "array",
    ACL_ARRAY,
    [
        Command(b"arget", access.arget, 3, _PEEK, _READS, "Read the item at an index."),
        Command(b"armget", access.armget, -3, _PEEK, _READS, "Read the items at some indexes."),
        Command(b"argetrange", access.argetrange, 4, READONLY, _READS, "Read a range, gaps too."),
        Command(b"arlen", access.arlen, 2, _PEEK, _READS, "Give the highest index plus one."),
        Command(b"arcount", access.arcount, 2, _PEEK, _READS, "Count the items."),
        Command(b"arset", access.arset, -4, _GROW | FAST, _UPDATES, "Write a run of items."),
        Command(b"armset", access.armset, -4, _GROW | FAST, _UPDATES, "Write scattered items."),
        Command(b"arinsert", access.arinsert, -3, _GROW | FAST, _UPDATES, "Write at the cursor."),
        Command(b"arring", access.arring, -4, _GROW, _UPDATES, "Write round a ring of some size."),
        Command(b"arnext", access.arnext, 2, _PEEK, _READS, "Tell where the cursor is."),
        Command(b"arseek", access.arseek, 3, WRITE | FAST, _UPDATES, "Move the cursor."),
        Command(b"arlastitems", access.arlastitems, -3, READONLY, _READS, "Read the newest items."),
        Command(b"ardel", access.ardel, -3, WRITE | FAST, _DELETES, "Delete items by index."),
        Command(b"ardelrange", access.ardelrange, -4, WRITE, _DELETES, "Delete ranges of items."),
        Command(b"arscan", search.arscan, -4, READONLY, _READS, "List the items of a range."),
        Command(b"argrep", search.argrep, -6, READONLY, _READS, "Find the items that match."),
        Command(b"arop", aggregate.arop, -5, READONLY, _READS, "Reduce a range to one figure."),
        Command(b"arinfo", figures.arinfo, -2, READONLY, _READS, "Describe an array."),
    ],
)
