"""What happened to a topology, in order."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Final

_KEPT_EVENTS: Final = 2000


@dataclass(frozen=True)
class Event:
    time: float  # Unix time.
    node: str  # Empty for the topology as a whole.
    kind: str  # "fault" for what the lab did; else the step that the node reported.
    text: str

    def __str__(self) -> str:
        clock = time.strftime("%H:%M:%S", time.localtime(self.time))
        return f"{clock}.{int(self.time % 1 * 1000):03} {self.node:<10} {self.kind:<9} {self.text}"


class Timeline:
    def __init__(self) -> None:
        self._events: deque[Event] = deque(maxlen=_KEPT_EVENTS)

    def add(self, node: str, kind: str, text: str) -> None:
        self._events.append(Event(time.time(), node, kind, text))

    def events(self) -> list[Event]:
        return list(self._events.copy())

    def clear(self) -> None:
        self._events.clear()
