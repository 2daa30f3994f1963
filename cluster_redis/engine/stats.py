"""Counters that INFO reports and CONFIG RESETSTAT clears."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from cluster_redis.resp.reply import Error

_EXACT_BELOW_US: Final = 64
_SIGNIFICANT_BITS: Final = 6
_MAX_ERROR_CODES: Final = 128


@final
class CommandStats:
    def __init__(self) -> None:
        self.calls = 0
        self.total_us = 0
        self.rejected = 0
        self.failed = 0
        self._quick = vec[i64]()
        self._slow: dict[int, int] = {}

    def record_latency(self, duration_us: i64) -> None:
        if duration_us < _EXACT_BELOW_US:
            if len(self._quick) == 0:
                self._quick = vec[i64]([0] * _EXACT_BELOW_US)
            self._quick[duration_us] += 1
        else:
            exact = int(duration_us)
            ceiling = exact | ((1 << (exact.bit_length() - _SIGNIFICANT_BITS)) - 1)
            self._slow[ceiling] = self._slow.get(ceiling, 0) + 1

    def latencies(self) -> list[tuple[int, int]]:
        """(microseconds, calls) in rising order; durations are rounded up by at most 3%."""
        quick = [(duration, int(calls)) for duration, calls in enumerate(self._quick) if calls]
        return quick + sorted(self._slow.items())

    def reset(self) -> None:
        self.calls = self.total_us = self.rejected = self.failed = 0
        self._quick = vec[i64]()
        self._slow = {}


@final
class Stats:
    """Named as in INFO. The keyspace's own counters are in `KeyspaceStats`."""

    def __init__(self) -> None:
        self.total_commands_processed: i64 = 0
        self.total_connections_received = 0
        self.rejected_connections = 0
        self.total_net_input_bytes: i64 = 0
        self.total_net_output_bytes: i64 = 0
        self.total_reads_processed: i64 = 0
        self.total_writes_processed: i64 = 0
        self.total_error_replies = 0
        self.unexpected_error_replies = 0
        self.evicted_clients = 0
        self.client_query_buffer_limit_disconnections = 0
        self.client_output_buffer_limit_disconnections = 0
        self.errors: dict[bytes, int] = {}
        self.counts_codes = True

    def count_error(self, error: Error) -> None:
        self.total_error_replies += 1
        if not self.counts_codes:
            return
        code = error.code()
        if code not in self.errors and len(self.errors) >= _MAX_ERROR_CODES:
            # Scripts can invent codes without end.
            self.errors = {b"ERRORSTATS_DISABLED": 1}
            self.counts_codes = False
        else:
            self.errors[code] = self.errors.get(code, 0) + 1

    def reset(self) -> None:
        self.total_commands_processed = self.total_connections_received = 0
        self.rejected_connections = self.evicted_clients = 0
        self.total_net_input_bytes = self.total_net_output_bytes = 0
        self.total_reads_processed = self.total_writes_processed = 0
        self.total_error_replies = self.unexpected_error_replies = 0
        self.client_query_buffer_limit_disconnections = 0
        self.client_output_buffer_limit_disconnections = 0
        self.errors = {}
        self.counts_codes = True
