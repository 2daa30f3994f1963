"""CLIENT, CONFIG, INFO and the reports on commands."""

import pytest

from tests.redis.durability.kit import follow, wait_level
from tests.redis.harness import ReplyError

SECRET_COMMANDS = [
    "AUTH hunter2",
    "AUTH a b hunter2",
    "HELLO 2 AUTH nobody hunter2",
    "HELLO 9 AUTH default hunter2",
    "ACL SETUSER u >hunter2",
    "CONFIG SET hz 10 MASTERAUTH hunter2",
    "CONFIG SET nonesuch 1 requirepass hunter2",
    "MIGRATE 10.0.0.1 6379 absent 0 1 AUTH2 u hunter2",
]


@pytest.fixture
def other(sim, machine):
    return sim.client(machine)


def test_passwords_stay_out_of_every_report(sim, machine, r, other):
    r("CONFIG SET slowlog-log-slower-than 0 loglevel debug")
    other("MONITOR")
    for command in SECRET_COMMANDS:
        r.raw(command)
    sim.run_for(10)
    slowlog = r.raw("SLOWLOG GET -1")
    assert slowlog.count(b"(redacted)") >= len(SECRET_COMMANDS)
    assert b"(redacted)" in other.probe.received
    for report in (slowlog, other.probe.received, r.raw("ACL LOG"), "".join(machine.log).encode()):
        assert b"hunter2" not in report


def test_monitor_shows_commands_in_order_and_as_text(r, other):
    other("MONITOR")
    r("MULTI")
    r("EVAL", "redis.call('SET', 'k', ARGV[1])", 0, b'\r\n"\xff')
    r("EXEC")
    lines = [other.read().split(b"] ", 1) for _ in range(4)]
    assert [line[1].split()[0] for line in lines] == [b'"MULTI"', b'"EVAL"', b'"SET"', b'"EXEC"']
    assert lines[2][0].endswith(b"[0 lua")
    assert lines[2][1] == rb'"SET" "k" "\r\n\"\xff"'


def test_the_slow_log_is_bounded(r):
    r("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2 slowlog-entry-max-argc 4")
    r("PING")
    r("SADD", "k", "x" * 130, "a", "b")
    newest, older = r("SLOWLOG GET")
    assert newest[3] == [
        b"SADD",
        b"k",
        b"x" * 128 + b"... (2 more bytes)",
        b"... (2 more arguments)",
    ]
    assert (older[0], older[3]) == (newest[0] - 1, [b"PING"])


def test_latency_keeps_the_worst_spike_of_each_second(sim, machine, r):
    r("CONFIG SET latency-monitor-threshold 10")
    for duration_ms in (5, 30, 20):
        machine.node.engine.reports.latency("fork", duration_ms)
    sim.run_for(1000)
    machine.node.engine.reports.latency("fork", 15)
    assert [duration for _, duration in r("LATENCY HISTORY fork")] == [30, 15]
    assert r("LATENCY LATEST")[0][2:] == [15, 30]
    assert r("LATENCY GRAPH fork").startswith(b"fork - high 30 ms, low 15 ms")
    assert r("LATENCY RESET fork nonesuch") == 1


def test_info_counts_what_happened_until_it_is_reset(r):
    r("SET k v EX 100")
    r("MGET k absent")
    r.error("LPOP k")
    r.error("LPOP")
    info = r.info()
    assert (info["keyspace_hits"], info["keyspace_misses"]) == ("1", "1")
    assert info["cmdstat_lpop"].endswith("rejected_calls=1,failed_calls=1")
    assert info["errorstat_WRONGTYPE"] == "count=1"
    assert info["db0"].startswith("keys=1,expires=1,avg_ttl=99")
    r("CONFIG RESETSTAT")
    assert list(r.info("commandstats")) == ["cmdstat_config|resetstat"]
    assert r.info("stats")["keyspace_hits"] == "0"


def test_key_sizes_are_counted_when_asked_for(r):
    r("MSET", "a", "", "b", "12345", "c", "x" * 3000)
    r("RPUSH l 1 2 3")
    assert r.info("keysizes") == {
        "db0_distrib_strings_sizes": "0=1,4=1,2K=1",
        "db0_distrib_lists_items": "2=1",
    }


def test_memory_follows_the_data(r):
    before = int(r.info("memory")["used_memory"])
    r("SET", "k", "x" * 100_000)
    assert 100_000 < r("MEMORY USAGE k") < 101_000
    assert int(r.info("memory")["used_memory"]) - before >= r("MEMORY USAGE k")
    assert r("MEMORY USAGE absent") is None


def test_memory_stats_count_the_backlog_and_the_interpreters(sim, machine, r):
    wait_level(sim, machine, follow(sim, machine))
    r("EVAL", "redis.call('SET', 'k', ARGV[1])", 0, "x" * 5000)
    flat = r("MEMORY STATS")
    stats = dict(zip(flat[::2], flat[1::2], strict=True))
    assert stats[b"replication.backlog"] > 5000
    assert stats[b"script.VMs"] == int(r.info("memory")["used_memory_vm_total"]) > 0


def test_hot_keys_are_ranked_until_the_session_ends(sim, r):
    r("HOTKEYS START METRICS 1 NET COUNT 2 DURATION 1")
    for key in ("hot", "hot", "hot", "warm", "warm", "cold"):
        r("SET", key, "v")
    sim.run_for(1000)
    r("SET", "late", "v" * 1000)
    report = r("HOTKEYS GET")[0]
    assert report[:2] == [b"tracking-active", 0]
    assert report[-2:] == [b"by-net-bytes", [b"hot", 102, b"warm", 70]]


def test_a_write_pause_lets_reads_through(sim, r, other):
    r("CLIENT PAUSE 5000 WRITE")
    other.send("SET k v")
    sim.run_for(1000)
    assert r("GET k") is None
    r("CLIENT UNPAUSE")
    assert other.read(within_ms=100) == b"OK"


def test_a_waiting_client_can_be_released(sim, r, other):
    other_id = other("CLIENT ID")
    assert r(f"CLIENT UNBLOCK {other_id}") == 0
    other.send("BLPOP q 0")
    sim.run_for(10)
    assert b" flags=b " in r(f"CLIENT LIST ID {other_id}")
    assert r(f"CLIENT UNBLOCK {other_id} ERROR") == 1
    with pytest.raises(ReplyError, match="UNBLOCKED"):
        other.read()


def test_kill_needs_every_filter_to_match(sim, r, other):
    other("PING")
    assert r("CLIENT KILL TYPE normal MAXAGE 5") == 0
    sim.run_for(5000)
    assert r("CLIENT KILL TYPE pubsub MAXAGE 5") == 0
    assert r("CLIENT KILL USER default MAXAGE 5") == 1
    assert r("CLIENT KILL SKIPME no") == 1
    sim.run_until(lambda: r.closed and other.closed)


def test_replies_can_be_skipped_and_silenced(r):
    for command in ("CLIENT REPLY SKIP", "INCR n", "INCR n", "CLIENT REPLY OFF", "INCR n"):
        r.send(command)
    assert r.read() == 2
    assert r("CLIENT REPLY ON") == b"OK"
    assert r("GET n") == b"3"


def test_config_set_changes_all_settings_or_none(r):
    assert r.error("CONFIG SET hz 20 maxmemory lots") == (
        "ERR CONFIG SET failed (possibly related to argument 'maxmemory') - "
        "argument must be a memory value"
    )
    assert r("CONFIG GET hz") == [b"hz", b"10"]
    assert "immutable" in r.error("CONFIG SET databases 1")
    assert "protected" in r.error("CONFIG SET dir /")
    assert "not supported" in r.error("CONFIG SET key-memory-histograms yes")


def test_debug_and_modules_are_refused_by_default(sim):
    client = sim.client(sim.node())
    assert client.error("DEBUG SEGFAULT").startswith("ERR DEBUG command not allowed")
    assert client.error("MODULE LOAD x").startswith("ERR MODULE command not allowed")
    assert client("MODULE LIST") == []


def test_a_renamed_command_answers_to_its_new_name_alone(sim):
    client = sim.client(sim.node(rename_command="flushall wipe"))
    assert client.error("FLUSHALL").startswith("ERR unknown command")
    assert client("WIPE") == b"OK"
    assert client("COMMAND INFO flushall") == [None]


def test_every_container_explains_each_of_its_subcommands(machine, r):
    for command in machine.node.engine.commands.by_name.values():
        if command.subcommands and command.name != b"cluster":
            explained = {line.split()[0].lower() for line in r(command.name, "HELP")}
            assert command.subcommands.keys() <= explained, command.name
