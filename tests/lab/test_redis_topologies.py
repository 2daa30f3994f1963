"""The Python API of the Redis topologies."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from servers import (
    CLIENTS,
    LabError,
    RedisCluster,
    RedisSentinel,
    RedisServer,
    WaitTimeout,
    wait_until,
)

IMPATIENT = {"socket_timeout": 0.2, "retry": Retry(NoBackoff(), 0)}
quick_failover = pytest.mark.redis_cluster(config={"cluster-node-timeout": 500})


@quick_failover
@pytest.mark.parametrize("fault", ["kill", "pause", "isolate"])
def test_a_replica_replaces_a_lost_master(redis_cluster, fault):
    master = redis_cluster.master_of("k")
    (replica,) = redis_cluster.replicas_of(master)
    redis_cluster.client().set("k", "v")
    redis_cluster.wait_healthy()

    redis_cluster.isolate(master) if fault == "isolate" else getattr(master, fault)()
    assert redis_cluster.wait_for_failover(master) is replica
    assert redis_cluster.master_of("k") is replica

    {"kill": master.restart, "pause": master.resume, "isolate": redis_cluster.heal}[fault]()
    redis_cluster.wait_healthy()
    assert redis_cluster.client().get("k") == b"v"
    assert master in redis_cluster.replicas_of(redis_cluster.master_of("k"))
    kinds = [event.kind for event in redis_cluster.events()]
    steps = [kinds.index(kind) for kind in ("fault", "suspected", "promoted")]
    assert steps == sorted(steps) and {"failed", "vote"} <= set(kinds)


def test_the_clock_expires_keys_and_outlives_a_restart(redis_cluster):
    client = redis_cluster.client()
    client.set("k", "v", ex=3600)
    redis_cluster.advance_clock(3601)
    assert client.get("k") is None
    assert "suspected" not in [event.kind for event in redis_cluster.events()]
    node = redis_cluster.nodes[-1]
    node.restart()
    assert node.client().time()[0] > time.time() + 3500
    redis_cluster.reset()
    assert node.client().time()[0] < time.time() + 60


def test_nodes_come_and_go_without_losing_keys(redis_cluster):
    client = redis_cluster.client()
    for number in range(300):
        client.set(f"key:{number}", number)
    newcomer = redis_cluster.add_node()
    redis_cluster.move_slots(range(500), to=newcomer)
    assert redis_cluster.slots_of(newcomer) == list(range(500))
    assert newcomer.client().dbsize() > 0
    replica = redis_cluster.add_node(replica_of=newcomer)
    redis_cluster.remove_node(newcomer)
    assert any(replica in redis_cluster.replicas_of(m) for m in redis_cluster.masters())
    assert [int(redis_cluster.client().get(f"key:{n}")) for n in (0, 299)] == [0, 299]
    assert sum(master.client().dbsize() for master in redis_cluster.masters()) == 300
    redis_cluster.reset()
    assert len(redis_cluster.nodes) == 6
    with pytest.raises(LabError, match="no longer part"):
        replica.restart()

    redis_cluster.nodes[-1].kill()
    assert redis_cluster.add_node().name == newcomer.name


def test_slots_and_replicas_go_to_masters_alone(redis_cluster):
    replica = redis_cluster.nodes[-1]
    for attempt in (
        lambda: redis_cluster.move_slots([1], to=replica),
        lambda: redis_cluster.rebalance([replica]),
        lambda: redis_cluster.add_node(replica_of=replica),
    ):
        with pytest.raises(LabError, match="redis-6 is not a master"):
            attempt()
    assert len(redis_cluster.nodes) == 6


def test_a_paused_node_obeys_any_number_of_orders_on_waking(redis_server):
    redis_server.fail_command("TIME", "ERR no")
    redis_server.master.pause()
    for _ in range(5000):
        redis_server.advance_clock(1)
    redis_server.clear_command_faults()
    redis_server.master.resume()
    assert redis_server.client().time()[0] > time.time() + 4900


@pytest.mark.parametrize("seconds", [-1, 1e30, float("inf"), float("nan")])
def test_an_impossible_time_is_refused(redis_server, seconds):
    for attempt in (
        lambda: redis_server.advance_clock(seconds),
        lambda: redis_server.stall_command("GET", seconds),
        lambda: redis_server.delay(redis_server.master, CLIENTS, seconds),
    ):
        with pytest.raises(ValueError, match="seconds must be"):
            attempt()
    assert redis_server.events() == []


def test_a_partition_that_would_cut_nothing_is_refused(redis_server):
    with pytest.raises(LabError, match="no link joins"):
        redis_server.isolate(redis_server.master)


def test_threads_that_restart_one_node_leave_one_process(redis_server):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: redis_server.master.restart(), range(3)))
    assert redis_server.client().info()["process_id"] == redis_server.master.pid


def test_a_snapshot_does_not_outlive_a_reset():
    with RedisServer(config={"save": ""}) as server:
        server.client().set("k", "v")
        server.client().save()
        server.reset()
        server.master.restart()
        assert server.client().dbsize() == 0


def test_a_restart_keeps_data_unless_asked(redis_server):
    redis_server.client().set("k", "v")
    redis_server.master.restart()
    assert redis_server.client().get("k") == b"v"
    redis_server.master.restart(keep_data=False)
    assert redis_server.client().get("k") is None


def test_a_quiet_reset_keeps_the_processes_and_nothing_else(redis_server):
    client = redis_server.client()
    client.set("k", "v")
    script = client.script_load("return 1")
    pid = redis_server.master.pid
    redis_server.reset()
    assert redis_server.master.pid == pid
    assert (client.dbsize(), client.script_exists(script)) == (0, [False])


def test_reset_undoes_settings_that_a_client_changed(redis_server):
    redis_server.client().config_set("requirepass", "left behind")
    redis_server.reset()
    assert redis_server.client().ping()


@pytest.mark.redis_server(replicas=1)
def test_cutting_clients_leaves_replication_alone(redis_server):
    master, replica = redis_server.nodes
    redis_server.partition(master, CLIENTS)
    with pytest.raises(redis.TimeoutError):
        master.client(**IMPATIENT).ping()
    master.call("SET", "k", "v")
    wait_until(lambda: replica.client().get("k"))
    redis_server.heal()
    assert master.client().ping()


@pytest.mark.redis_server(replicas=1)
def test_a_cut_is_unhealthy_before_the_nodes_notice(redis_server):
    redis_server.isolate(redis_server.master)
    with pytest.raises(WaitTimeout, match="between redis-2 and redis-1 is cut"):
        redis_server.wait_healthy(timeout=0)


def test_a_delay_slows_each_direction(redis_server):
    client = redis_server.client()
    client.ping()
    redis_server.delay(redis_server.master, CLIENTS, 0.05)
    started = time.monotonic()
    client.ping()
    assert time.monotonic() - started > 0.09


def test_chosen_commands_fail_or_stall(redis_server):
    client = redis_server.client()
    redis_server.fail_command("SET", "OOM no room")
    redis_server.stall_command("GET", 30)
    with pytest.raises(redis.OutOfMemoryError):
        client.set("k", "v")
    with pytest.raises(redis.TimeoutError):
        redis_server.client(**IMPATIENT).get("k")
    assert client.exists("k") == 0
    redis_server.clear_command_faults()
    assert client.set("k", "v")


def test_a_wait_that_runs_out_says_what_it_saw(redis_cluster):
    with pytest.raises(WaitTimeout, match="failover from redis-1, but it still has its slots"):
        redis_cluster.wait_for_failover(redis_cluster.nodes[0], timeout=0.01)


@pytest.mark.redis_sentinel(sentinel_config={"down-after-milliseconds": 300})
def test_a_sentinel_client_follows_a_failover(redis_sentinel):
    redis_sentinel.client().set("k", "v")
    redis_sentinel.wait_healthy()
    master = redis_sentinel.master()
    master.kill()
    assert redis_sentinel.wait_for_failover(master) is redis_sentinel.master()
    assert redis_sentinel.client().incr("n") == 1
    assert redis_sentinel.client().get("k") == b"v"


def test_sentinels_resume_elsewhere_with_a_new_password_and_reset_their_settings(tmp_path):
    with RedisSentinel(0, 1, folder=tmp_path / "before") as sentinel:
        sentinel.client().set("k", "v")
    moved = (tmp_path / "before").rename(tmp_path / "after")
    with RedisSentinel(0, 1, {"requirepass": "new"}, folder=moved) as sentinel:
        assert sentinel.client().get("k") == b"v"
        (watcher,) = sentinel.sentinels
        pid = watcher.pid
        sentinel.reset()
        assert watcher.pid == pid
        watcher.call("SENTINEL", "SET", "mymaster", "quorum", 7)
        sentinel.reset()
        assert watcher.client().sentinel_master("mymaster")["quorum"] == 1
        sentinel.fail_command("SET", "OOM no room")
        with pytest.raises(redis.OutOfMemoryError):
            sentinel.client().set("k", "v")


def test_a_start_that_is_interrupted_half_formed_is_begun_again(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RedisCluster, "_meet", interrupt)
        RedisCluster(2, 0, folder=tmp_path).start()
    with RedisCluster(1, 0, folder=tmp_path) as cluster:
        assert len(cluster.slots_of(cluster.nodes[0])) == 16384


def test_a_start_that_fails_keeps_data_that_was_there_before(tmp_path):
    with RedisServer(folder=tmp_path) as server:
        server.client().set("k", "v")
    (tmp_path / "layout.json").unlink()
    with pytest.raises(LabError):
        RedisServer(config={"no-such-setting": 1}, folder=tmp_path).start()
    with RedisServer(folder=tmp_path) as server:
        assert server.client().get("k") == b"v"


def test_a_setting_stays_text():
    password = 'a "b"\nport 1 \\'
    with RedisServer(replicas=1, config={"requirepass": password}) as server:
        assert redis.Redis.from_url(server.url).config_get("requirepass")["requirepass"] == password


def test_a_bad_setting_is_named():
    with pytest.raises(LabError, match="no-such-setting"):
        RedisServer(config={"no-such-setting": 1}).start()


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        with pytest.raises(LabError, match=f"port {port}: Address already in use"):
            RedisServer(port=port).start()


def test_a_folder_is_resumed_by_the_same_shape_alone(tmp_path):
    with RedisCluster(replicas=0, folder=tmp_path) as cluster:
        cluster.client().set("k", "v")
        with pytest.raises(LabError, match="in use"):
            RedisCluster(replicas=0, folder=tmp_path).start()
    with pytest.raises(LabError, match="replicas=0, not 1"):
        RedisCluster(folder=tmp_path).start()
    with RedisCluster(replicas=0, folder=tmp_path) as cluster:
        assert cluster.client().get("k") == b"v"
