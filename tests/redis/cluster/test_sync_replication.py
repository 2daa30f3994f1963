"""`cluster-sync-replication`: what is held back, who may be elected, and who is dropped when."""

import pytest

from cluster_redis.cluster import wire
from cluster_redis.keyspace.slots import key_slot
from tests.redis.cluster.harness import TIMEOUT_MS, ClusterSim, contents, myself, topology
from tests.redis.cluster.impostor import compose, deliver
from tests.redis.harness import PORT, seeds


def in_sync_replicas(sim, master):
    return int(sim.info(master)["cluster_in_sync_replicas"])


def test_replies_that_show_a_write_wait_for_the_replica_and_others_do_not(sync_cluster):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    writer, reader = sim.client(master), sim.client(master)
    replica.pause()
    for value in range(3):
        writer.send("SET", key, value)
    sim.run_for(10)
    reader.send("GET", key)
    assert sim.call(master, "PING") == b"PONG"
    sim.run_for(TIMEOUT_MS // 2)
    assert not writer.has_reply() and not reader.has_reply()
    replica.resume()
    assert [writer.read() for _ in range(3)] == [b"OK"] * 3
    assert reader.read() == contents(replica)[key] == b"2"


@pytest.mark.parametrize("fault", ["isolate", "pause"])
def test_a_replaced_master_acknowledges_nothing(sync_cluster, fault):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    writer = sim.client(master)
    writer("SET", key, "acknowledged")
    sim.isolate(master)
    if fault == "pause":
        master.pause()
    writer.send("SET", key, "never acknowledged")
    sim.wait_for_promotion(replica)
    master.resume()
    sim.run_for(100)
    sim.heal()
    with pytest.raises(ConnectionError):
        writer.read()
    sim.settle()
    assert sim.route("GET", key) == b"acknowledged"


@pytest.mark.parametrize(("fault", "limit_ms"), [("kill", 400), ("pause", TIMEOUT_MS + 200)])
def test_a_lost_replica_is_dropped_and_later_taken_back(sync_cluster, fault, limit_ms):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    getattr(replica, fault)()
    sim.call(master, "SET", sim.key_of(master), "v", within_ms=limit_ms)
    assert in_sync_replicas(sim, master) == 0
    replica.resume()
    replica.boot()
    sim.settle()
    assert in_sync_replicas(sim, master) == 1


def test_a_master_without_a_majority_cannot_drop_its_replica(sync_cluster):
    sim = sync_cluster
    master = sim.masters[0]
    sim.isolate(master)
    with pytest.raises(TimeoutError):
        sim.call(master, "SET", sim.key_of(master), "v", within_ms=4 * TIMEOUT_MS)


def test_a_dropped_replica_gets_no_vote_and_the_shard_waits_for_its_master(sync_cluster):
    sim = sync_cluster
    master, (replica,), voter = sim.masters[0], sim.replicas[0], sim.masters[1]
    key = sim.key_of(master)
    sim.isolate(replica)
    sim.call(master, "SET", key, "v")
    master.kill()
    sim.reset_links(master)
    sim.heal()
    sim.run_for(3 * TIMEOUT_MS)
    assert myself(replica).is_replica
    assert "may lack acknowledged writes" in sim.error(replica, "CLUSTER FAILOVER FORCE")
    request = compose(replica, wire.AUTH_REQUEST)
    request.current_epoch += 1
    assert deliver(sim, request, replica, voter) == []
    master.boot()
    sim.settle()
    assert sim.call(master, "GET", key) == b"v"


def test_a_silent_replica_that_lacks_nothing_stays_electable(sync_cluster):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    replica.pause()
    sim.run_for(3 * TIMEOUT_MS)
    master.kill()
    replica.resume()
    sim.wait_for_promotion(replica)


@pytest.mark.parametrize("seed", seeds(6))
def test_a_drop_and_a_vote_that_race_have_one_winner(seed):
    sim = ClusterSim(seed, sync=True, delay_ms=(1, 30), cluster_ping_interval=500)
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    writer = sim.client(master)
    writer("PING")
    sim.partition(master, replica)
    writer.send("SET", key, "v")
    sim.run_for(TIMEOUT_MS - 100 + sim.rng.randrange(200))
    sim.client(replica).send("CLUSTER FAILOVER FORCE")
    sim.run_for(2 * TIMEOUT_MS)
    sim.heal()
    sim.settle()
    assert not writer.has_reply() or sim.route("GET", key, start=master) == b"v"


def test_two_shards_that_lose_their_replicas_together_both_go_on(sync_cluster):
    sim = sync_cluster
    writers = [sim.client(master) for master in sim.masters[:2]]
    for replicas, master, writer in zip(sim.replicas, sim.masters, writers, strict=False):
        replicas[0].pause()
        writer.send("SET", sim.key_of(master), "v")
    assert [writer.read(within_ms=2 * TIMEOUT_MS) for writer in writers] == [b"OK", b"OK"]


def test_a_promoted_voter_knows_of_a_drop_that_only_its_predecessor_and_one_more_saw(sync_cluster):
    sim = sync_cluster
    a, b, c = sim.masters
    (a_replica,), (b_replica,), (c_replica,) = sim.replicas
    key = sim.key_of(a)
    a_replica.pause()
    sim.partition([a, b], [c, c_replica])
    sim.partition(b_replica, [a, b])
    sim.call(a, "SET", key, "v")
    b.power_cut()
    sim.reset_links(a)
    sim.reset_links(b)
    sim.heal()
    sim.isolate(a_replica)
    sim.wait_for_promotion(b_replica)
    a.kill()
    sim.heal()
    a_replica.resume()
    sim.run_for(3 * TIMEOUT_MS)
    assert myself(a_replica).is_replica
    for machine in (a, b):
        machine.boot()
    sim.settle()
    assert sim.route("GET", key) == b"v"


def test_a_restarted_replica_does_not_stand_while_an_intact_copy_may_exist(sync_cluster):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.call(master, "SET", key, "v")
    sim.isolate(master)
    replica.power_cut()
    sim.erase_data(replica)
    replica.boot()
    sim.run_for(4 * TIMEOUT_MS)
    assert myself(replica).is_replica
    sim.heal()
    sim.settle()
    assert sim.route("GET", key) == b"v"


@pytest.mark.parametrize("emptied", [0, 1])
def test_when_every_copy_has_restarted_the_fullest_one_leads(sync_cluster, emptied):
    sim = sync_cluster
    shard = [sim.masters[0], *sim.replicas[0]]
    key = sim.key_of(shard[0])
    sim.call(shard[0], "SET", key, "v")
    for machine in shard:
        machine.kill()
    sim.erase_data(shard[emptied])
    shard[emptied].boot()
    sim.run_for(3 * TIMEOUT_MS)
    assert sim.error(shard[emptied], "GET", key).startswith("CLUSTERDOWN")
    shard[1 - emptied].boot()
    sim.settle()
    assert myself(shard[1 - emptied]).is_master
    assert contents(shard[emptied]) == {key: b"v"}


def test_a_master_that_shut_down_cleanly_resumes_without_its_replica(sync_cluster):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.call(master, "SET", key, "v")
    master.terminate()
    sim.run_until(lambda: not master.running)
    replica.kill()
    master.boot()
    sim.settle()
    assert sim.call(master, "APPEND", key, "w") == 2


def test_forgetting_a_dead_replica_lets_a_restarted_master_serve(sync_cluster):
    sim = sync_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    for machine in (replica, master):
        machine.kill()
    master.boot()
    sim.run_for(3 * TIMEOUT_MS)
    assert sim.info(master)["cluster_state"] == "fail"
    sim.call(master, "CLUSTER", "FORGET", sim.ids[replica])
    sim.settle()


def test_min_replicas_to_write_is_the_floor_of_the_set():
    sim = ClusterSim(sync=True, min_replicas_to_write=1)
    master, (replica,) = sim.masters[0], sim.replicas[0]
    kept, doubtful = sim.keys_of(master, 2)
    sim.call(master, "SET", kept, "v")
    sim.partition(master, replica)
    with pytest.raises(ConnectionError):
        sim.call(master, "SET", doubtful, "v")
    assert sim.error(master, "SET", kept, "w").startswith("NOREPLICAS")
    assert sim.call(master, "GET", kept) == b"v"
    master.kill()
    sim.wait_for_promotion(replica)
    assert sim.call(replica, "GET", kept) == b"v"
    assert sim.error(replica, "SET", kept, "w").startswith("NOREPLICAS")
    sim.heal()
    master.boot()
    sim.settle()
    assert sim.call(replica, "SET", kept, "w") == b"OK"


def test_new_masters_cannot_form_a_majority_with_a_cut_off_minority(sync_cluster):
    sim = sync_cluster
    a, b, c = sim.masters
    newcomers = [sim.join(), sim.join()]
    far_side = [c, *sim.replicas[2], *sim.replicas[0], *newcomers]
    sim.partition(far_side, [a, b, *sim.replicas[1]])
    for slot, newcomer in enumerate(newcomers, 16000):
        sim.move_slot(slot, c, newcomer)
    key = sim.key_of(a)
    writer = sim.client(a)
    writer.send("SET", key, "v")
    sim.run_for(4 * TIMEOUT_MS)
    assert writer.read() == b"OK"
    assert myself(sim.replicas[0][0]).is_replica
    sim.heal()
    sim.settle()
    assert sim.route("GET", key) == b"v"


def test_a_key_deleted_after_a_failed_migrate_does_not_come_back(sync_cluster):
    sim = sync_cluster
    source, target = sim.masters[:2]
    key = sim.key_of(source)
    sim.call(source, "SET", key, "v")
    sim.open_slot(key_slot(key), source, target)
    sim.migrate(source, target, key)
    other = b"{%b}other" % key
    sim.call(source, "CLUSTER", "SETSLOT", key_slot(key), "STABLE")
    sim.call(source, "SET", other, "v")
    sim.open_slot(key_slot(key), source, target)
    sim.partition(target, source, one_way=True)
    assert sim.error(source, "MIGRATE", target.ip, PORT, other, 0, 200).startswith("IOERR")
    sim.heal()
    assert other in contents(source) and other in contents(target)
    assert sim.route("DEL", other) == 1
    assert sim.route("GET", other) is None
    sim.close_slot(key_slot(key), source, target)
    assert sim.route("GET", other) is None


@pytest.mark.parametrize("sync", [False, True])
def test_a_node_refuses_peers_with_the_other_setting_and_names_it(sync):
    sim = ClusterSim(shards=1, replicas=0, sync=sync)
    stranger = sim.add_node(cluster_sync_replication="no" if sync else "yes")
    sim.call(stranger, "CLUSTER", "MEET", sim.masters[0].ip, PORT)
    sim.run_for(2 * TIMEOUT_MS)
    assert len(topology(sim.masters[0]).peers) == len(topology(stranger).peers) == 1
    assert any("cluster-sync-replication" in line for line in sim.masters[0].log)
