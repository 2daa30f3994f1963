"""INFO's sections about the data: how many keys, and of what sizes."""

from collections import Counter
from typing import Final

from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.store import Store
from cluster_redis.values.base import type_name_of

_TTL_SAMPLES: Final = 64
_DISTRIBUTIONS: Final = {
    b"string": "strings_sizes",
    b"list": "lists_items",
    b"set": "sets_items",
    b"zset": "zsets_items",
    b"hash": "hashes_items",
}


def _average_ttl_ms(store: Store, now_ms: int) -> int:
    deadlines = store.deadlines
    places = range(0, deadlines.size, deadlines.size // _TTL_SAMPLES + 1)
    ttls = [max(store.deadline_at(deadlines.position_in(place)) - now_ms, 0) for place in places]
    return sum(ttls) // max(len(ttls), 1)


def _bin_label(bits: int) -> str:
    """The least size that takes so many bits, as 0, 1, 2, 4, ... 512, 1K, 2K, ..."""
    if bits == 0:
        return "0"
    thousands, rest = divmod(bits - 1, 10)
    return f"{1 << rest}{' KMGT'[thousands].strip()}"


class KeyspaceInfo:
    def __init__(self, engine: Engine) -> None:
        self._keyspace = engine.keyspace
        engine.reports.add_info("keyspace", self._counts)
        engine.reports.add_info("keysizes", self._sizes)

    def _counts(self) -> dict[str, object]:
        now_ms = self._keyspace.view.now_ms
        return {
            f"db{db.index}": f"keys={db.size()},expires={db.store.deadlines.size},"
            f"avg_ttl={_average_ttl_ms(db.store, now_ms)},"
            f"subexpiry={len(db.store.member_deadlines)}"
            for db in self._keyspace.dbs
            if db.size()
        }

    def _sizes(self) -> dict[str, object]:
        fields: dict[str, object] = {}
        for db in self._keyspace.dbs:
            bins: Counter[tuple[bytes, int]] = Counter()
            for at in range(db.size()):
                value = db.store.value_at(at)
                size = len(value) if isinstance(value, bytes) else value.length()
                bins[type_name_of(value), size.bit_length()] += 1
            for type_name, title in _DISTRIBUTIONS.items():
                counts = sorted((b, n) for (name, b), n in bins.items() if name == type_name)
                if counts:
                    text = ",".join([f"{_bin_label(bits)}={count}" for bits, count in counts])
                    fields[f"db{db.index}_distrib_{title}"] = text
        return fields
