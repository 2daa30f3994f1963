"""The MEMORY command and INFO's memory section."""

import sys
from typing import Final, cast

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_REPLICA
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import VARYING, Subcommand, container
from cluster_redis.engine.flags import READONLY
from cluster_redis.engine.keyspec import RO, key_at
from cluster_redis.engine.memory import STARTUP_BYTES
from cluster_redis.engine.parts import Engine
from cluster_redis.keyspace.table import ABSENT
from cluster_redis.resp.errors import syntax_error
from cluster_redis.resp.reply import OK, Reply, Verbatim, map_of
from cluster_redis.text.numbers import parse_int
from cluster_redis.text.sizes import human_bytes

_INDEX_BYTES_PER_KEY: Final = 8
_INDEX_BYTES_PER_DEADLINE: Final = 16
# The fields of MEMORY STATS that subsystems give to INFO, by their names there.
_FROM_INFO: Final = {
    "replication.backlog": "mem_replication_backlog",
    "clients.slaves": "mem_clients_slaves",
    "clients.normal": "mem_clients_normal",
    "cluster.links": "mem_cluster_links",
    "aof.buffer": "mem_aof_buffer",
    "lua.caches": "used_memory_scripts_eval",
    "functions.caches": "used_memory_functions",
    "script.VMs": "used_memory_vm_total",
}


def _sized(name: str, size: int) -> dict[str, object]:
    return {name: size, f"{name}_human": human_bytes(size)}


def _usage(call: Call, argv: list[bytes]) -> Reply:
    # Every value keeps its own total, so SAMPLES is checked and no sample is needed.
    for at in range(3, len(argv), 2):
        if argv[at].lower() != b"samples" or at + 1 == len(argv) or parse_int(argv[at + 1]) < 0:
            raise syntax_error()
    position = call.db.locate(argv[2])
    return None if position == ABSENT else int(call.db.store.table.memory_at(position))


def _malloc_stats(call: Call, argv: list[bytes]) -> Reply:
    return Verbatim(b"Allocator: pymalloc\nAllocated blocks: %d\n" % sys.getallocatedblocks())


def _purge(call: Call, argv: list[bytes]) -> Reply:
    import gc

    gc.collect()
    return OK


class MemoryReport:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._memory = engine.memory
        engine.reports.add_info("memory", self._info)

    def _buffers(self, of_replicas: bool) -> int:
        return sum(
            client.unparsed_bytes + client.queued_bytes + self._engine.output.pending(client)
            for client in self._engine.clients.by_id.values()
            if (client.flags & CLIENT_REPLICA != 0) == of_replicas
        )

    def _info(self) -> dict[str, object]:
        engine, memory = self._engine, self._memory
        memory.measure()
        used, data, usage = memory.used(), engine.keyspace.memory(), engine.host.usage()
        return {
            **_sized("used_memory", used),
            **_sized("used_memory_rss", usage.resident_bytes),
            **_sized("used_memory_peak", memory.peak),
            "used_memory_peak_perc": f"{used / memory.peak:.2%}",
            "used_memory_overhead": used - data,
            "used_memory_startup": STARTUP_BYTES,
            "used_memory_dataset": data,
            "used_memory_dataset_perc": f"{data / max(used - STARTUP_BYTES, 1):.2%}",
            **_sized("total_system_memory", usage.machine_bytes),
            **_sized("maxmemory", engine.config.maxmemory),
            "maxmemory_policy": engine.config.maxmemory_policy,
            "mem_fragmentation_ratio": usage.resident_bytes / used,
            "mem_fragmentation_bytes": usage.resident_bytes - used,
            "mem_not_counted_for_evict": 0,
            "mem_clients_slaves": self._buffers(of_replicas=True),
            "mem_clients_normal": self._buffers(of_replicas=False),
            "mem_cluster_links": 0,
            "mem_allocator": "pymalloc",
            "active_defrag_running": 0,
            "lazyfree_pending_objects": 0,
            "lazyfreed_objects": 0,
        }

    def stats(self, call: Call, argv: list[bytes]) -> Reply:
        memory, keyspace = self._memory, self._engine.keyspace
        info = self._engine.reports.info("memory")
        used, data, keys = memory.used(), keyspace.memory(), keyspace.size()
        resident = self._engine.host.usage().resident_bytes
        fields: dict[str, Reply] = {
            "peak.allocated": memory.peak,
            "total.allocated": used,
            "startup.allocated": STARTUP_BYTES,
            **{name: cast(int, info[field]) for name, field in _FROM_INFO.items()},
        }
        for db in keyspace.dbs:
            if db.size():
                expires = db.store.deadlines.size * _INDEX_BYTES_PER_DEADLINE
                fields[f"db.{db.index}"] = map_of(
                    {
                        "overhead.hashtable.main": db.size() * _INDEX_BYTES_PER_KEY,
                        "overhead.hashtable.expires": expires,
                    }
                )
        return map_of(
            {
                **fields,
                "overhead.total": used - data,
                "keys.count": keys,
                "keys.bytes-per-key": data // max(keys, 1),
                "dataset.bytes": data,
                "dataset.percentage": 100 * data / max(used - STARTUP_BYTES, 1),
                "peak.percentage": 100 * used / memory.peak,
                "fragmentation": resident / used,
                "fragmentation.bytes": resident - used,
            }
        )

    def doctor(self, call: Call, argv: list[bytes]) -> Reply:
        used, peak = self._memory.used(), self._memory.peak
        buffers = self._buffers(of_replicas=False) + self._buffers(of_replicas=True)
        findings: list[str] = []
        if peak > 1.5 * used:
            findings.append(
                f"Memory use peaked at {human_bytes(peak)} and is now {human_bytes(used)}."
            )
        if buffers > used // 4:
            findings.append(f"Clients' buffers hold {human_bytes(buffers)}; see CLIENT LIST.")
        return Verbatim(("\n".join(findings or ["No memory problem was found."]) + "\n").encode())

    def commands(self) -> list[Command]:
        tips = f"{VARYING} request_policy:all_shards response_policy:special"
        purge_tips = "request_policy:all_shards response_policy:all_succeeded"
        subcommands = [
            Subcommand("DOCTOR", self.doctor, 2, 0, "Names memory problems.", tips),
            Subcommand("MALLOC-STATS", _malloc_stats, 2, 0, "Describes the allocator.", tips),
            Subcommand("PURGE", _purge, 2, 0, "Collects garbage.", purge_tips),
            Subcommand("STATS", self.stats, 2, 0, "Breaks memory use down.", tips),
            Subcommand(
                "USAGE <key> [SAMPLES <count>]",
                _usage,
                -3,
                READONLY,
                "Estimates the bytes that a key takes.",
                keys=[key_at(2, RO)],
            ),
        ]
        return family("server", 0, [container(b"memory", "Reports on memory.", subcommands)])
