"""The gate that keeps a reply, vote or ack back until what it promises is safe."""

from collections import deque

from servers.core.links import Link


class _Held:
    """What waits on one link, oldest first. `None` in place of bytes closes the link."""

    def __init__(self) -> None:
        self.messages: deque[tuple[int, bytes | None]] = deque()
        self.size = 0


class Outbox:
    """Holds bytes until a log position is released, keeping each link's order."""

    def __init__(self, released: int = 0) -> None:
        self.released = released
        self._held: dict[Link, _Held] = {}

    def send(self, link: Link, data: bytes, after: int) -> None:
        """Send once position `after` is released and all earlier messages on the link have gone."""
        if after <= self.released and (not self._held or link not in self._held):
            link.send(data)
            return
        held = self._held.get(link)
        if held is None:
            held = self._held[link] = _Held()
        held.messages.append((after, data))
        held.size += len(data)

    def close(self, link: Link) -> None:
        """Close the link behind whatever is held for it."""
        held = self._held.get(link)
        if held is None:
            link.close()
        else:
            held.messages.append((self.released, None))

    def discard(self, link: Link) -> None:
        """Forget what is held for a link that has gone."""
        self._held.pop(link, None)

    def abort_held(self) -> None:
        """Break every link that waits: its position will never be safe, so it must hear nothing."""
        for link in self._held:
            link.abort()
        self._held.clear()

    def waiting(self) -> list[Link]:
        return list(self._held)

    def held_bytes(self, link: Link) -> int:
        held = self._held.get(link)
        return 0 if held is None else held.size

    def release(self, position: int) -> None:
        """Let out everything that waited for `position` or less."""
        if position <= self.released:
            return
        self.released = position
        if not self._held:
            return
        for link, held in list(self._held.items()):
            messages = held.messages
            while messages and messages[0][0] <= position:
                data = messages.popleft()[1]
                if data is None:
                    link.close()
                else:
                    held.size -= len(data)
                    link.send(data)
            if not messages:
                del self._held[link]
