"""Which links of a topology are cut or slow."""

import enum
from collections.abc import Mapping, Sequence
from typing import Final

from servers.core import faults
from servers.core.faults import CUT, Faults


class Outside(enum.Enum):
    CLIENTS = "clients"


CLIENTS: Final = Outside.CLIENTS
"""Stands for every connection that is not another node's, as a side of a fault."""


class Wiring:
    """Delays in milliseconds, or `CUT`, by the names of a direction's source and target."""

    def __init__(self) -> None:
        self.delays: dict[tuple[str, str], int] = {}

    def set(self, sources: Sequence[str], targets: Sequence[str], delay_ms: int) -> None:
        for source in sources:
            for target in targets:
                # Slowing a cut link must not mend it.
                if source != target and self.delays.get((source, target)) != CUT:
                    self.delays[source, target] = delay_ms

    def joins(self, one: str, other: str) -> bool:
        return CUT not in (self.delays.get((one, other)), self.delays.get((other, one)))

    def faults_of(self, name: str, ports_by_name: Mapping[str, Sequence[int]]) -> Faults:
        """The orders for one node's fault gate."""
        return {
            port: fault
            for other, ports in {**ports_by_name, CLIENTS.value: [faults.CLIENTS]}.items()
            if any(fault := (self._delay(name, other), self._delay(other, name)))
            for port in ports
        }

    def _delay(self, source: str, target: str) -> int:
        return self.delays.get((source, target), 0)
