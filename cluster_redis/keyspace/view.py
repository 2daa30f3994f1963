"""How the running command sees the keyspace: its time, and its right to expire and touch keys."""

from random import Random
from typing import Final, final

from mypy_extensions import i64

from cluster_redis.config.settings import Config

_STAMP_MASK: Final = (1 << 24) - 1
_MINUTES_MASK: Final = (1 << 16) - 1
_NEW_KEY_FREQUENCY: Final = 5
_MAX_FREQUENCY: Final = 255


@final
class KeyspaceStats:
    """Named as in INFO."""

    def __init__(self) -> None:
        self.keyspace_hits: i64 = 0
        self.keyspace_misses: i64 = 0
        self.expired_keys = 0
        self.expired_keys_active = 0
        self.expired_subkeys = 0
        self.expired_subkeys_active = 0
        self.expired_time_cap_reached_count = 0
        self.expire_cycle_cpu_us = 0
        self.evicted_keys = 0

    def reset(self) -> None:
        self.keyspace_hits = self.keyspace_misses = self.evicted_keys = 0
        self.expired_keys = self.expired_keys_active = 0
        self.expired_subkeys = self.expired_subkeys_active = 0
        self.expired_time_cap_reached_count = self.expire_cycle_cpu_us = 0


@final
class View:
    """A key's stamp is the second of its last use or, under LFU, a minute and a log counter."""

    def __init__(self, config: Config, random: Random) -> None:
        self.now_us = 0
        self.now_ms = 0
        self.depth: i64 = 0  # How many commands are running, one inside the other.
        self.from_primary = False
        self.is_replica = False  # Expired keys are hidden, and left for the master to delete.
        self.writes_paused = False
        self.writing = False  # The command is a write, which a writable replica may be sent.
        self.touches = True
        self.by_frequency = False
        self.by_modification = False
        self._config = config
        self._random = random

    def is_expired(self, deadline_ms: int) -> bool:
        # The primary's commands must find the keys that the primary found. By our own clock we
        # could drop a key just before a delayed PERSIST arrives, and the copies would differ.
        return 0 <= deadline_ms < self.now_ms and not self.from_primary

    def may_delete_expired(self) -> bool:
        return not self.writes_paused and (self.writing or not self.is_replica)

    def is_already_due(self, deadline_ms: int) -> bool:
        """Whether setting this deadline should delete at once. A replica waits to be told."""
        return deadline_ms <= self.now_ms and not self.from_primary and not self.is_replica

    def new_stamp(self) -> i64:
        if self.by_frequency:
            return self.frequency_stamp(_NEW_KEY_FREQUENCY)
        return self._second()

    def _second(self) -> i64:
        return (i64(self.now_ms) // 1000) & _STAMP_MASK

    def used_stamp(self, stamp: i64) -> i64:
        if not self.by_frequency:
            return self._second()
        frequency = self.frequency(stamp)
        odds = max(frequency - _NEW_KEY_FREQUENCY, 0) * self._config.lfu_log_factor + 1
        if frequency < _MAX_FREQUENCY and self._random.random() * odds < 1:
            frequency += 1
        return self.frequency_stamp(frequency)

    def idle_seconds(self, stamp: int) -> int:
        return (self.now_ms // 1000 - stamp) & _STAMP_MASK

    def idle_stamp(self, idle_seconds: int) -> int:
        return (self.now_ms // 1000 - min(idle_seconds, _STAMP_MASK)) & _STAMP_MASK

    def frequency(self, stamp: int) -> int:
        decay_minutes = self._config.lfu_decay_time
        idle_minutes = (self.now_ms // 60_000 - (stamp >> 8)) & _MINUTES_MASK
        decay = idle_minutes // decay_minutes if decay_minutes else 0
        return max((stamp & _MAX_FREQUENCY) - decay, 0)

    def frequency_stamp(self, frequency: int) -> int:
        return ((self.now_ms // 60_000) & _MINUTES_MASK) << 8 | frequency

    def restored_stamp(self, idle_seconds: int, frequency: int) -> int:
        """From a snapshot's or RESTORE's figures, each -1 if it was not given."""
        if self.by_frequency and frequency >= 0:
            return self.frequency_stamp(frequency)
        if not self.by_frequency and idle_seconds >= 0:
            return self.idle_stamp(idle_seconds)
        return self.new_stamp()
