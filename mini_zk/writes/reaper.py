"""Finds the containers and TTL nodes that a leader should delete."""

from itertools import islice

from mini_zk.config.settings import Config
from mini_zk.state.database import Database
from mini_zk.state.znode import MAX_TTL_MS, Znode, is_container
from mini_zk.writes.proposer import Proposer
from servers.core.clock import Clock


class Reaper:
    def __init__(self, clock: Clock, config: Config, database: Database) -> None:
        self._clock = clock
        self._db = database
        self._never_used_ms = config.container_never_used_ms
        self._batch = max(1, config.container_max_per_minute * config.container_check_ms // 60_000)
        self._seen_offset_ms = clock.data_offset_ms

    def reap(self, proposer: Proposer | None) -> None:
        if proposer is None:
            return
        self._seen_offset_ms = self._clock.data_offset_ms
        now_ms = self._clock.data_ms()
        nodes = self._db.tree.perishable.items()
        spent = (path for path, node in nodes if self._is_spent(node, now_ms))
        for path in list(islice(spent, self._batch)):
            proposer.reap(path)

    def clock_has_jumped(self) -> bool:
        """A test that advances the clock has skipped the wait for the next round too."""
        return self._clock.data_offset_ms != self._seen_offset_ms

    def _is_spent(self, node: Znode, now_ms: int) -> bool:
        if node.children is not None:
            return False
        idle_ms = now_ms - node.mtime
        if is_container(node.owner):
            return node.creations != 0 or 0 < self._never_used_ms < idle_ms
        return idle_ms > node.owner & MAX_TTL_MS
