"""Time and timers."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from mypy_extensions import mypyc_attr


class Timer:
    """A callback that waits for its time."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback: Callable[[], None] | None = callback

    def cancel(self) -> None:
        self.callback = None

    def fire(self) -> None:
        callback = self.callback
        if callback is not None:
            self.callback = None
            callback()


@mypyc_attr(allow_interpreted_subclasses=True)
class Clock(ABC):
    def __init__(self) -> None:
        self.data_offset_ms = 0

    @abstractmethod
    def monotonic_ms(self) -> int:
        """For timeouts, sessions and gossip. It is always far above zero, so 0 can mean "never"."""

    @abstractmethod
    def wall_us(self) -> int:
        """Unix time, for what is shown to people or sent to peers."""

    def wall_ms(self) -> int:
        return self.wall_us() // 1000

    def data_us(self) -> int:
        """Unix time as stored data sees it: a test may have moved it forward."""
        return self.wall_us() + self.data_offset_ms * 1000

    def data_ms(self) -> int:
        return self.wall_us() // 1000 + self.data_offset_ms

    @abstractmethod
    def call_later(self, delay_ms: int, callback: Callable[[], None]) -> Timer:
        """Call once, never early. A delay of 0 means the next turn, after its reads."""
