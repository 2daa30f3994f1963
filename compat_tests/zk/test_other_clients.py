"""Curator on the Java client, the C client, and zkCli.sh."""

import os
import subprocess
from pathlib import Path

import pytest

from servers import ZooKeeperEnsemble
from servers.lab.programs import zookeeper_classpath

pytestmark = pytest.mark.peers

PROGRAMS = Path(__file__).parent / "programs"
JARS = ["curator-client", "curator-framework", "curator-recipes", "guava"]
RECIPES = """mutex readWriteLock semaphore leaderLatch leaderSelector barriers atomicLong cache
    persistentNode transactions chroot""".split()  # noqa: SIM905


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def curator(tmp_path_factory):
    """The command line of the compiled checks."""
    classes = tmp_path_factory.mktemp("classes")
    jars = [f"/usr/share/java/{name}.jar" for name in JARS]
    classpath = os.pathsep.join([str(classes), zookeeper_classpath(), *jars])
    output_of("javac", "-cp", classpath, "-d", classes, PROGRAMS / "CuratorChecks.java")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return ["java", "-XX:TieredStopAtLevel=1", quiet, "-cp", classpath, "CuratorChecks"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_curator_recipe(curator, zk_ensemble, recipe):
    assert output_of(*curator, zk_ensemble.hosts, recipe) == "passed\n"


def test_curator_ttl_and_container_nodes(curator, real, monkeypatch):
    key = "znode.container.checkIntervalMs"
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-D{key}=200")  # Where ZooKeeper looks for it.
    with ZooKeeperEnsemble(size=1, config={key: 200}, real=real) as zk:
        assert output_of(*curator, zk.hosts, "ttlAndContainerNodes") == "passed\n"


def test_a_java_session_keeps_its_watch_and_lock_through_a_failover(curator, zk_ensemble):
    command = [*curator, zk_ensemble.hosts, "failover"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as java:
        assert java.stdout.readline() == "watching\n"
        zk_ensemble.leader().kill()
        zk_ensemble.wait_for_leader().client().create("/later")
        assert java.stdout.read() == "passed\n"


def test_the_c_client(zk_ensemble, tmp_path):
    program = tmp_path / "c_client"
    output_of("cc", PROGRAMS / "c_client.c", "-o", program, "-lzookeeper_mt", "-pthread")
    assert output_of(program, zk_ensemble.hosts).splitlines() == [
        "create 0",
        "create2 /c/e-0000000000 owned 1",
        "get one",
        "stale set -103",
        "changed 1",
        "multi -103",
        "children 1",
        "close 0",
    ]


def test_zkcli(zk_ensemble):
    script = """create /cli hello
        create -s /cli/job- x
        set /cli goodbye
        get -s /cli
        ls -R /cli
        setquota -n 5 /cli
        listquota /cli
        delquota /cli
        config
        whoami
        deleteall /cli
        quit
    """
    command = ["/usr/share/zookeeper/bin/zkCli.sh", "-server", zk_ensemble.hosts]
    printed = output_of(*command, input=script)
    for line in ("goodbye", "dataVersion = 1", "/cli/job-0000000000", "ip: 127.0.0.1", "server.3="):
        assert line in printed
    assert "count=2,bytes=8" in printed
    client = zk_ensemble.client()
    client.sync("/")
    assert client.exists("/cli") is None
