"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import Final, TypeVar

from servers.lab.errors import NotYet, WaitTimeout

T = TypeVar("T")

DEFAULT_TIMEOUT: Final = 60.0
_SHORTEST_PAUSE: Final = 0.002
_LONGEST_PAUSE: Final = 0.05


def wait_for(goal: str, attempt: Callable[[], T], timeout: float = DEFAULT_TIMEOUT) -> T:
    """Return the result of the first `attempt` that does not raise `NotYet`."""
    started = time.monotonic()
    while True:
        try:
            return attempt()
        except NotYet as seen:
            waited = time.monotonic() - started
            if waited >= timeout:
                raise WaitTimeout(f"waited {timeout:g} s for {goal}, but {seen}") from None
        time.sleep(min(_SHORTEST_PAUSE + waited / 20, _LONGEST_PAUSE))


def wait_until(condition: Callable[[], T | None], timeout: float = DEFAULT_TIMEOUT) -> T:
    """Return the first true value of `condition`, or raise `WaitTimeout` in `timeout` seconds."""

    def attempt() -> T:
        result = condition()
        if not result:
            raise NotYet(f"it still gave {result!r}")
        return result

    return wait_for("a condition", attempt, timeout)
