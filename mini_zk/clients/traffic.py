"""The counters that monitoring commands show, for one connection or for all."""

from mypy_extensions import i64


class Traffic:
    def __init__(self) -> None:
        self.received: i64 = 0
        self.sent: i64 = 0
        self.answered: i64 = 0
        self.total_latency_ms: i64 = 0
        self.min_latency_ms: i64 = 0
        self.max_latency_ms: i64 = 0
        self.last_latency_ms: i64 = 0

    def reset(self) -> None:
        self.received = self.sent = self.answered = self.total_latency_ms = 0
        self.min_latency_ms = self.max_latency_ms = self.last_latency_ms = 0

    def add_answers(self, count: i64, total_ms: i64, quickest_ms: i64, slowest_ms: i64) -> None:
        if self.answered == 0 or quickest_ms < self.min_latency_ms:
            self.min_latency_ms = quickest_ms
        if slowest_ms > self.max_latency_ms:
            self.max_latency_ms = slowest_ms
        self.last_latency_ms = quickest_ms
        self.total_latency_ms += total_ms
        self.answered += count
        self.sent += count

    def average_latency_ms(self) -> float:
        return round(int(self.total_latency_ms) / max(int(self.answered), 1), 4)
