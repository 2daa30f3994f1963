"""SolrCloud, which keeps its cluster state, configuration and shard leaders in ZooKeeper."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from compat_tests.zk.applications import free_ports, http, installed_solr, running
from servers import ZooKeeperEnsemble, wait_until

pytestmark = [pytest.mark.peers, pytest.mark.timeout(900)]


@contextmanager
def solr(zk, folder):
    home = installed_solr()
    folder.mkdir()
    with free_ports(2) as (port, stop_port):
        environment = os.environ | {
            "SOLR_JAVA_HOME": str(home / "lib/jvm"),
            "SOLR_LOGS_DIR": str(folder),
            "SOLR_PID_DIR": str(folder),
            "SOLR_OPTS": "-XX:TieredStopAtLevel=1",
            "STOP_PORT": str(stop_port),
        }
        start = [home / "libexec/apache-solr/bin/solr", "start", "-f", "--cloud", "--force"]
        place = ["--host", "127.0.0.1", "--port", str(port), "--solr-home", folder]
        command = [*start, *place, "--zk-host", zk.hosts]
        with running(command, folder / "output.log", env=environment) as process:
            yield port, process


def admin(port, query):
    return http(port, f"/solr/admin/collections?action={query}")


def live_nodes(port):
    return len((admin(port, "CLUSTERSTATUS") or {}).get("cluster", {}).get("live_nodes", []))


def add(port, collection, key):
    wait_until(lambda: http(port, f"/solr/{collection}/update?commit=true", [{"id": key}]), 120)


def found(port, collection):
    reply = wait_until(lambda: http(port, f"/solr/{collection}/select?q=*:*&sort=id+asc"))
    return [document["id"] for document in reply["response"]["docs"]]


def test_cloud_rides_out_zookeeper_failovers_and_still_elects_its_own_leaders(real, tmp_path):
    with ZooKeeperEnsemble(real=real) as zk, ExitStack() as cloud:
        first_port, first = cloud.enter_context(solr(zk, tmp_path / "first"))
        wait_until(lambda: live_nodes(first_port) == 1, 300)
        port, _ = cloud.enter_context(solr(zk, tmp_path / "second"))
        wait_until(lambda: live_nodes(port) == 2, 300)
        assert admin(port, "CREATE&name=books&numShards=2&replicationFactor=2")
        observer = zk.client()

        def sessions():
            names = observer.retry(observer.get_children, "/live_nodes")
            return {observer.exists(f"/live_nodes/{name}").ephemeralOwner for name in names}

        before = sessions()
        for key in "abc":
            leader = zk.leader()
            leader.kill()
            add(port, "books", key)
            leader.restart()
            zk.wait_healthy()
        assert sessions() == before
        assert admin(port, "CREATE&name=films&numShards=1&replicationFactor=2")

        first.terminate()
        wait_until(lambda: live_nodes(port) == 1, 120)
        add(port, "books", "d")
        add(port, "films", "e")
        assert (found(port, "books"), found(port, "films")) == (list("abcd"), ["e"])
