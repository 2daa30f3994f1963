"""An ordered set of integers of any size."""

from bisect import bisect_left, bisect_right
from typing import Final

NOTHING: Final = -1
_RUN_SIZE: Final = 512


class SortedInts:
    """Numbers that are zero or more, kept in short runs so that no change moves many of them."""

    def __init__(self) -> None:
        self.size = 0
        self._runs: list[list[int]] = []
        self._bounds: list[int] = []  # For each run, a number that none of its own exceeds.

    def add(self, number: int) -> None:
        """A number that is absent."""
        self.size += 1
        runs = self._runs
        if not runs or number > self._bounds[-1]:
            if runs and len(runs[-1]) < _RUN_SIZE:
                runs[-1].append(number)
                self._bounds[-1] = number
            else:
                runs.append([number])
                self._bounds.append(number)
            return
        at = bisect_left(self._bounds, number)
        run = runs[at]
        run.insert(bisect_left(run, number), number)
        if len(run) > 2 * _RUN_SIZE:
            runs[at : at + 1] = [run[:_RUN_SIZE], run[_RUN_SIZE:]]
            self._bounds.insert(at, run[_RUN_SIZE - 1])

    def remove(self, number: int) -> None:
        """A number that is present."""
        self.size -= 1
        at = 0 if number <= self._bounds[0] else bisect_left(self._bounds, number)
        run = self._runs[at]
        if len(run) == 1:
            del self._runs[at]
            del self._bounds[at]
        else:
            run.pop(0 if run[0] == number else bisect_left(run, number))

    def first(self) -> int:
        return self._runs[0][0] if self._runs else NOTHING

    def last(self) -> int:
        return self._runs[-1][-1] if self._runs else NOTHING

    def at_or_after(self, number: int) -> int:
        found = self.take(number, 1)
        return found[0] if found else NOTHING

    def take(self, start: int, limit: int) -> list[int]:
        """The first `limit` numbers from `start` up."""
        found: list[int] = []
        at = bisect_left(self._bounds, start)
        while at < len(self._runs) and len(found) < limit:
            run = self._runs[at]
            within = 0 if found else bisect_left(run, start)
            found += run[within : within + min(limit - len(found), len(run))]
            at += 1
        return found

    def take_down(self, start: int, limit: int) -> list[int]:
        """The first `limit` numbers from `start` down."""
        found: list[int] = []
        at = min(bisect_left(self._bounds, start), len(self._runs) - 1)
        while at >= 0 and len(found) < limit:
            run = self._runs[at]
            end = bisect_right(run, start)
            found += reversed(run[max(end - limit + len(found), 0) : end])
            at -= 1
        return found

    def all(self) -> list[int]:
        return self.take(0, self.size)
