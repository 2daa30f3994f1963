"""Ways in which replicated Redis has lost data, diverged or stalled."""

import pytest

from cluster_redis.resp.encode import encode_command
from servers.core.host import Fatal
from tests.redis.durability.kit import contents, follow, restart, syncs, wait_level


def test_a_cut_off_master_acknowledges_only_within_the_lag_bound(sim, machine, r):
    follow(sim, machine)
    r("CONFIG SET min-replicas-to-write 1 min-replicas-max-lag 2")
    sim.isolate(machine)
    assert r("SET k doomed") == b"OK"
    sim.run_for(3000)
    assert r.error("SET k v") == "NOREPLICAS Not enough good replicas to write."
    sim.heal()
    sim.run_for(1500)
    assert r("SET k v") == b"OK"


def test_a_paused_master_does_not_wake_up_acknowledging(sim, machine, r):
    replica = follow(sim, machine)
    r("CONFIG SET min-replicas-to-write 1 min-replicas-max-lag 2")
    sim.isolate(replica)
    machine.pause()
    r.send("SET k v")
    sim.run_for(5000)
    machine.resume()
    assert r.error("PING").startswith("NOREPLICAS")


def test_wait_counts_copies_and_promises_no_more(sim, machine, r):
    near, far = follow(sim, machine), follow(sim, machine)
    sim.partition(machine, far)
    r("SET k v")
    assert r("WAIT 2 500") == 1
    machine.kill()
    assert sim.client(near)("GET k") == b"v"
    sim.client(far)("REPLICAOF NO ONE")
    sim.client(near)("REPLICAOF", far.ip, 6379)
    wait_level(sim, far, near)
    assert sim.client(near)("GET k") is None


def test_an_ack_beyond_the_stream_vouches_for_nothing_later(sim, machine, r):
    liar = sim.dial(r.probe.link.peer)
    liar.send(encode_command([b"PSYNC", b"?", b"-1"]))
    sim.run_until(lambda: liar.received)
    liar.send(encode_command([b"REPLCONF", b"ACK", b"999999"]))
    sim.run_for(50)
    r("SET k v")
    assert r("WAIT 1 100") == 0


def test_a_killed_master_comes_back_with_its_data_and_wipes_no_replica(sim):
    master = sim.node(save=None)
    replica = follow(sim, master)
    sim.client(master)("SET k v")
    restart(sim, master)
    wait_level(sim, master, replica)
    assert (sim.client(replica)("GET k"), syncs(master)) == (b"v", (0, 1))


def test_the_old_id_is_honoured_only_up_to_the_promotion(sim, machine, r):
    replica = follow(sim, machine)
    sim.isolate(replica)
    promoted = sim.client(replica)
    promoted("REPLICAOF NO ONE")
    r("SET old 1")
    for _ in range(5):
        promoted("INCR new")
    sim.heal()
    r("REPLICAOF", replica.ip, 6379)
    wait_level(sim, replica, machine)
    assert (r("KEYS *"), syncs(replica)) == ([b"new"], (1, 0))


def test_a_link_that_breaks_at_any_byte_applies_each_command_once(sim, machine, r):
    middle = follow(sim, machine)
    end = follow(sim, middle)
    r("SET n 0")
    transaction = [[b"MULTI"], [b"INCR", b"n"], [b"INCR", b"n"], [b"EXEC"]]
    stream = b"".join(map(encode_command, transaction))
    for size in range(1, len(stream)):
        wait_level(sim, machine, middle)
        sim.partition(machine, middle)
        for argv in transaction:
            r(*argv)
        middle.node.replication.follower.link.on_data(stream[:size])
        sim.client(middle)("CLIENT KILL TYPE master")
        sim.heal()
    wait_level(sim, machine, middle, end)
    assert sim.client(end)("GET n") == r("GET n")
    assert syncs(machine)[0] == syncs(middle)[0] == 1


def test_pings_count_towards_the_offset_on_every_node_and_on_disk(sim):
    master = sim.node(repl_ping_replica_period=1, appendonly="yes")
    middle = follow(sim, master, repl_ping_replica_period=1)
    end = follow(sim, middle)
    sim.run_for(5500)
    assert [node.node.replication.offset() for node in (master, middle, end)] == [5 * 14] * 3
    restart(sim, master)
    wait_level(sim, master, middle, end)
    assert syncs(master) == (0, 1)


def test_the_output_limit_is_never_below_the_backlog(sim, machine, r):
    replica = follow(sim, machine)
    r("CONFIG", "SET", "client-output-buffer-limit", "replica 1000 0 0")
    r("SET", "k", bytes(500_000))
    wait_level(sim, machine, replica)
    assert syncs(machine) == (1, 0)


def test_one_value_above_the_output_limit_costs_one_full_sync(sim, machine, r):
    replica = follow(sim, machine)
    r("CONFIG", "SET", "client-output-buffer-limit", "replica 1000 0 0", "repl-backlog-size", 20000)
    r("SET", "k", sim.rng.randbytes(2_000_000))
    wait_level(sim, machine, replica)
    r("SET small 1")
    assert r("WAIT 1 0") == 1
    assert syncs(machine) == (2, 0)


def test_a_sync_that_writes_outrun_says_so(sim, machine, r):
    r("CONFIG", "SET", "client-output-buffer-limit", "replica 1000 0 0", "repl-backlog-size", 20000)
    r("CONFIG SET rdb-key-save-delay 1000000")
    r("SET k v")
    replica = sim.node(replicaof=f"{machine.ip} 6379")
    sim.run_until(lambda: machine.node.replication.replicas)
    r("SET", "k", bytes(50_000))
    assert any("Writes outgrew client-output-buffer-limit" in line for line in machine.log)
    wait_level(sim, machine, replica)


def test_a_clean_shutdown_lets_a_lagging_replica_catch_up(sim, machine, r):
    replica = follow(sim, machine)
    sim.isolate(replica)
    r("SET k v")
    machine.terminate()
    sim.run_for(3000)
    assert machine.running
    sim.heal()
    sim.run_until(lambda: not machine.running, 1000)
    assert sim.client(replica)("GET k") == b"v"


def test_a_replica_on_which_a_command_fails_resyncs_loudly(sim, machine, r):
    replica = follow(sim, machine)
    r("DEBUG REPLICATE SET k drifted")
    r("RPUSH k a")
    sim.run_until(lambda: syncs(machine) == (2, 0))
    wait_level(sim, machine, replica)
    assert sim.client(replica)("LRANGE k 0 -1") == [b"a"]
    assert any("'RPUSH' from the master failed with WRONGTYPE" in line for line in replica.log)


def test_a_replica_that_cannot_write_its_log_stops(sim, machine, r):
    replica = follow(sim, machine, appendonly="yes")
    replica.disk.full = True
    r.send("SET k v")
    with pytest.raises(Fatal, match="Replica was unable to write its AOF"):
        sim.run_for(100)


def test_clocks_and_chance_do_not_make_copies_differ(sim):
    master = sim.node(appendonly="yes")
    replica = follow(sim, master)
    replica.skew_ms = -3_600_000
    r = sim.client(master)
    for command in [
        "SET timed v EX 100",
        "SET brief v PX 5",
        "SADD set a b c d e f",
        "SPOP set 3",
        "EXPIRE set 50",
        "XADD stream * f v",
        "INCRBYFLOAT float 0.1",
        "HSET hash f v g w",
        "HEXPIRE hash 100 FIELDS 1 f",
    ]:
        r(command)
    r("RESTORE", "restored", 9000, r("DUMP set"))
    r("EVAL", "redis.call('SET', 'time', redis.call('TIME')[2] .. math.random())", 0)
    sim.run_for(500)
    expected = contents(r)
    assert contents(sim.client(replica)) == contents(restart(sim, master)) == expected
