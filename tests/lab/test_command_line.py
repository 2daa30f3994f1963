"""The `miniservers` command."""

import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from servers import wait_until
from tests.lab.launcher import COMMAND
from tests.lab.leftovers import alive


def test_up_faults_down_and_resume(launcher):
    banner = launcher.run("up", "--detach", *launcher.ports)
    assert f"redis-cli -c -p {launcher.redis_port}" in banner and "Dashboard: http://" in banner
    assert "already up" in launcher.run("up", status=1)
    with redis.RedisCluster("127.0.0.1", launcher.redis_port) as client:
        client.set("b", "kept")
        assert client.config_get("cluster-sync-replication") == {"cluster-sync-replication": "yes"}
    readme = Path(__file__).parents[2].joinpath("README.md").read_text()
    lock = re.search(r"```python\n(.*?127.0.0.1:2181.*?)```", readme, re.DOTALL)[1]
    on_our_ports = re.sub(r":218(\d)", lambda m: f":{launcher.zk_port + int(m[1]) - 1}", lock)
    subprocess.run([sys.executable, "-c", on_our_ports], check=True)

    launcher.run("kill", launcher.redis_port)
    launcher.run("pause", "zk-1")
    launcher.run("partition", "zk-2", "--from", "clients", "--one-way")
    wait_until(lambda: launcher.nodes()["redis-4"]["role"] == "master")
    table = launcher.run("status")
    assert re.search(r"redis-1 .* stopped", table) and re.search(r"zk-1 .* paused", table)
    assert "zk-2 to clients: cut" in table
    launcher.run("restart", "redis-1")
    launcher.run("resume", "zk-1")
    launcher.run("heal")
    wait_until(lambda: launcher.nodes()["redis-1"]["follows"] == "redis-4")
    assert "no node is called redis-9" in launcher.run("kill", "redis-9", status=1)

    pids = [node["pid"] for node in launcher.nodes().values()]
    launcher.run("down")
    assert not alive(pids)
    assert "nothing is up" in launcher.run("status", status=3)
    assert len(launcher.run("logs", "redis-4", "-n", 2).splitlines()) == 2

    launcher.run("up", "--detach")
    with redis.RedisCluster("127.0.0.1", launcher.redis_port) as client:
        assert client.get("b") == b"kept"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_node_outlives_the_launcher(launcher, ending):
    line = [*COMMAND, "up", "redis", "--topology", "standalone", *launcher.ports]
    with subprocess.Popen(line, cwd=launcher.folder, stdout=subprocess.PIPE, text=True) as up:
        next(printed for printed in up.stdout if "Ctrl-C" in printed)
        pids = [node["pid"] for node in launcher.nodes().values()]
        up.send_signal(ending)
        assert up.wait() == (0 if ending == signal.SIGINT else -ending)
    wait_until(lambda: not alive(pids))
    launcher.run("status", status=3)


def test_a_busy_port_is_named(launcher):
    with socket.create_server(("127.0.0.1", launcher.zk_port + 1)):
        complaint = launcher.run("up", "zk", "--detach", *launcher.ports, status=1)
    assert f"port {launcher.zk_port + 1}: Address already in use" in complaint


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("up --topology standalone --shards 2", "--shards does not apply"),
        ("up zk --replicas 5", "--replicas does not apply"),
        ("up --detach --shards 0", "at least 1"),
        ("logs -n -1", "not a whole number"),
    ],
)
def test_bad_usage_is_refused_and_leaves_no_folder(launcher, line, complaint):
    assert complaint in launcher.run(*line.split(), status=2)
    assert not list(launcher.folder.iterdir())


def test_a_first_start_that_fails_binds_the_next_to_nothing(launcher):
    up = ["up", "redis", "--detach", *launcher.ports]
    launcher.run(*up, "--topology", "standalone", "--replicas", 1, "--redis-config=no=1", status=1)
    assert "'no': Bad directive" in launcher.run("logs", "redis-1")
    users = [f"--redis-config=user={name} on >'a b' +@all" for name in ("one", "two")]
    launcher.run(*up, "--topology", "standalone", *users)
    assert list(launcher.nodes()) == ["redis-1"]
    with redis.Redis(port=launcher.redis_port, username="one", password="a b") as client:
        assert sorted(client.acl_users()) == ["default", "one", "two"]


def test_down_ends_a_launcher_that_is_still_starting(launcher):
    line = [*COMMAND, "up", "zk", *launcher.ports]
    with subprocess.Popen(line, cwd=launcher.folder, stdout=subprocess.PIPE) as up:
        up.stdout.readline()
        assert "Stopped" in launcher.run("down")
        assert up.wait() == 0
