"""Detecting a failure, electing a replica, and what the old master does when it returns."""

import pytest

from cluster_redis.cluster import wire
from cluster_redis.cluster.peer import FAILED, SUSPECTED
from tests.redis.cluster.harness import TIMEOUT_MS, ClusterSim, contents, myself, topology
from tests.redis.cluster.impostor import as_redis_would, compose, deliver
from tests.redis.harness import PORT, ReplyError, seeds


def promotions(sim):
    return [
        text for machine in sim.machines for kind, text in machine.reports if kind == "promoted"
    ]


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("seed", seeds(2))
def test_a_killed_master_is_replaced_just_after_the_timeout_and_never_before(seed, sync):
    sim = ClusterSim(seed, sync=sync)
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.run_for(sim.rng.randrange(TIMEOUT_MS))
    killed_ms = sim.now_ms
    master.kill()
    sim.wait_for_promotion(replica)
    sim.call(replica, "SET", key, "v")
    assert TIMEOUT_MS < sim.now_ms - killed_ms < TIMEOUT_MS + 50
    master.boot()
    sim.settle()
    assert myself(master).master.id == sim.ids[replica]
    assert contents(master) == {key: b"v"}


@pytest.mark.parametrize(("sync", "delay_ms"), [(False, 120), (True, 65)])
def test_slow_answers_do_not_void_an_election(sync, delay_ms):
    sim = ClusterSim(sync=sync)
    (replica,) = sim.replicas[0]
    first_epoch = topology(replica).current_epoch + 1
    sim.set_delay(delay_ms, delay_ms)
    sim.masters[0].kill()
    sim.wait_for_promotion(replica)
    assert myself(replica).config_epoch == first_epoch


def test_a_minority_of_masters_suspects_but_cannot_fail_a_node(cluster):
    first, second, third = cluster.masters
    cluster.partition(first, second)
    cluster.run_for(3 * TIMEOUT_MS)
    assert topology(first).peers[cluster.ids[second]].flags & (SUSPECTED | FAILED) == SUSPECTED
    assert cluster.call(third, "CLUSTER", "COUNT-FAILURE-REPORTS", cluster.ids[second]) == 1
    assert not promotions(cluster)


def test_a_cut_off_master_loses_what_it_accepts_and_stops_after_the_timeout(cluster):
    master, (replica,) = cluster.masters[0], cluster.replicas[0]
    key = cluster.key_of(master)
    cluster.isolate(master)
    assert cluster.call(master, "SET", key, "doomed") == b"OK"
    cluster.run_for(TIMEOUT_MS * 3 // 2)
    assert cluster.error(master, "SET", key, "late") == "CLUSTERDOWN The cluster is down"
    cluster.wait_for_promotion(replica)
    cluster.heal()
    while myself(master).is_master:
        assert cluster.error(master, "SET", key, "late").split()[0] in ("CLUSTERDOWN", "MOVED")
    cluster.settle()
    assert cluster.route("GET", key) is None


def test_wait_does_not_steer_the_election_but_the_fullest_reachable_replica_wins():
    for cut_off_the_copy in (False, True):
        sim = ClusterSim(replicas=2)
        master, (behind, ahead) = sim.masters[0], sorted(sim.replicas[0], key=sim.ids.get)
        key = sim.key_of(master)
        sim.partition(master, behind)
        sim.call(master, "SET", key, "v")
        assert sim.call(master, "WAIT 1 0") == 1
        master.kill()
        if cut_off_the_copy:
            sim.isolate(ahead)
        winner = sim.wait_for_promotion(behind, ahead)
        assert winner is (behind if cut_off_the_copy else ahead)
        assert (key in contents(winner)) is not cut_off_the_copy


@pytest.mark.parametrize("sync", [False, True])
def test_a_master_that_restarts_empty_yields_to_its_replica(sync):
    sim = ClusterSim(sync=sync, cluster_replica_no_failover="yes")
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.call(master, "SET", key, "v")
    sim.settle()
    master.kill()
    master.boot()
    assert sim.error(master, "GET", key).split()[0] in ("CLUSTERDOWN", "MOVED")
    sim.wait_for_promotion(replica, within_ms=100)
    sim.settle()
    assert contents(master) == contents(replica) == {key: b"v"}


@pytest.mark.parametrize("holds", ["nothing", "less"])
def test_a_master_that_yields_is_not_replaced_by_a_replica_with_no_more_than_it_has(holds):
    sim = ClusterSim(replicas=2, appendonly="no", save="3600 1")
    master, (fuller, poorer) = sim.masters[0], sim.replicas[0]
    keys = early, saved, unsaved = sim.keys_of(master, 3)
    sim.call(master, "SET", early, "v")
    sim.settle()
    if holds == "less":
        sim.call(poorer, "SAVE")
    poorer.kill()
    sim.call(master, "SET", saved, "v")
    sim.call(master, "SAVE")
    sim.call(master, "SET", unsaved, "v")
    sim.settle()
    master.kill()
    sim.partition(fuller, sim.masters[1:])  # So that it gets no votes.
    master.boot()
    poorer.boot()
    sim.run_for(4 * TIMEOUT_MS)
    sim.heal()
    sim.settle()
    assert sorted(contents(master)) == sorted(contents(fuller)) == sorted(keys)


def test_a_new_node_at_the_masters_address_does_not_wipe_the_replica(either_cluster):
    sim = either_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.call(master, "SET", key, "v")
    sim.settle()
    master.kill()
    master.disk.wipe()
    master.boot()
    sim.call(master, "CLUSTER", "MEET", replica.ip, PORT)
    sim.wait_for_promotion(replica)
    assert contents(replica) == {key: b"v"}


def test_a_replica_gives_up_a_handshake_with_a_master_that_has_rebooted():
    sim = ClusterSim(appendonly="yes", appendfsync="always")
    master, (replica,) = sim.masters[0], sim.replicas[0]
    sim.call(master, "CLIENT KILL TYPE replica")
    sim.run_until(lambda: not replica.node.replication.link_up)
    sim.run_until(lambda: master.node.replication.replicas)
    master.power_cut()
    master.boot()
    sim.settle(within_ms=5 * TIMEOUT_MS)


def test_the_only_master_yields_too_even_to_a_replica_that_comes_back_late():
    sim = ClusterSim(shards=1, appendonly="yes")
    (master,), (replica,) = sim.masters, sim.replicas[0]
    sim.call(master, "SET k v")
    sim.settle()
    replica.kill()
    master.kill()
    sim.erase_data(master)
    master.boot()
    sim.run_for(3 * TIMEOUT_MS)
    replica.boot()
    sim.wait_for_promotion(replica)
    sim.settle()
    assert contents(master) == {b"k": b"v"}


def test_a_replica_that_was_away_too_long_or_is_barred_does_not_stand():
    for settings in ({}, {"cluster_replica_no_failover": "yes"}):
        sim = ClusterSim(**settings)
        master, (replica,) = sim.masters[0], sim.replicas[0]
        master.kill()
        if not settings:
            replica.kill()
            replica.boot()
        sim.run_for(3 * TIMEOUT_MS)
        assert not promotions(sim)
        assert sim.info(sim.masters[1])["cluster_slots_fail"] == "5461"
        sim.call(replica, "CLUSTER FAILOVER FORCE")
        sim.wait_for_promotion(replica, within_ms=100)


def test_a_manual_failover_loses_no_write_and_shows_clients_only_a_redirection(either_cluster):
    sim = either_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.call(replica, "CLUSTER FAILOVER")
    replies = [sim.route("INCR", key, start=master) for _ in range(20)]
    assert replies == list(range(1, 21))
    sim.settle()
    assert myself(master).master.id == sim.ids[replica]
    assert sim.admin(replica).info("stats")["sync_full"] == "0"


def test_a_manual_failover_that_cannot_finish_lets_the_master_write_again(cluster):
    master, (replica,) = cluster.masters[0], cluster.replicas[0]
    cluster.partition(replica, cluster.masters[1:])
    cluster.call(replica, "CLUSTER FAILOVER")
    cluster.run_until(lambda: master.node.engine.pauses.by_purpose)
    assert cluster.call(master, "SET", cluster.key_of(master), "v") == b"OK"
    assert "Manual failover timed out." in replica.log


def test_takeover_needs_no_votes(either_cluster):
    sim = either_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    sim.isolate(replica)
    assert sim.call(replica, "CLUSTER FAILOVER TAKEOVER") == b"OK"
    assert myself(replica).slots
    sim.heal()
    sim.settle()
    assert myself(master).master.id == sim.ids[replica]
    assert any("overrides cluster-sync-replication" in line for line in replica.log) is sim.sync


def test_of_two_masters_of_a_shard_with_one_epoch_the_fuller_one_wins():
    for seed in range(4):
        sim = ClusterSim(seed)
        master, (replica,) = sim.masters[0], sim.replicas[0]
        sim.isolate(replica)
        sim.call(master, "CLUSTER BUMPEPOCH")
        sim.call(replica, "CLUSTER FAILOVER TAKEOVER")
        assert myself(master).config_epoch == myself(replica).config_epoch
        fuller = (master, replica)[seed % 2]
        sim.call(fuller, "SET", sim.key_of(master), "v")
        sim.heal()
        sim.settle()
        assert myself(fuller).is_master and contents(fuller)


def test_a_replica_that_missed_its_masters_last_epoch_is_told_and_then_elected(either_cluster):
    sim = either_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    sim.isolate(replica)
    sim.call(master, "CLUSTER BUMPEPOCH")
    sim.run_for(10)
    master.power_cut()
    sim.reset_links(master)
    sim.heal()
    sim.wait_for_promotion(replica, within_ms=2 * TIMEOUT_MS)


def test_a_replica_that_has_just_changed_shard_does_not_stand_on_its_old_offset():
    sim = ClusterSim(appendonly="yes", cluster_replica_validity_factor=0)
    master, (loyal,), (newcomer,) = sim.masters[0], sim.replicas[0], sim.replicas[1]
    key = sim.key_of(master)
    sim.call(master, "SET", key, "v")
    sim.call(sim.masters[1], "SET", sim.key_of(sim.masters[1]), "x" * 1000)
    sim.settle()
    master.kill()
    sim.call(newcomer, "CLUSTER", "REPLICATE", sim.ids[master])
    newcomer.kill()
    newcomer.boot()
    assert sim.wait_for_promotion(loyal, newcomer) is loyal
    sim.settle()
    assert contents(newcomer) == {key: b"v"}


@pytest.mark.parametrize("restyle", [lambda message: message, as_redis_would])
def test_heartbeats_from_before_a_failover_change_nothing(cluster, restyle):
    master, (replica,), witness = cluster.masters[0], cluster.replicas[0], cluster.masters[1]
    delayed = [(restyle(compose(machine, wire.PONG)), machine) for machine in (master, replica)]
    cluster.call(replica, "CLUSTER FAILOVER")
    cluster.wait_for_promotion(replica)
    cluster.settle()
    for machine in cluster.machines:
        cluster.call(machine, "CONFIG SET cluster-ping-interval 900")
    for message, sender in delayed:
        deliver(cluster, message, sender, witness)
        old, new = (topology(witness).peers[cluster.ids[each]] for each in (master, replica))
        assert old.master is new and new.is_master and new.slots


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("seed", seeds(2))
def test_masters_that_fail_together_are_all_replaced_quickly_despite_tied_replicas(seed, sync):
    sim = ClusterSim(seed, shards=5, replicas=2, sync=sync, cluster_ping_interval=500)
    for master in sim.masters[:2]:
        master.kill()
    sim.run_until(lambda: len(promotions(sim)) == 2, within_ms=TIMEOUT_MS + 400)
    sim.settle()
    assert len(promotions(sim)) == 2


def test_a_vote_is_on_disk_before_it_is_cast_so_a_restart_cannot_repeat_it():
    sim = ClusterSim(replicas=2)
    voter, candidates = sim.masters[1], sim.replicas[0]
    epoch = topology(voter).current_epoch + 1

    def votes_for(candidate):
        request = compose(candidate, wire.AUTH_REQUEST)
        request.current_epoch = epoch
        request.traits |= wire.FORCE_ACK
        return wire.AUTH_ACK in [reply.kind for reply in deliver(sim, request, candidate, voter)]

    voter.power_cut_at_disk_step(1)
    assert not votes_for(candidates[0]) and not voter.running
    voter.boot()
    assert votes_for(candidates[0])
    voter.power_cut()
    voter.boot()
    assert not votes_for(candidates[1])


def test_a_second_replica_gets_no_vote_for_two_timeouts():
    sim = ClusterSim(replicas=2)
    voter = sim.masters[1]

    def votes_for(candidate):
        request = compose(candidate, wire.AUTH_REQUEST)
        request.current_epoch = topology(voter).current_epoch + 1
        request.traits |= wire.FORCE_ACK
        return wire.AUTH_ACK in [reply.kind for reply in deliver(sim, request, candidate, voter)]

    first, second = sim.replicas[0]
    assert votes_for(first) and not votes_for(second)
    sim.run_for(2 * TIMEOUT_MS)
    assert votes_for(second)


def test_a_blocked_client_is_redirected_when_its_master_is_replaced(cluster):
    master, (replica,) = cluster.masters[0], cluster.replicas[0]
    waiter = cluster.client(master)
    waiter.send("BLPOP", cluster.key_of(master), 0)
    cluster.call(replica, "CLUSTER FAILOVER")
    with pytest.raises(ReplyError, match=f"MOVED .* {replica.ip}:6379"):
        waiter.read()
