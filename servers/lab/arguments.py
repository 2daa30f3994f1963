"""Checks of the numbers that users pass."""

from typing import Final

_LONGEST_S: Final = 1e12  # Beyond any use, and far within the 64 bits that nodes count in.


def require_at_least(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if count < least:
            raise ValueError(f"{name} must be at least {least}, not {count}")


def milliseconds(seconds: float) -> int:
    if not 0 <= seconds <= _LONGEST_S:
        raise ValueError(f"seconds must be from 0 to {_LONGEST_S:g}, not {seconds}")
    return round(seconds * 1000)
