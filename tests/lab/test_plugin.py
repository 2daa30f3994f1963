"""The pytest plugin, as a user's project meets it, and what a run leaves behind."""

import os
import subprocess
import sys
import tempfile

import pytest

from servers import RedisCluster, ZooKeeperEnsemble, wait_until
from tests.lab.leftovers import alive

CYCLES = int(os.environ.get("CYCLES", "2"))


def start_pytest(folder, source, *options):
    (folder / "test_project.py").write_text(source)
    return subprocess.Popen(
        [sys.executable, "-m", "pytest", "-q", *options],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_tests_share_a_topology_and_failures_show_its_events(tmp_path):
    source = """
import sys
import pytest

pids = []

def test_without_a_fixture_the_lab_is_not_loaded():
    assert not {"servers.lab.topology", "redis", "kazoo"} & set(sys.modules)

@pytest.mark.parametrize("turn", range(2))
def test_each_finds_it_empty(redis_server, turn):
    pids.append(redis_server.master.pid)
    assert redis_server.client().incr("n") == 1 and pids[0] == pids[-1]

@pytest.mark.redis_server(config={"maxmemory": "64mb"})
def test_a_marker_configures(redis_server):
    assert redis_server.client().info()["maxmemory"] == 64 * 2**20

@pytest.mark.parametrize("_", [
    pytest.param(n, marks=pytest.mark.redis_server(folder="data", config={"databases": n}))
    for n in (1, 2)
])
def test_markers_may_share_a_folder(redis_server, _):
    assert redis_server.client().ping()

def test_that_fails(redis_server):
    redis_server.master.pause()
    assert False

def test_after_a_fault(redis_server):
    assert redis_server.client().ping()
"""
    output = start_pytest(tmp_path, source).communicate()[0]
    assert "1 failed, 7 passed" in output, output
    assert "Recent events of redis_server" in output and "paused" in output


@pytest.mark.peers
def test_real_servers_skip_faults_that_they_cannot_take(tmp_path):
    source = """
def test_kill(redis_server):
    assert "miniservers" not in str(redis_server.client().info("server").keys())
    redis_server.master.kill()

def test_clock(redis_server):
    redis_server.advance_clock(1)
"""
    output = start_pytest(tmp_path, source, "--real-servers", "-rs").communicate()[0]
    assert "1 passed, 1 skipped" in output and "advance_clock needs a miniservers node" in output


def test_killing_pytest_ends_even_paused_nodes(tmp_path):
    source = """
import threading

def test_hangs(redis_cluster):
    redis_cluster.nodes[0].pause()
    print(*(node.pid for node in redis_cluster.nodes), flush=True)
    threading.Event().wait()
"""
    with start_pytest(tmp_path, source, "-s") as run:
        pids = [int(word) for word in run.stdout.readline().split()]
        assert len(alive(pids)) == 6
        run.kill()
    wait_until(lambda: not alive(pids))


@pytest.mark.timeout(0)
def test_cycles_leave_no_process_descriptor_or_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    descriptors = len(os.listdir("/dev/fd"))
    for cycle in range(CYCLES):
        with (RedisCluster, ZooKeeperEnsemble)[cycle % 2]() as topology:
            topology.client().exists("/")
            pids = [node.pid for node in topology.nodes]
        assert not alive(pids)
        assert not list(tmp_path.iterdir())
    assert len(os.listdir("/dev/fd")) <= descriptors
