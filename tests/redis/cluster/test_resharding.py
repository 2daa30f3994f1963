"""Moving slots key by key and atomically, while either end fails."""

import pytest

from cluster_redis.cluster import wire
from cluster_redis.keyspace.slots import key_slot
from tests.redis.cluster.harness import TIMEOUT_MS, ClusterSim, contents, myself, topology
from tests.redis.cluster.impostor import compose, deliver
from tests.redis.harness import PORT, RedisSim

KEYS = [b"{b}1", b"{b}2"]
SLOT = key_slot(b"b")


def half_moved(sim, target=None):
    """The first key is on the target, and the second still on the source."""
    source, target = sim.masters[0], target or sim.masters[1]
    for key in KEYS:
        sim.call(source, "SET", key, key)
    sim.open_slot(SLOT, source, target)
    sim.migrate(source, target, KEYS[0])
    sim.settle()
    return source, target


def replace(sim, master, replica):
    master.kill()
    sim.wait_for_promotion(replica)
    sim.settle()
    return replica


def restart(machine):
    machine.power_cut()
    machine.boot()


def task_of(sim, machine):
    fields = sim.call(machine, "CLUSTER MIGRATION STATUS ALL")[0]
    return dict(zip(fields[::2], fields[1::2], strict=True))


@pytest.mark.parametrize("end", ["source", "target"])
def test_a_move_goes_on_after_a_failover_at_either_end(either_cluster, end):
    sim = either_cluster
    source, target = half_moved(sim)
    if end == "source":
        source = replace(sim, source, sim.replicas[0][0])
    else:
        target = replace(sim, target, sim.replicas[1][0])
    assert sim.error(source, "GET", KEYS[0]) == f"ASK {SLOT} {target.ip}:{PORT}"
    assert [sim.route("GET", key) for key in KEYS] == KEYS
    sim.close_slot(SLOT, source, target)
    sim.settle()
    assert sorted(contents(target)) == KEYS and not contents(source)


def with_a_cut_off_replica():
    sim = ClusterSim(appendonly="yes", appendfsync="always")
    sim.call(sim.masters[0], "SET", KEYS[0], "old")
    sim.settle()
    sim.partition(sim.masters[0], sim.replicas[0][0])
    return sim, *sim.masters[:2], sim.replicas[0][0]


def force_failover(sim, master, replica):
    master.kill()
    sim.call(replica, "CLUSTER FAILOVER FORCE")
    sim.wait_for_promotion(replica)
    sim.settle()


@pytest.mark.parametrize("restarts", ["never", "before the move", "after the move"])
def test_a_successor_drops_the_keys_of_a_slot_that_moved_while_it_was_cut_off(restarts):
    sim, source, target, successor = with_a_cut_off_replica()
    if restarts == "before the move":
        successor.kill()
        successor.boot()
    sim.move_slot(SLOT, source, target)
    sim.run_until(lambda: topology(successor).owners[SLOT].id == sim.ids[target])
    if restarts == "after the move":
        restart(successor)
    assert contents(successor)
    force_failover(sim, source, successor)
    assert not contents(successor)
    assert sim.route("GET", KEYS[0]) == b"old"
    restart(successor)
    sim.settle()
    assert not sim.open_slots()


def test_a_state_from_before_the_move_does_not_make_a_replica_forget_it():
    sim, source, target, successor = with_a_cut_off_replica()
    sim.open_slot(SLOT, source, target)
    move_log = source.node.cluster.resharding.move_log
    delayed = move_log.state()
    sim.close_slot(SLOT, source, target)
    sim.run_until(lambda: topology(successor).owners[SLOT].id == sim.ids[target])
    successor.node.cluster.resharding.move_log.adopt(delayed)
    force_failover(sim, source, successor)
    assert not contents(successor)


def test_a_restarted_successor_keeps_the_keys_of_a_slot_that_is_coming_back():
    sim = ClusterSim(appendonly="yes", appendfsync="always")
    (home, away, _), (successor,) = sim.masters, sim.replicas[0]
    sim.call(home, "SET", KEYS[0], "only copy")
    sim.move_slot(SLOT, home, away)
    sim.run_until(lambda: topology(successor).moves.given)
    sim.call(successor, "CLUSTER SAVECONFIG")
    sim.open_slot(SLOT, away, home)
    sim.migrate(away, home, KEYS[0])
    home.kill()
    restart(successor)
    force_failover(sim, home, successor)
    assert sim.route("GET", KEYS[0]) == b"only copy"


def test_a_target_without_slots_is_replaced_and_a_new_replica_learns_of_the_move(either_cluster):
    sim = either_cluster
    source, target = half_moved(sim, sim.join())
    successor = replace(sim, target, sim.join(target))
    assert [sim.route("GET", key) for key in KEYS] == KEYS
    sim.close_slot(SLOT, source, successor)
    assert sorted(contents(successor)) == KEYS


@pytest.mark.parametrize("after_ms", [1, 3, 5, 8])
def test_a_target_that_dies_while_taking_a_slot_does_not_take_it_to_the_grave(after_ms):
    sim = ClusterSim(after_ms)
    source, target = half_moved(sim)
    sim.migrate(source, target, KEYS[1])
    sim.admin(target).send("CLUSTER", "SETSLOT", SLOT, "NODE", sim.ids[target])
    sim.run_for(after_ms)
    target.power_cut()
    sim.wait_for_promotion(*sim.replicas[1])
    sim.settle()
    assert [sim.route("GET", key) for key in KEYS] == KEYS


def test_a_target_tells_its_replica_before_anyone_else(cluster):
    source, target = half_moved(cluster)
    cluster.migrate(source, target, KEYS[1])
    cluster.replicas[1][0].pause()
    cluster.admin(target).send("CLUSTER", "SETSLOT", SLOT, "NODE", cluster.ids[target])
    cluster.run_for(TIMEOUT_MS // 2)
    assert topology(source).owners[SLOT] is myself(source)
    cluster.replicas[1][0].resume()
    cluster.run_until(lambda: topology(source).owners[SLOT].id == cluster.ids[target], 20)


def test_a_pipeline_of_setslot_costs_one_round_trip_to_the_replica(either_cluster):
    sim = either_cluster
    source, target = sim.masters[:2]
    operator, before = sim.admin(target), target.node.replication.offset()
    for slot in range(1000):
        operator.send("CLUSTER", "SETSLOT", slot, "IMPORTING", sim.ids[source])
    began_ms = sim.now_ms
    assert [operator.read() for _ in range(1000)] == [b"OK"] * 1000
    assert sim.now_ms - began_ms < 20 and target.node.replication.offset() - before < 1000
    sim.settle()
    assert len(topology(sim.replicas[1][0]).moves.importing) == 1000


def test_under_sync_replication_setslot_answers_once_the_replica_knows(sync_cluster):
    sim = sync_cluster
    source, target = sim.masters[:2]
    sim.replicas[1][0].pause()
    sim.admin(target).send("CLUSTER", "SETSLOT", SLOT, "IMPORTING", sim.ids[source])
    sim.run_for(TIMEOUT_MS // 2)
    assert not sim.admin(target).has_reply()
    sim.replicas[1][0].resume()
    assert sim.admin(target).read(within_ms=20) == b"OK"


def test_a_successor_takes_a_slot_that_the_source_alone_was_told_to_give(cluster):
    source, target = half_moved(cluster)
    cluster.migrate(source, target, KEYS[1])
    cluster.call(source, "CLUSTER", "SETSLOT", SLOT, "NODE", cluster.ids[target])
    successor = replace(cluster, target, cluster.replicas[1][0])
    assert [cluster.call(successor, "GET", key) for key in KEYS] == KEYS


def test_migrate_keeps_a_key_until_the_targets_replica_has_it(either_cluster):
    sim = either_cluster
    source, target = half_moved(sim)
    sim.partition(target, sim.replicas[1][0])
    assert sim.error(source, "MIGRATE", target.ip, PORT, KEYS[1], 0, 300).startswith("IOERR")
    target.power_cut()
    sim.wait_for_promotion(*sim.replicas[1])
    sim.settle()
    assert [sim.route("GET", key) for key in KEYS] == KEYS


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_migrate_that_times_out_leaves_the_key_on_the_source(cluster, lost):
    source, target = half_moved(cluster)
    cluster.partition(*((source, target) if lost == "request" else (target, source)), one_way=True)
    error = cluster.error(source, "MIGRATE", target.ip, PORT, KEYS[1], 0, 200)
    assert error == "IOERR error or timeout reading to target instance"
    assert cluster.call(source, "APPEND", KEYS[1], "!") == 5
    assert (KEYS[1] in contents(target)) is (lost == "reply")


@pytest.mark.parametrize("deleted", ["before", "after"])
@pytest.mark.parametrize("survivor", ["master", "replica"])
def test_a_restart_does_not_forget_that_a_deleted_key_has_a_copy_on_the_target(deleted, survivor):
    sim = ClusterSim(sync=True, appendonly="yes", appendfsync="always")
    source, target = half_moved(sim)
    (replica,) = sim.replicas[0]
    sim.partition(target, source, one_way=True)
    sim.admin(source).send("MIGRATE", target.ip, PORT, KEYS[1], 0, 100)
    sim.run_until(lambda: KEYS[1] in contents(target))
    if deleted == "before":
        assert sim.client(source)("DEL", KEYS[1]) == 1
    if survivor == "replica":
        source.power_cut()
        source = replica
    restart(source)
    sim.heal()
    sim.wait_for_promotion(source)
    sim.settle()
    if deleted == "after":
        assert sim.call(source, "DEL", KEYS[1]) == 1
    sim.close_slot(SLOT, source, target)
    assert list(contents(target)) == [KEYS[0]]


@pytest.mark.parametrize("step", range(1, 9))
def test_a_restart_does_not_take_a_moved_key_for_a_deleted_one(step):
    sim = ClusterSim(sync=True, appendonly="yes", appendfsync="always")
    source, target = half_moved(sim)
    source.power_cut_at_disk_step(step)
    sim.admin(source).send("MIGRATE", target.ip, PORT, KEYS[1], 0, 100)
    sim.run_for(40)
    restart(source)
    sim.settle()
    sim.close_slot(SLOT, sim.owner_of(SLOT), target)
    assert sorted(contents(target)) == KEYS


@pytest.mark.parametrize("is_closed", [False, True], ids=["open slot", "closed slot"])
def test_a_migrate_that_arrives_after_its_successors_overwrites_nothing(sync_cluster, is_closed):
    sim = sync_cluster
    old, target = half_moved(sim)
    sim.partition(old, target)
    sim.admin(old).send("MIGRATE", target.ip, PORT, KEYS[1], 0, 60_000, "REPLACE")
    sim.run_for(50)
    (source,) = sim.replicas[0]
    old.kill()
    sim.wait_for_promotion(source)
    sim.run_for(50)
    sim.migrate(source, target, KEYS[1])
    if is_closed:
        sim.close_slot(SLOT, source, target)
    sim.route("SET", KEYS[1], "newer")
    sim.heal()
    sim.run_for(50)
    assert sim.route("GET", KEYS[1]) == b"newer"


def test_a_write_during_migrate_waits_and_follows_the_key(cluster):
    source, target = half_moved(cluster)
    mover = cluster.client(source)
    target.pause()
    mover.send("MIGRATE", target.ip, PORT, KEYS[1], 0, 5000)
    cluster.run_for(20)
    cluster.call_later(100, target.resume)
    assert cluster.route("APPEND", KEYS[1], "!", start=source) == 5
    assert mover.read() == b"OK"
    assert contents(target)[KEYS[1]] == KEYS[1] + b"!"


def test_a_slot_stays_moved_when_the_sources_successor_has_a_higher_epoch(either_cluster):
    sim = either_cluster
    source, target = half_moved(sim)
    (successor,) = sim.replicas[0]
    sim.migrate(source, target, KEYS[1])
    sim.settle()
    takers = [target, *sim.replicas[1]]
    sim.partition(takers, [machine for machine in sim.machines if machine not in takers])
    sim.call(target, "CLUSTER", "SETSLOT", SLOT, "NODE", sim.ids[target])
    for machine in (sim.masters[2], source):
        sim.call(machine, "CLUSTER BUMPEPOCH")
        sim.run_for(10)
    sim.call(successor, "CLUSTER FAILOVER")
    sim.wait_for_promotion(successor)
    assert myself(successor).config_epoch > myself(target).config_epoch
    sim.heal()
    sim.settle()
    assert [sim.call(target, "GET", key) for key in KEYS] == KEYS
    assert not sim.open_slots()


def test_a_slot_that_its_owner_has_stopped_claiming_is_not_relayed_and_can_be_claimed(cluster):
    low, witness, high = cluster.masters
    cluster.call(high, "CLUSTER DELSLOTS 16383")
    cluster.run_for(10)
    outdated = compose(low, wire.PING)
    outdated.slots |= 1 << 16382
    updates = [m.body for m in deliver(cluster, outdated, low, witness) if m.kind == wire.UPDATE]
    assert [wire.read_update(body)[2] >> 16382 for body in updates] == [1]
    cluster.call(low, "CLUSTER DELSLOTS 16383")
    cluster.call(low, "CLUSTER ADDSLOTS 16383")
    cluster.settle()
    assert cluster.owner_of(16383) is low


def test_a_master_that_gives_away_its_last_slot_becomes_a_replica_and_says_so(either_cluster):
    sim = either_cluster
    source, target = sim.join(), sim.masters[0]
    replica = sim.join(source)
    sim.move_slot(SLOT, target, source)
    sim.open_slot(SLOT, source, target)
    sim.call(target, "CLUSTER", "SETSLOT", SLOT, "NODE", sim.ids[target])
    sim.settle()
    error = sim.error(source, "CLUSTER", "SETSLOT", SLOT, "NODE", sim.ids[target])
    assert error == "ERR Please use SETSLOT only with masters."
    assert myself(source).master.id == myself(replica).master.id == sim.ids[target]


def test_an_atomic_migration_carries_concurrent_writes_of_every_kind(either_cluster):
    sim = either_cluster
    source, target = sim.masters[:2]
    sim.call(source, "MSET", *[word for n in range(3000) for word in (f"{{b}}{n}", n)])
    sim.call(source, "XADD {b}stream 1 field value")
    sim.call(source, "XGROUP CREATE {b}stream group 0")
    sim.call(source, "SET {b}volatile v EX 1000")
    sim.call(target, "CLUSTER", "MIGRATION", "IMPORT", SLOT, SLOT + 1)
    sim.route("XREADGROUP GROUP group me STREAMS {b}stream >", start=source)
    rounds = 0
    while task_of(sim, target)[b"state"] != b"completed":
        assert sim.route("DEL", f"{{b}}{rounds}", start=source) == 1
        rounds += 1
        assert sim.route("INCR {b}counter", start=source) == rounds
    sim.settle()
    assert sim.call(target, "DBSIZE") == sim.call(*sim.replicas[1], "DBSIZE") == 3003 - rounds
    assert sim.call(target, "XPENDING {b}stream group")[0] == 1
    assert 990 < sim.call(target, "TTL {b}volatile") <= 1000
    assert sim.call(source, "DBSIZE") == sim.call(*sim.replicas[0], "DBSIZE") == 0
    assert task_of(sim, source)[b"state"] == b"completed"


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("after_ms", [4, 12, 16])
def test_an_atomic_migration_finishes_after_a_failover_at_any_step(end, after_ms):
    sim = ClusterSim(after_ms, sync=True, cluster_ping_interval=500)
    for key in KEYS:
        sim.route("SET", key, key)
    sim.call(sim.masters[1], "CLUSTER", "MIGRATION", "IMPORT", SLOT, SLOT)
    sim.run_for(after_ms)
    sim.masters[end].kill()
    receiver = sim.replicas[1][0] if end else sim.masters[1]
    sim.run_until(lambda: myself(receiver).slots >> SLOT & 1)
    sim.wait_for_promotion(*sim.replicas[end])
    sim.settle()
    assert sorted(contents(receiver)) == KEYS


def test_a_successor_finishes_an_import_whose_slots_its_master_had_claimed_already():
    sim = ClusterSim(sync=True)
    target, (successor,) = sim.masters[1], sim.replicas[1]
    sim.route("SET", KEYS[0], "v")
    sim.call(target, "CLUSTER", "MIGRATION", "IMPORT", SLOT, SLOT)
    sim.run_until(lambda: myself(target).slots >> SLOT & 1)
    target.power_cut()
    target.boot()
    sim.wait_for_promotion(successor)
    sim.settle()
    assert task_of(sim, successor)[b"state"] == b"completed"
    assert sim.call(successor, "GET", KEYS[0]) == b"v"


def test_a_replaced_master_cannot_claim_a_slot_that_its_successor_is_giving_away(cluster):
    old, target = cluster.masters[2], cluster.masters[0]
    source = replace(cluster, old, cluster.replicas[2][0])
    cluster.call(target, "CLUSTER MIGRATION IMPORT 16383 16383")
    cluster.run_until(lambda: topology(source).moves.given)
    source.power_cut()
    target.pause()
    source.boot()
    old.boot()
    cluster.run_for(TIMEOUT_MS // 2)
    target.resume()
    cluster.settle()
    assert cluster.owner_of(16383) is target


@pytest.mark.parametrize("seed", range(3))
def test_a_replaced_target_that_takes_its_slot_on_waking_does_not_split_the_shard(seed):
    sim = ClusterSim(seed)
    source, target = half_moved(sim)
    sim.migrate(source, target, KEYS[1])
    operator, (successor,) = sim.admin(target), sim.replicas[1]
    operator("PING")
    target.pause()
    operator.send("CLUSTER", "SETSLOT", SLOT, "NODE", sim.ids[target])
    sim.wait_for_promotion(successor)
    sim.call(successor, "SET", sim.key_of(successor), "v" * 1000)
    target.resume()
    sim.run_for(3 * TIMEOUT_MS)
    sim.settle()
    assert myself(target).master.id == sim.ids[successor] and not sim.open_slots()
    assert [sim.route("GET", key) for key in KEYS] == KEYS


def test_a_cancelled_migration_leaves_no_trace(cluster):
    source, target = cluster.masters[:2]
    cluster.call(source, "MSET", *[word for n in range(5000) for word in (f"{{b}}{n}", n)])
    task_id = cluster.call(target, "CLUSTER", "MIGRATION", "IMPORT", SLOT, SLOT)
    cluster.run_until(lambda: target.node.engine.keyspace.size())
    source.pause()
    assert "overlapping" in cluster.error(target, "CLUSTER", "MIGRATION", "IMPORT", SLOT, SLOT)
    assert cluster.call(target, "CLUSTER", "MIGRATION", "CANCEL", "ID", task_id) == 1
    source.resume()
    cluster.settle()
    assert task_of(cluster, target)[b"state"] == b"canceled"
    assert not contents(target) and not contents(cluster.replicas[1][0])
    assert cluster.call(source, "INCR {b}7") == 8


def test_writes_resume_when_the_destination_stalls_at_the_handover():
    sim = ClusterSim(cluster_slot_migration_write_pause_timeout=300)
    source, target = sim.masters[:2]
    sim.call(target, "CLUSTER", "MIGRATION", "IMPORT", SLOT, SLOT)
    sim.run_until(lambda: source.node.engine.pauses.by_purpose)
    target.pause()
    assert sim.call(source, "SET", KEYS[0], "v", within_ms=400) == b"OK"
    target.resume()
    sim.run_until(lambda: myself(target).slots >> SLOT & 1)
    assert contents(target) == {KEYS[0]: b"v"}


def test_migrate_between_standalone_servers_also_inside_a_transaction():
    sim = RedisSim()
    there = sim.node(requirepass="secret")
    source, target = sim.client(sim.node()), sim.client(there)
    target("AUTH secret")
    target("SELECT 3")
    source("MSET a 1 b 2")
    source("EXPIRE b 100")
    migrate = ("MIGRATE", there.ip, PORT, "", 3, 1000)
    assert "NOAUTH" in source.error(*migrate, "KEYS", "a")
    assert source(*migrate, "COPY", "AUTH", "secret", "KEYS", "a", "missing") == b"OK"
    assert "BUSYKEY" in source.error(*migrate, "AUTH2", "default", "secret", "KEYS", "a", "b")
    assert source("KEYS *") == [b"a"] and target("TTL b") == 100
    source("MULTI")
    source(*migrate, "REPLACE", "KEYS", "a")
    source("DBSIZE")
    assert source("EXEC") == [b"OK", 0]
    assert source(*migrate, "KEYS", "a") == b"NOKEY"
    assert source.info("stats")["migrate_cached_sockets"] == "1"
