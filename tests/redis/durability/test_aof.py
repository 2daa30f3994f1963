"""The append-only file under kills, power cuts, failing disks and damage."""

import re
from contextlib import suppress

import pytest

from cluster_redis.resp.encode import encode_command
from servers.core.host import Fatal
from tests.redis.durability.kit import (
    FOLDER,
    MANIFEST,
    contents,
    fill,
    last_increment,
    restart,
    wait_for_jobs,
)
from tests.redis.harness import RedisSim, ReplyError, seeds


@pytest.fixture
def machine(sim):
    return sim.node(appendonly="yes", enable_debug_command="yes")


def commands(*lines):
    return b"".join(encode_command(line.encode().split()) for line in lines)


def test_every_type_survives_a_kill(sim, machine, r):
    fill(r)
    before = contents(r)
    assert contents(restart(sim, machine)) == before


@pytest.mark.parametrize(("preamble", "base"), [("yes", "1.base.rdb"), ("no", "1.base.aof")])
def test_every_type_survives_a_rewrite(sim, machine, r, preamble, base):
    fill(r)
    r("CONFIG", "SET", "aof-use-rdb-preamble", preamble)
    r("BGREWRITEAOF")
    r("APPEND string !")
    before = contents(r)
    wait_for_jobs(sim, machine)
    names = [name.removeprefix("appendonly.aof.") for name in machine.disk.names(FOLDER)]
    assert names == [base, "2.incr.aof", "manifest"]
    assert contents(restart(sim, machine)) == before


def test_the_log_is_rewritten_once_it_has_outgrown_its_base(sim, machine, r):
    r("CONFIG SET auto-aof-rewrite-min-size 2000")
    for _ in range(200):
        r("INCR n")
    sim.run_for(300)
    assert int(r.info()["aof_rewrites"]) > 0
    assert int(r.info()["aof_current_size"]) == machine.node.persistence.aof.folder.size() < 2000
    assert restart(sim, machine)("GET n") == b"200"


@pytest.mark.parametrize("switch", ["CONFIG SET appendonly yes", "BGREWRITEAOF"])
def test_a_rewrite_asked_for_inside_a_transaction_counts_its_writes_once(sim, switch):
    machine = sim.node(appendonly="yes" if switch == "BGREWRITEAOF" else "no")
    r = sim.client(machine)
    for command in ["MULTI", "INCR n", switch, "INCR n", "EXEC"]:
        r(command)
    wait_for_jobs(sim, machine)
    assert restart(sim, machine, appendonly="yes")("GET n") == b"2"


def test_a_key_that_has_expired_since_is_replayed_as_it_was(sim, machine, r):
    r("SET n 5 PX 1000")
    r("INCR n")
    r("PERSIST n")
    machine.kill()
    sim.run_for(5000)
    assert restart(sim, machine)("GET n") == b"6"


def test_a_woken_client_hears_nothing_before_the_write_is_synced(sim, machine, r):
    r("CONFIG SET appendfsync always")
    machine.disk.sync_delay_ms = (500, 500)
    waiter = sim.client(machine)
    waiter.send("BLMOVE from to LEFT LEFT 0")
    sim.run_until(lambda: machine.node.engine.blocking.waiters)
    r.send("RPUSH from job")
    assert waiter.read() == b"job"
    machine.power_cut()
    assert restart(sim, machine)("LRANGE to 0 -1") == [b"job"]


def test_waitaof_answers_once_the_write_would_survive_a_power_cut(sim, machine, r):
    r("SET k v")
    assert r("WAITAOF 1 0 0") == [1, 0]
    machine.power_cut()
    r = restart(sim, machine)
    assert r("GET k") == b"v"
    r("CONFIG SET appendfsync no")
    r("SET k w")
    assert r("WAITAOF 1 0 3000") == [0, 0]


@pytest.mark.parametrize("seed", seeds(40))
def test_a_power_cut_at_any_disk_step_keeps_what_was_promised(seed):
    sim = RedisSim(seed)
    policy = sim.rng.choice(["always", "everysec"])
    machine = sim.node(appendfsync=policy, save=None)
    promised = sent = 0
    for _ in range(4):
        r = sim.client(machine)
        machine.power_cut_at_disk_step(sim.rng.randint(1, 40))
        with suppress(TimeoutError):
            while True:
                sent += 1
                length = r("RPUSH", "log", sent, within_ms=100)
                chore = sim.rng.choice(["BGREWRITEAOF", "BGSAVE", "SAVE", "WAITAOF 1 0 0", "PING"])
                promised = length if policy == "always" else promised
                with suppress(ReplyError):
                    r(chore, within_ms=1500)
                    promised = length if chore in ("SAVE", "WAITAOF 1 0 0") else promised
        items = restart(sim, machine)("LRANGE log 0 -1")
        assert len(items) >= promised
        assert items == [b"%d" % (n + 1) for n in range(len(items))]
        sent = len(items)


def test_a_full_disk_acknowledges_nothing_and_is_recovered_from(sim, machine, r):
    r("SET stored 1")
    reader = sim.client(machine)
    machine.disk.full = True
    with pytest.raises(ConnectionError):
        r("SET unacknowledged 2")
    assert reader.error("SET refused 3") == (
        "MISCONF Errors writing to the AOF file: No space left on device"
    )
    assert reader("GET stored") == b"1"
    sim.run_for(1000)
    machine.disk.full = False
    sim.run_for(200)
    assert reader("SET later 4") == b"OK"
    assert restart(sim, machine)("MGET stored refused later") == [b"1", None, b"4"]


def test_after_a_failed_fsync_only_a_new_file_is_trusted(sim, machine, r):
    machine.disk.failing_syncs = True
    r("SET k v")
    sim.run_for(3000)
    assert r.error("SET k w") == "MISCONF Errors writing to the AOF file: Input/output error"
    assert r("WAITAOF 1 0 10") == [0, 0]
    machine.disk.failing_syncs = False
    assert r("WAITAOF 1 0 0") == [1, 0]
    assert r("SET j v") == b"OK"
    assert "appendonly.aof.1.incr.aof" not in machine.disk.names(FOLDER)
    assert restart(sim, machine)("MGET k j") == [b"v", b"v"]


@pytest.mark.parametrize("fault", ["full", "failing_syncs"])
def test_a_node_that_must_sync_every_write_stops_when_it_cannot(sim, machine, r, fault):
    r("CONFIG SET appendfsync always")
    setattr(machine.disk, fault, True)
    with pytest.raises(Fatal, match="fsync policy is 'always'"):
        r("SET k v")
    assert not r.has_reply()


def test_a_log_that_cannot_be_started_costs_no_data(sim):
    machine = sim.node(appendfsync="always")
    r = sim.client(machine)
    r("SET k v")
    machine.disk.full = True
    r("CONFIG SET appendonly yes")
    assert r.error("SET k w").startswith("MISCONF")
    assert r.error("SHUTDOWN") == "ERR Errors trying to SHUTDOWN. Check logs."
    machine.disk.full = False
    assert r("WAITAOF 1 0 0") == [1, 0]
    assert restart(sim, machine, appendonly="yes")("GET k") == b"v"


def test_a_tail_torn_anywhere_is_dropped_by_whole_transactions(sim, machine, r):
    r("SET a 0")
    path = last_increment(machine)
    kept = len(machine.disk.read(path))
    for command in ["MULTI", "INCR a", "INCR b", "EXEC"]:
        r(command)
    data = machine.disk.read(path)
    executed = data.index(b"EXEC\r\n") + 6
    for size in range(kept, len(data), 3):
        machine.kill()
        machine.disk.put(path, data[:size] + bytes(size % 2))
        restart(sim, machine)("INCR c")
        expected = [b"1", b"1", b"1"] if size >= executed else [b"0", None, b"1"]
        assert restart(sim, machine)("MGET a b c") == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"first", b"firsT"),
        (b"SET", b"#ET"),
        (b"$5\r\nfirst", b"$9999\r\nfirst"),
        (b"*3\r\n", b"x3\r\n"),
    ],
)
def test_other_damage_stops_start_up_with_the_file_and_offset(sim, machine, r, old, new):
    r("SET a first")
    r("SET b second")
    path = last_increment(machine)
    damaged = machine.disk.read(path).replace(old, new, 1)
    machine.disk.put(path, damaged)
    with pytest.raises(Fatal, match=rf"{path}, at offset (\d+)") as failure:
        restart(sim, machine)
    assert machine.disk.read(path) == damaged
    offset = int(str(failure.value).split("offset ")[1].split(":")[0])
    machine.disk.put(path, damaged[:offset])
    assert restart(sim, machine)("DBSIZE") == 0


def test_a_command_can_be_edited_out_by_reopening_its_checksum(sim, machine, r):
    for command in ["SET a 1", "DEL a", "SET b 2"]:
        r(command)
    path = last_increment(machine)
    edited = re.sub(rb"\*2\s+\$3\s+DEL[^#]+#AT.*", b"#OPEN", machine.disk.read(path))
    machine.disk.put(path, edited)
    assert restart(sim, machine)("MGET a b") == [b"1", b"2"]


def test_aof_load_truncated_no_refuses_a_torn_tail(sim, machine, r):
    machine.disk.put(last_increment(machine), commands("SET a 1", "SET b 2")[:-3])
    with pytest.raises(Fatal, match="offset 27: unexpected end of file"):
        restart(sim, machine, appendonly="yes", aof_load_truncated="no")


def test_a_small_damaged_tail_can_be_allowed(sim, machine, r):
    machine.disk.put(last_increment(machine), commands("SET a 1") + b"garbage")
    with pytest.raises(Fatal, match="offset 27"):
        restart(sim, machine)
    r = restart(sim, machine, appendonly="yes", aof_load_corrupt_tail_max_size=10)
    assert r("GET a") == b"1"


@pytest.mark.parametrize(
    ("manifest", "reason"),
    [
        (b"file gone.aof seq 1 type i\n", "gone.aof is listed"),
        (b"file ../a seq 1 type i\n", "line 1 names a path"),
        (b"file a seq x type i\n", "line 1 is not a valid entry"),
        (b"file a seq 1 type i\nfile b seq 2 type i\n", "is not the last"),
    ],
)
def test_a_log_with_missing_history_stops_start_up(sim, machine, manifest, reason):
    machine.disk.put(f"{FOLDER}/a", commands("SET a 1")[:-1])
    machine.disk.put(f"{FOLDER}/b", commands("SET b 1"))
    machine.disk.put(MANIFEST, manifest)
    with pytest.raises(Fatal, match=reason):
        restart(sim, machine)


def test_the_single_file_of_redis_6_is_taken_over(sim):
    machine = sim.node(appendonly="yes", boot=False)
    machine.disk.put("/data/appendonly.aof", commands("SET a 1", "INCR a"))
    assert restart(sim, machine)("INCR a") == 3
    assert restart(sim, machine)("GET a") == b"3"
    assert machine.disk.names("/data") == ["appendonlydir"]
