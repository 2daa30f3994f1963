"""Waiting for descriptors."""

import select
import sys
from typing import Final

# The values of epoll's own flags, so that its results need no translating.
READABLE: Final = 1
WRITABLE: Final = 4


class Poller:
    """Uses epoll directly on Linux, where `selectors` would double the cost of an event."""

    def __init__(self) -> None:
        self._interests: dict[int, int] = {}
        if sys.platform == "linux":
            self._epoll = select.epoll()
        else:
            self._kqueue = select.kqueue()

    def watch(self, descriptor: int, interest: int) -> None:
        """Replace the interest in a descriptor. It must be 0 before the descriptor is closed."""
        before = self._interests.pop(descriptor, 0)
        if interest:
            self._interests[descriptor] = interest
        if interest == before:
            return
        if sys.platform == "linux":
            if not interest:
                self._epoll.unregister(descriptor)
            elif before:
                self._epoll.modify(descriptor, interest)
            else:
                self._epoll.register(descriptor, interest)
        else:
            changes = []
            for flag, kind in (READABLE, select.KQ_FILTER_READ), (WRITABLE, select.KQ_FILTER_WRITE):
                if (interest ^ before) & flag:
                    action = select.KQ_EV_ADD if interest & flag else select.KQ_EV_DELETE
                    changes.append(select.kevent(descriptor, kind, action))
            self._kqueue.control(changes, 0)

    def wait(self, seconds: float) -> list[tuple[int, int]]:
        """Descriptors with their events. Any other bit than the two above means an error."""
        if sys.platform == "linux":
            return self._epoll.poll(seconds)
        else:  # noqa: RET505 (mypy skips another platform's code only inside a branch)
            return [
                (event.ident, WRITABLE if event.filter == select.KQ_FILTER_WRITE else READABLE)
                for event in self._kqueue.control(None, 1024, seconds)
            ]
