"""Full and partial syncs, chains, roles and the commands that wait for replicas."""

from random import Random

import pytest

from cluster_redis.replication.backlog import Backlog
from tests.redis.durability.kit import (
    SNAPSHOT,
    contents,
    fill,
    follow,
    restart,
    syncs,
    wait_level,
)


def test_the_backlog_gives_back_any_suffix_and_stays_near_its_limit():
    rng, stream, backlog = Random(0), b"", Backlog(0, 50_000)
    for _ in range(300):
        data = rng.randbytes(rng.choice([1, 100, 5000, 5000, 200_000]))
        stream = stream[-300_000:] + data
        backlog.append(data)
        assert min(backlog.end, 50_000) <= backlog.end - backlog.start <= 120_000
        wanted = rng.randint(0, backlog.end - backlog.start)
        assert backlog.since(backlog.end - wanted) == stream[len(stream) - wanted :]


@pytest.mark.parametrize(
    ("diskless_sync", "settings"),
    [
        ("yes", {"appendonly": "yes"}),
        ("yes", {"repl_diskless_load": "swapdb"}),
        ("no", {"repl_diskless_load": "disabled"}),
    ],
)
def test_a_full_sync_and_the_stream_carry_every_type(sim, machine, r, diskless_sync, settings):
    r("CONFIG", "SET", "repl-diskless-sync", diskless_sync)
    streamed = follow(sim, machine, **settings)
    fill(r)
    r("SET", "incompressible", Random(0).randbytes(1 << 20))
    synced = follow(sim, machine, **settings)
    wait_level(sim, machine, streamed)
    assert contents(sim.client(synced)) == contents(sim.client(streamed)) == contents(r)
    assert machine.disk.names("/data") == []
    if "swapdb" in settings.values():
        assert synced.disk.names("/data") == []
    else:
        machine.kill()
        assert restart(sim, synced)("STRLEN incompressible") == 1 << 20


def test_writes_during_a_full_sync_follow_it(sim, machine, r):
    r("CONFIG SET rdb-key-save-delay 3000000")
    r("SELECT 3")
    r("INCR n")
    replica = sim.node(replicaof=f"{machine.ip} 6379", repl_timeout=5)
    sim.run_until(lambda: machine.node.replication.replicas)
    r("INCR n")
    assert r("WAIT 1 100") == 0
    assert r("WAIT 1 0") == 1
    assert contents(sim.client(replica)) == contents(r)


def test_a_diskless_sync_needs_no_disk_at_either_end(sim, machine, r):
    r("SET", "k", bytes(1 << 20))
    replica = sim.node(repl_diskless_load="on-empty-db")
    machine.disk.full = replica.disk.full = True
    sim.client(replica)("REPLICAOF", machine.ip, 6379)
    wait_level(sim, machine, replica)
    assert sim.client(replica)("STRLEN k") == 1 << 20


def test_a_sync_that_breaks_off_leaves_the_old_data(sim, machine, r):
    r("CONFIG SET rdb-key-save-delay 3000000")
    r("SET theirs 1")
    replica = sim.node(appendonly="yes")
    client = sim.client(replica)
    client("SET mine 1")
    client("REPLICAOF", machine.ip, 6379)
    sim.run_for(1000)
    assert client("ROLE")[3] == b"sync"
    machine.kill()
    assert client("KEYS *") == restart(sim, replica)("KEYS *") == [b"mine"]


def test_a_short_break_costs_a_partial_resync_and_a_long_one_a_full(sim, machine, r):
    r("CONFIG SET repl-backlog-size 20000")
    replica = follow(sim, machine)
    for size, expected in [(100, (1, 1)), (100_000, (2, 1))]:
        sim.isolate(replica)
        r("CLIENT KILL TYPE replica")
        r("SET", "k", bytes(size))
        sim.heal()
        wait_level(sim, machine, replica)
        assert syncs(machine) == expected
        assert sim.client(replica)("STRLEN k") == size


@pytest.mark.parametrize("settings", [{"appendonly": "yes"}, {"save": "3600 1"}])
def test_either_end_restarts_without_a_full_sync(sim, settings):
    master = sim.node(**settings)
    replica = follow(sim, master, **settings)
    for node in (replica, master, replica):
        r = sim.client(master)
        r("SELECT 3")
        r("INCR n")
        wait_level(sim, master, replica)
        node.terminate()
        sim.run_until(lambda node=node: not node.running)
        if node is replica:
            r("INCR n")
        node.boot()
        wait_level(sim, master, replica)
    assert syncs(master) == (0, 2)
    assert contents(sim.client(replica))[3, b"n"] == (b"5", -1)


def test_a_chain_follows_a_promotion_without_a_full_sync(sim, machine, r):
    middle = follow(sim, machine)
    r("SELECT 3")
    r("INCR n")
    end = follow(sim, middle)
    r("INCR n")
    wait_level(sim, machine, middle, end)
    promoted = sim.client(middle)
    promoted("REPLICAOF NO ONE")
    promoted("SET k v")
    r("REPLICAOF", middle.ip, 6379)
    wait_level(sim, middle, machine, end)
    assert syncs(middle) == (1, 2)
    assert contents(sim.client(end)) == contents(r) == contents(promoted)


def test_a_replica_is_read_only_and_may_refuse_stale_reads(sim, machine):
    client = sim.client(follow(sim, machine, replica_serve_stale_data="no"))
    assert client.error("SET k v") == "READONLY You can't write against a read only replica."
    assert client("GET k") is None
    machine.kill()
    sim.run_for(100)
    assert client.error("GET k").startswith("MASTERDOWN")
    assert client.info()["master_link_status"] == "down"


def test_a_replica_whose_writes_are_paused_holds_the_stream_back(sim, machine, r):
    client = sim.client(follow(sim, machine))
    client("CLIENT PAUSE 1000 WRITE")
    r("SET k v")
    assert (r("WAIT 1 500"), client("GET k")) == (0, None)
    assert (r("WAIT 1 0"), client("GET k")) == (1, b"v")


def test_a_writable_replica_expires_only_its_own_keys(sim, machine, r):
    replica = follow(sim, machine, replica_read_only="no")
    client = sim.client(replica)
    r("SET theirs v PX 500")
    wait_level(sim, machine, replica)
    client("SET mine v PX 500")
    machine.pause()
    sim.run_for(1000)
    assert (client("DBSIZE"), client("EXISTS theirs")) == (1, 0)


def test_a_replica_logs_in_as_its_masteruser(sim, machine, r):
    r("ACL SETUSER copier on >s3cret +psync +replconf +ping")
    r("CONFIG SET requirepass other")
    replica = sim.node(replicaof=f"{machine.ip} 6379", masteruser="copier", masterauth="wr0ng")
    sim.run_for(3000)
    assert not replica.node.replication.link_up
    sim.client(replica)("CONFIG SET masterauth s3cret")
    wait_level(sim, machine, replica)
    assert not [line for line in sim.trace if "s3cret" in line or "wr0ng" in line]
    assert sim.client(machine).error("PSYNC ? -1").startswith("NOAUTH")


def test_an_announced_address_cannot_forge_info_lines(r):
    assert "not an address" in r.error("REPLCONF", "ip-address", "1.1.1.1\r\nrole:slave")


def test_becoming_a_replica_interrupts_blocked_clients(sim, machine, r):
    waiter = sim.client(machine)
    waiter.send("BLPOP q 0")
    sim.run_until(lambda: machine.node.engine.blocking.waiters)
    r("REPLICAOF 10.9.9.9 6379")
    assert waiter.error("PING").startswith("UNBLOCKED force unblock")


def test_waitaof_counts_replicas_that_have_synced_their_log(sim, machine, r):
    logging = follow(sim, machine, appendonly="yes")
    follow(sim, machine)
    r("SET k v")
    assert r("WAITAOF 0 2 3000") == [0, 1]
    logging.power_cut()
    machine.kill()
    assert restart(sim, logging)("GET k") == b"v"


def test_an_eager_replica_acknowledges_only_what_it_has_synced(sim, machine, r):
    replica = follow(sim, machine, appendonly="yes", appendfsync="always")
    replica.node.replication.eager_acks = True
    replica.disk.sync_delay_ms = (300, 300)
    r("SET k v")
    master, started_ms = machine.node.replication, sim.now_ms
    sim.run_until(lambda: master.replicas[0].acked_offset == master.offset())
    assert 295 <= sim.now_ms - started_ms < 320


@pytest.mark.parametrize(
    ("policy", "clean", "suspect"),
    [("everysec", True, False), ("everysec", False, True), ("always", False, False)],
)
def test_a_restart_knows_whether_it_may_have_lost_writes(sim, machine, policy, clean, suspect):
    replica = follow(sim, machine, appendonly="yes", appendfsync=policy)
    sim.run_for(200)
    machine.kill()
    if clean:
        replica.terminate()
        sim.run_until(lambda: not replica.running)
    restart(sim, replica)
    assert replica.node.replication.may_have_lost_writes == suspect


def test_failover_swaps_roles_and_loses_no_write(sim, machine, r):
    replica = follow(sim, machine)
    replica.pause()
    r("SET k v")
    r("FAILOVER")
    writer = sim.client(machine)
    writer.send("SET k late")
    sim.run_for(1000)
    assert r.info()["master_failover_state"] == "waiting-for-sync"
    replica.resume()
    assert writer.error("PING").startswith("READONLY")
    assert (sim.client(replica)("GET k"), syncs(replica)) == (b"v", (0, 1))


@pytest.mark.parametrize("cause", ["timeout", "abort", "refusal"])
def test_a_failover_that_cannot_finish_leaves_the_master_serving(sim, machine, r, cause):
    replica = follow(sim, machine)
    if cause == "refusal":
        sim.client(replica)("ACL SETUSER default -psync")
    else:
        replica.pause()
    r("SET k v")
    r("FAILOVER TIMEOUT 500" if cause == "timeout" else "FAILOVER")
    if cause == "abort":
        r("FAILOVER ABORT")
    sim.run_until(lambda: any("FAILOVER aborted" in line for line in machine.log))
    assert r("SET k w") == b"OK"
    replica.resume()
    wait_level(sim, machine, replica)


def test_an_idle_backlog_is_freed_with_its_id(sim, machine, r):
    r("CONFIG SET repl-backlog-ttl 5")
    replica = follow(sim, machine, save="1 1")
    sim.run_until(lambda: replica.disk.exists(SNAPSHOT))
    replica.kill()
    sim.run_for(7000)
    r("SET unrecorded 1")
    replica.boot()
    wait_level(sim, machine, replica)
    assert sim.client(replica)("GET unrecorded") == b"1"
