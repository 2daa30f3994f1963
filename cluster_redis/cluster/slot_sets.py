"""Sets of slots, as integers in which bit N stands for slot N. The bus carries the same bits."""

from collections.abc import Iterable
from typing import Final

from cluster_redis.keyspace.slots import SLOT_COUNT


def span(first: int, last: int) -> int:
    return ((1 << (last - first + 1)) - 1) << first


ALL_SLOTS: Final = span(0, SLOT_COUNT - 1)


def holds(slots: int, slot: int) -> bool:
    return slots >> slot & 1 == 1


def lowest(slots: int) -> int:
    return (slots & -slots).bit_length() - 1


def set_of(slots: Iterable[int]) -> int:
    found = 0
    for slot in slots:
        found |= 1 << slot
    return found


def ranges(slots: int) -> list[tuple[int, int]]:
    """The first and last slot of each run, in order."""
    found: list[tuple[int, int]] = []
    edges = slots ^ slots << 1
    while edges:
        end = edges.bit_length() - 1
        edges ^= 1 << end
        first = edges.bit_length() - 1
        edges ^= 1 << first
        found.append((first, end - 1))
    found.reverse()
    return found


def each(slots: int) -> list[int]:
    return [slot for first, last in ranges(slots) for slot in range(first, last + 1)]


def format_slots(slots: int, separator: str) -> str:
    return separator.join(
        str(first) if first == last else f"{first}-{last}" for first, last in ranges(slots)
    )


def parse_slots(runs: Iterable[str]) -> int:
    """The inverse of `format_slots`, from its parts. Raises `ValueError`."""
    slots = 0
    for run in runs:
        start, dash, end = run.partition("-")
        first, last = int(start), int(end if dash else start)
        if not 0 <= first <= last < SLOT_COUNT:
            raise ValueError(f"{run} is not a range of slots")
        slots |= span(first, last)
    return slots
