"""What fixtures, monitoring and Sentinel need of a server."""

import re
import subprocess
from types import SimpleNamespace

import pytest

from servers import RedisServer, wait_until
from servers.lab.ports import HOST
from servers.lab.programs import node_environment, our_server, real_redis


@pytest.fixture
def program(real):
    return real_redis() if real else our_server("cluster_redis")


@pytest.fixture
def bare(program, real, tmp_path):
    """A server that was started with flags alone, as test fixtures start one."""
    with RedisServer(real=real) as server:
        server.master.stop()  # Its port stays reserved.
        flags = ["--port", str(server.port), "--bind", HOST, "--save", ""]
        options = {"cwd": tmp_path, "env": node_environment(), "stdout": subprocess.PIPE}
        with subprocess.Popen([*program, *flags], **options) as process:
            try:
                assert any(b"Ready to accept connections" in line for line in process.stdout)
                yield SimpleNamespace(host=HOST, port=server.port, process=process)
            finally:
                process.kill()


def test_info_identifies_the_server(redis_server, wire):
    assert wire("INFO nonesuch") == b"$0\r\n\r\n"
    assert b"\r\n# Modules\r\n" in wire("INFO modules")
    info = redis_server.client().info()
    assert info["redis_version"].startswith("8.8.")
    assert (info["redis_mode"], info["role"]) == ("standalone", "master")
    assert (info["loading"], info["cluster_enabled"]) == (0, 0)
    assert info["maxmemory_policy"] == "noeviction"


def test_info_identifies_a_cluster_node(redis_cluster):
    info = redis_cluster.master_of("k").client().info()
    assert (info["redis_mode"], info["cluster_enabled"]) == ("cluster", 1)


def test_sentinels_promotion_runs_as_one_transaction(bare, dial):
    sentinel, normal, subscriber = dial(bare), dial(bare), dial(bare)
    normal("PING")
    subscriber("SUBSCRIBE c")
    sentinel("MULTI")
    steps = [
        "SLAVEOF NO ONE",
        "CONFIG REWRITE",
        "CLIENT KILL TYPE normal",
        "CLIENT KILL TYPE pubsub",
    ]
    assert [sentinel(step) for step in steps] == [b"+QUEUED\r\n"] * 4
    assert sentinel("EXEC") == (
        b"*4\r\n+OK\r\n-ERR The server is running without a config file\r\n:1\r\n:1\r\n"
    )
    assert normal.read() == subscriber.read() == b""
    assert sentinel("PING") == b"+PONG\r\n"


def test_redirects_name_the_announced_port(redis_cluster, dial):
    owner = redis_cluster.master_of("foo")
    other = next(node for node in redis_cluster.masters() if node is not owner)
    announced = owner.ports[-1]  # Any port of ours will do: nobody dials it.
    wire = dial(other)
    owner.call("CONFIG", "SET", "cluster-announce-port", announced)
    try:
        wait_until(lambda: wire("GET foo") == b"-MOVED 12182 127.0.0.1:%d\r\n" % announced)
        slots = other.call("CLUSTER", "SLOTS")
        assert [master[1] for low, high, master, *_ in slots if low <= 12182 <= high] == [announced]
    finally:
        redis_cluster.stop()


def test_the_version_line_is_that_of_redis(program):
    line = subprocess.check_output([*program, "--version"], env=node_environment(), text=True)
    assert re.match(r"Redis server v=8\.8\.\d+ sha=", line)


def test_shutdown_saves_and_exits_without_a_reply(bare, dial, tmp_path):
    wire = dial(bare)
    wire("SET k v")
    assert wire("SHUTDOWN SAVE NOW FORCE") == b""
    assert bare.process.wait(30) == 0
    assert (tmp_path / "dump.rdb").read_bytes().startswith(b"REDIS")
