"""Forming a cluster, changing who is in it, and remembering it."""

import pytest

from cluster_redis.cluster import wire
from cluster_redis.cluster.peer import NO_ADDRESS
from servers.core.host import Fatal
from tests.redis.cluster.harness import TIMEOUT_MS, ClusterSim, myself, topology
from tests.redis.cluster.impostor import as_redis_would, compose, deliver
from tests.redis.harness import PORT

A, B, C = "a" * 40, "b" * 40, "c" * 40
REDIS_FILE = f"""\
{B} 10.0.0.8:7004@17004,,tls-port=0,shard-id={C} slave {A} 0 1798940344702 1 connected
{A} 10.0.0.1:6379@16379,,tls-port=0,shard-id={C} myself,master - 0 0 7 connected 0-5000 [9->-{C}]
{C} 10.0.0.9:7002@17002,db.example,tls-port=7102,nodename=two,shard-id={B} master,fail - 0 1 2 \
disconnected 5001 5003-16383
vars currentEpoch 9 lastVoteEpoch 8
"""


def lone_node(nodes_file, **settings):
    sim = ClusterSim(shards=0)
    machine = sim.node(boot=False, **sim.settings | settings)
    machine.disk.put("/data/nodes.conf", nodes_file)
    return sim, machine.boot()


@pytest.mark.parametrize("sync", [False, True])
def test_a_new_cluster_converges_without_waiting_for_a_ping(sync):
    sim = ClusterSim(sync=sync, cluster_node_timeout=60_000, delay_ms=(1, 1))
    # Most of this is the twenty commands that form it, sent one after the other.
    assert float(sim.trace[-1].split()[0]) < 0.1


def test_masters_that_share_an_epoch_end_up_with_different_ones():
    sim = ClusterSim(shards=0)
    machines = [sim.add_node() for _ in range(4)]
    for machine in machines[1:]:
        sim.call(machine, "CLUSTER", "MEET", machines[0].ip, PORT)
    sim.call(machines[0], "CLUSTER ADDSLOTSRANGE 0 16383")
    sim.run_until(lambda: len({myself(machine).config_epoch for machine in machines}) == 4)
    sim.settle()


def test_a_handshake_with_nobody_is_given_up(cluster):
    master = cluster.masters[0]
    cluster.call(master, "CLUSTER MEET 10.0.0.99 6379")
    assert b"handshake" in cluster.call(master, "CLUSTER NODES")
    cluster.run_until(lambda: len(topology(master).peers) == 6, within_ms=2 * TIMEOUT_MS)


def test_meeting_oneself_or_a_member_adds_nothing(cluster):
    for other in cluster.masters:
        cluster.call(cluster.masters[0], "CLUSTER", "MEET", other.ip, PORT)
    cluster.run_for(100)
    assert {len(topology(machine).peers) for machine in cluster.machines} == {6}


def test_forgetting_a_node_on_one_member_removes_it_everywhere(cluster):
    (gone,) = cluster.replicas[0]
    assert cluster.call(cluster.masters[1], "CLUSTER", "FORGET", cluster.ids[gone]) == b"OK"
    cluster.run_for(3 * TIMEOUT_MS)
    rest = [machine for machine in cluster.machines if machine is not gone]
    assert all(cluster.ids[gone] not in topology(machine).peers for machine in rest)
    assert cluster.call(cluster.masters[2], "CLUSTER", "FORGET", cluster.ids[gone]) == b"OK"


def test_a_reset_replica_rejoins_as_an_empty_master_of_a_shard_of_its_own(either_cluster):
    sim = either_cluster
    master, (replica,) = sim.masters[0], sim.replicas[0]
    key = sim.key_of(master)
    sim.call(master, "SET", key, "v")
    sim.settle()
    sim.call(replica, "CLUSTER RESET")
    assert sim.call(replica, "DBSIZE") == 0
    assert sim.info(replica)["cluster_known_nodes"] == "1"
    sim.call(replica, "CLUSTER", "MEET", master.ip, PORT)
    sim.call(replica, "CLUSTER BUMPEPOCH")
    sim.settle()
    assert sim.call(master, "GET", key) == b"v"
    assert myself(replica).shard_id != myself(master).shard_id


def test_a_hard_reset_gives_a_new_identity(cluster):
    (replica,) = cluster.replicas[0]
    cluster.call(replica, "CLUSTER RESET HARD")
    assert cluster.call(replica, "CLUSTER MYID") != cluster.ids[replica]
    assert cluster.info(replica)["cluster_current_epoch"] == "0"
    old = topology(cluster.masters[0]).peers[cluster.ids[replica]]
    cluster.run_until(lambda: old.flags & NO_ADDRESS)


def test_a_master_that_comes_back_on_other_ports_is_followed_there(cluster):
    master, (replica,) = cluster.masters[0], cluster.replicas[0]
    cluster.call(master, "CONFIG SET port 7000")
    cluster.run_until(lambda: replica.node.replication.master.port == 7000)
    cluster.settle()
    key = cluster.key_of(master)
    assert cluster.error(cluster.masters[1], "GET", key).endswith(f"{master.ip}:7000")


def test_hostnames_reach_every_node_and_its_redirections(cluster):
    owner, other = cluster.masters[:2]
    cluster.call(owner, "CONFIG SET cluster-announce-hostname db-1.example")
    cluster.run_for(10)
    assert cluster.call(other, "CLUSTER SLOTS")[0][2][3] == [b"hostname", b"db-1.example"]
    assert b"@16379,db-1.example master" in cluster.call(other, "CLUSTER NODES")
    key = cluster.key_of(owner)
    for kind, endpoint in [
        ("hostname", "db-1.example"),
        ("unknown-endpoint", ""),
        ("ip", owner.ip),
    ]:
        cluster.call(other, "CONFIG", "SET", "cluster-preferred-endpoint-type", kind)
        assert cluster.error(other, "GET", key).split()[2] == f"{endpoint}:{PORT}"


def test_names_from_a_peer_cannot_forge_lines_of_the_config_file(cluster):
    sender, receiver = cluster.masters[:2]
    message = as_redis_would(compose(sender, wire.PING))
    message.extensions = [(wire.EXT_HOSTNAME, b"x myself\nvars currentEpoch 99\0")]
    deliver(cluster, message, sender, receiver)
    cluster.call(receiver, "CLUSTER SAVECONFIG")
    assert b"currentEpoch 99" not in receiver.disk.read("/data/nodes.conf")


def test_a_spare_replica_moves_to_a_master_that_has_lost_its_own(cluster):
    spare = cluster.join(cluster.masters[0])
    cluster.replicas[1][0].kill()
    orphan = cluster.ids[cluster.masters[1]]
    candidates = [spare, *cluster.replicas[0]]
    cluster.run_until(lambda: any(myself(each).master.id == orphan for each in candidates))
    cluster.run_for(3 * TIMEOUT_MS)
    assert sorted(myself(each).master.id == orphan for each in candidates) == [False, True]


def test_the_migration_barrier_keeps_replicas_where_they_are():
    sim = ClusterSim(cluster_migration_barrier=2, cluster_ping_interval=500)
    spare = sim.join(sim.masters[0])
    sim.replicas[1][0].kill()
    sim.run_for(8000)
    assert {myself(each).master.id for each in [spare, *sim.replicas[0]]} == {
        sim.ids[sim.masters[0]]
    }


def test_the_whole_cluster_resumes_after_being_killed(either_cluster):
    sim = either_cluster
    keys = [sim.key_of(master) for master in sim.masters]
    for key in keys:
        sim.route("SET", key, key)
    sim.settle()
    for machine in sim.machines:
        machine.kill()
    for machine in sim.machines:
        machine.boot()
    sim.settle(within_ms=TIMEOUT_MS // 2)
    assert all(myself(master).is_master for master in sim.masters)
    assert [sim.route("GET", key) for key in keys] == keys


@pytest.mark.parametrize("saved", [REDIS_FILE, "\ufeff" + REDIS_FILE.replace("\n", " \r\n\r\n")])
def test_a_file_written_by_redis_is_loaded(saved):
    sim, machine = lone_node(saved.encode())
    lines = sorted(sim.call(machine, "CLUSTER NODES").decode().splitlines())
    assert lines[0] == f"{A} 10.0.0.1:6379@16379 myself,master - 0 0 7 connected 0-5000 [9->-{C}]"
    assert lines[1].startswith(f"{B} 10.0.0.8:7004@17004 slave {A} ")
    assert lines[2].startswith(f"{C} 10.0.0.9:7002@17002,db.example master,fail - ")
    assert lines[2].endswith(" 2 disconnected 5001 5003-16383")
    stored = machine.disk.read("/data/nodes.conf").decode()
    assert f",db.example,tls-port=7102,nodename=two,shard-id={B} " in stored
    assert stored.endswith("vars currentEpoch 9 lastVoteEpoch 8\n")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("0-5000", "0-99999", "line 2: 0-99999 is not a range of slots"),
        ("master,fail", "mistress", "line 3: unknown flag 'mistress'"),
        ("myself,", "", "exactly one line must be 'myself'"),
        ("lastVoteEpoch 8", "lastVoteEpoch", "line 4: a variable has no value"),
    ],
)
def test_a_damaged_file_stops_the_node_and_is_named(old, new, reason):
    with pytest.raises(Fatal, match=f"/data/nodes.conf: {reason}"):
        lone_node(REDIS_FILE.replace(old, new).encode())


def test_a_port_that_leaves_no_room_for_the_bus_is_refused():
    with pytest.raises(Fatal, match="55535 or less"):
        lone_node(b"", port=60000)


def test_a_link_over_its_buffer_limit_is_dropped():
    sim = ClusterSim(replicas=0, cluster_link_sendbuf_limit=100_000)
    sim.masters[1].pause()
    for _ in range(8):
        sim.call(sim.masters[0], "PUBLISH", "channel", b"x" * 500_000)
    sim.run_for(200)
    assert int(sim.info(sim.masters[0])["total_cluster_links_buffer_limit_exceeded"]) >= 1
