"""What idempotent producers have lately added to a stream."""

from collections import OrderedDict
from typing import Final

from cluster_redis.text.numbers import UINT64_MAX
from cluster_redis.values.stream.ids import NO_ID, make_id

DEFAULT_DURATION_S: Final = 100
DEFAULT_MAX_SIZE: Final = 100
MAX_DURATION_S: Final = 86400
MAX_SIZE: Final = 10000
_RECORD_BYTES: Final = 160


class Producers:
    """Each producer's message ids with the entries that they became.

    Records lapse when they are next looked at, so no timer has to know every stream.
    """

    def __init__(self, duration_s: int, max_size: int) -> None:
        self.duration_s = duration_s
        self.max_size = max_size
        self.added = 0
        self.duplicates = 0
        self.memory = 0
        # The producer that has been quiet longest comes first, as does each one's oldest record.
        self.records: OrderedDict[bytes, OrderedDict[bytes, int]] = OrderedDict()

    def is_untouched(self) -> bool:
        settings = (self.duration_s, self.max_size)
        return settings == (DEFAULT_DURATION_S, DEFAULT_MAX_SIZE) and not (
            self.added or self.records
        )

    def find(self, producer: bytes, message: bytes, now_ms: int) -> int:
        """The entry that this message became, or `NO_ID`."""
        self._expire(producer, now_ms)
        records = self.records.get(producer)
        return NO_ID if records is None else records.get(message, NO_ID)

    def record(self, producer: bytes, message: bytes, entry_id: int) -> None:
        records = self.records.get(producer)
        if records is None:
            records = self.records[producer] = OrderedDict()
        self.records.move_to_end(producer)
        if records.pop(message, NO_ID) == NO_ID:
            self.memory += _RECORD_BYTES + len(message)
        records[message] = entry_id
        if len(records) > self.max_size:
            self._drop_oldest(records)

    def expire_quiet(self, now_ms: int) -> None:
        while self.records:
            producer = next(iter(self.records))
            self._expire(producer, now_ms)
            if producer in self.records:
                break

    def expire_all(self, now_ms: int) -> None:
        for producer in list(self.records):
            self._expire(producer, now_ms)

    def _expire(self, producer: bytes, now_ms: int) -> None:
        records = self.records.get(producer)
        if records is None:
            return
        last_lapsed = make_id(now_ms - self.duration_s * 1000, UINT64_MAX)
        while records and next(iter(records.values())) <= last_lapsed:
            self._drop_oldest(records)
        if not records:
            del self.records[producer]

    def _drop_oldest(self, records: OrderedDict[bytes, int]) -> None:
        self.memory -= _RECORD_BYTES + len(records.popitem(last=False)[0])

    def clear(self) -> None:
        self.records.clear()
        self.memory = 0

    def copy(self) -> "Producers":
        twin = Producers(self.duration_s, self.max_size)
        twin.added = self.added
        twin.duplicates = self.duplicates
        twin.memory = self.memory
        for producer, records in self.records.items():
            twin.records[producer] = records.copy()
        return twin


def content_id(fields: list[bytes]) -> bytes:
    """IDMPAUTO's message id, whatever the order of fields. It is saved, so it is Redis's."""
    import xxhash

    low_sum = high_sum = low_xor = high_xor = 0
    for at in range(0, len(fields), 2):
        name = fields[at]
        digest = xxhash.xxh3_128_intdigest(name + len(name).to_bytes(8, "little") + fields[at + 1])
        high, low = divmod(digest, 1 << 64)
        low_sum += low
        high_sum += high
        low_xor ^= low
        high_xor ^= high
    return _mixed(low_sum, high_xor) + _mixed(high_sum, low_xor)


def _mixed(total: int, parity: int) -> bytes:
    return ((total ^ (parity << 1 | parity >> 63)) & UINT64_MAX).to_bytes(8, "little")
