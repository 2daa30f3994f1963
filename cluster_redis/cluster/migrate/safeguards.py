"""What MIGRATE asks of a cluster."""

from collections.abc import Callable

from servers.core.links import Address


class Safeguards:
    """They keep a failover at either end from losing a key. Outside a cluster, none is needed."""

    def is_unsettled(self, key: bytes) -> bool:
        """Whether an earlier attempt may have left a copy of the key on the target."""
        return False

    def unsettle(self, keys: list[bytes]) -> bool:
        """Note that keys are about to leave. True if the replicas must know it before they do."""
        return False

    def when_replicated(self, callback: Callable[[bool], None]) -> None:
        callback(True)

    def fence(self, keys: list[bytes]) -> list[bytes]:
        """The command, if any, by which the target tells this transfer from an outdated one."""
        return []

    def settle(self, keys: list[bytes]) -> None:
        """The transfer is over, and these of its keys are known to be on one node only."""

    def replicas_at(self, target: Address) -> int:
        """How many replicas of the target should have the keys before they are deleted here."""
        return 0
