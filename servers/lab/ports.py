"""Ports that stay a topology's own, also while their node is down."""

import os
import socket
from collections.abc import Sequence
from random import SystemRandom
from typing import Final

from servers.lab.errors import LabError

HOST: Final = "127.0.0.1"

# With a Redis bus port 10,000 higher, still below the ports that kernels give to dialling sockets.
_FREE_RANGE: Final = range(12_000, 21_000)
_ATTEMPTS: Final = 1000


class PortClaims:
    """Claims a TCP port by binding the UDP port of the same number.

    Other launchers do the same, so no two can pick one port between the check and the node's own
    bind, and the kernel drops the claim however this process ends.
    """

    def __init__(self) -> None:
        self._claims: dict[int, socket.socket] = {}

    def claim(self, ports: Sequence[int]) -> None:
        """Claim all of these, or none."""
        for count, port in enumerate(ports):
            try:
                self._claim(port)
            except (OSError, OverflowError) as error:
                self.release(ports[:count])
                reason = os.strerror(error.errno or 0) if isinstance(error, OSError) else error
                raise LabError(f"cannot use port {port}: {reason}") from None

    def claim_free(self, offsets: Sequence[int] = (0,)) -> list[int]:
        """Claim ports that lie at these distances from some first port."""
        for _ in range(_ATTEMPTS):
            first = SystemRandom().choice(_FREE_RANGE)
            ports = [first + offset for offset in offsets]
            try:
                self.claim(ports)
            except LabError:
                continue
            return ports
        raise LabError(f"no port is free from {_FREE_RANGE[0]} to {_FREE_RANGE[-1]}")

    def release(self, ports: Sequence[int] | None = None) -> None:
        for port in list(self._claims) if ports is None else ports:
            self._claims.pop(port).close()

    def _claim(self, port: int) -> None:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((HOST, port))
            socket.create_server((HOST, port)).close()
        except (OSError, OverflowError):
            claim.close()
            raise
        self._claims[port] = claim
