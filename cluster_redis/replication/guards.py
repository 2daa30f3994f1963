"""Refusals that follow from a node's role and the state of its links."""

from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.engine.admission import Guard, RefuseFlagged, RefuseUnflagged
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import STALE, WRITE
from cluster_redis.replication.replica import SYNCED
from cluster_redis.replication.replicas import Replicas
from cluster_redis.resp.reply import Error
from servers.core.clock import Clock

READ_ONLY: Final = RefuseFlagged(WRITE, "READONLY You can't write against a read only replica.")
MASTER_DOWN: Final = RefuseUnflagged(
    STALE, "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
)
NO_REPLICAS: Final = Error("NOREPLICAS Not enough good replicas to write.")


class MinReplicas(Guard):
    """Reads the clock for each write: a node that was paused runs requests before timers."""

    def __init__(self, config: Config, clock: Clock, replicas: Replicas) -> None:
        self._config = config
        self._clock = clock
        self._replicas = replicas

    def is_configured(self) -> bool:
        return self._config.min_replicas_to_write > 0 and self._config.min_replicas_max_lag > 0

    def good_replicas(self) -> int:
        now_ms = self._clock.monotonic_ms()
        good = 0
        for replica in self._replicas.listed:
            if (
                replica.state == SYNCED
                and replica.lag_s(now_ms) <= self._config.min_replicas_max_lag
            ):
                good += 1
        return good

    def check(self, call: Call, command: Command, argv: list[bytes]) -> Error | None:
        if call.flags & WRITE and self.good_replicas() < self._config.min_replicas_to_write:
            return NO_REPLICAS
        return None
