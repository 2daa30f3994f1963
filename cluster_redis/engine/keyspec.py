"""Where a command's keys are among its arguments, and what it does to them."""

from typing import Final, final

from cluster_redis.text.numbers import to_int

RO: Final = 1 << 0
RW: Final = 1 << 1
OW: Final = 1 << 2
RM: Final = 1 << 3
ACCESS: Final = 1 << 4
UPDATE: Final = 1 << 5
INSERT: Final = 1 << 6
DELETE: Final = 1 << 7
NOT_KEY: Final = 1 << 8
INCOMPLETE: Final = 1 << 9
VARIABLE_FLAGS: Final = 1 << 10

KEY_FLAG_NAMES: Final = {
    RO: "RO",
    RW: "RW",
    OW: "OW",
    RM: "RM",
    ACCESS: "access",
    UPDATE: "update",
    INSERT: "insert",
    DELETE: "delete",
    NOT_KEY: "not_key",
    INCOMPLETE: "incomplete",
    VARIABLE_FLAGS: "variable_flags",
}


@final
class KeySpec:
    """One run of keys, in the terms of COMMAND INFO. The functions below build the usual ones."""

    def __init__(
        self,
        flags: int,
        *,
        begin: str = "index",  # Or "keyword", or "unknown".
        index: int = 1,  # With a keyword: where the search starts; backwards, if negative.
        keyword: bytes = b"",
        find: str = "range",  # Or "keynum", or "unknown".
        last: int = 0,  # Relative to the first key; if negative, to the end.
        step: int = 1,
        limit: int = 0,  # With `last` -1: only one in so many of the remaining arguments.
        count_at: int = 0,
        first: int = 1,
        notes: str = "",
    ) -> None:
        self.flags = flags
        self.begin = begin
        self.index = index
        self.keyword = keyword
        self.find = find
        self.last = last
        self.step = step
        self.limit = limit
        self.count_at = count_at
        self.first = first
        self.notes = notes
        self.is_fixed = begin == "index" and find == "range"

    def locate(self, argv: list[bytes], positions: list[int]) -> bool:
        """Append the keys' positions. False if the arguments do not fit the spec."""
        start = self.index
        if not self.is_fixed:
            if self.begin == "unknown" or self.find == "unknown":
                return False
            if self.keyword:
                start = self._after_keyword(argv)
                if start == 0:
                    return True
        if self.is_fixed or self.find == "range":
            if self.last >= 0:
                end = start + self.last
            elif self.limit:
                end = start + (len(argv) - start) // self.limit + self.last
            else:
                end = len(argv) + self.last
        else:
            at = start + self.count_at
            count = to_int(argv[at]) if at < len(argv) else None
            if count is None or count < 0:
                return False
            if count == 0:
                return True
            start += self.first
            end = start + (count - 1) * self.step
        if self.is_fixed and start == len(argv) and self.last == -1:
            return True  # As in `PFMERGE key`: the other specs' keys must still count.
        if end >= len(argv) or end < start:
            return False
        while start <= end:
            positions.append(start)
            start += self.step
        return True

    def _after_keyword(self, argv: list[bytes]) -> int:
        if self.index > 0:
            candidates = range(self.index, len(argv) - 1)
        else:
            candidates = range(len(argv) + self.index, 1, -1)
        for at in candidates:
            if len(argv[at]) == len(self.keyword) and argv[at].upper() == self.keyword:
                return at + 1
        return 0


def key_at(index: int, flags: int, notes: str = "") -> KeySpec:
    return KeySpec(flags, index=index, notes=notes)


def key_range(first: int, last: int, flags: int, step: int = 1) -> KeySpec:
    """Keys from `first` to `last`, both positions; -1 is the final argument."""
    return KeySpec(flags, index=first, last=last if last < 0 else last - first, step=step)


def counted_keys(count_at: int, flags: int, step: int = 1, notes: str = "") -> KeySpec:
    """A number at `count_at`, then that many keys."""
    return KeySpec(flags, index=count_at, find="keynum", step=step, notes=notes)


def keys_after(
    keyword: bytes, search_from: int, flags: int, last: int = 0, limit: int = 0
) -> KeySpec:
    return KeySpec(
        flags, begin="keyword", keyword=keyword, index=search_from, last=last, limit=limit
    )


def unknown_keys(flags: int, notes: str = "") -> KeySpec:
    """Keys that only the command's `find_keys` can locate."""
    return KeySpec(flags, begin="unknown", find="unknown", notes=notes)
