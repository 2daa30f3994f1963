"""The accepted connections that have not finished their TLS handshake."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Final

from servers.core.links import Link

_MOST_PENDING: Final = 10_000


class PendingHandshakes:
    """No server counts these as clients yet, so the oldest gives way when room runs out.

    Refusing the newest would let a flood of silent connections keep everyone else out.
    """

    def __init__(self) -> None:
        self._give_up: OrderedDict[Link, Callable[[], None]] = OrderedDict()

    def add(self, link: Link, give_up: Callable[[], None]) -> None:
        if len(self._give_up) >= _MOST_PENDING:
            self.drop_oldest()
        self._give_up[link] = give_up

    def discard(self, link: Link) -> None:
        self._give_up.pop(link, None)

    def drop_oldest(self) -> bool:
        """False if there is none."""
        if not self._give_up:
            return False
        self._give_up.popitem(last=False)[1]()
        return True
