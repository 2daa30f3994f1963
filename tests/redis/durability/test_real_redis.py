"""A data set of every type goes from real Redis to us and back, by each way that there is."""

import subprocess

import pytest

from servers import RedisServer, wait_until
from servers.lab.programs import redis_tool
from tests.redis.durability.kit import contents, every_type

pytestmark = pytest.mark.peers


def fill(node):
    node.call_all([[w if isinstance(w, bytes) else str(w) for w in c] for c in every_type()])


def switch(server, real):
    server.master.stop()
    server.master.real = real
    server.master.restart()
    server.wait_healthy()


def rewrite(node):
    node.call("BGREWRITEAOF")
    wait_until(lambda: node.info("persistence")["aof_rewrite_in_progress"] == "0")


def wait_level(master, replica):
    master.call("SET", "latest", master.call("INCR", "count"))
    wait_until(lambda: replica.info("replication").get("master_link_status") == "up")
    wait_until(lambda: replica.call("GET", "latest") == master.call("GET", "latest"))


def test_by_rdb():
    with RedisServer(config={"save": [3600, 1]}, real=True) as server:
        fill(server.master)
        expected = contents(server.master.call)
        for real in (False, True):
            switch(server, real)
            assert contents(server.master.call) == expected


@pytest.mark.parametrize("base", [None, "rdb", "commands"])
@pytest.mark.parametrize("first_is_real", [True, False])
def test_by_aof(base, first_is_real):
    config = {"appendonly": True, "save": "", "aof-use-rdb-preamble": base != "commands"}
    with RedisServer(config=config, real=first_is_real) as server:
        node = server.master
        fill(node)
        for real in (not first_is_real, first_is_real):
            if base:
                rewrite(node)
            node.call("RPUSH", "list:small", "more")
            expected = contents(node.call)
            switch(server, real)
            assert contents(node.call) == expected
        manifest = node.data_folder / "appendonlydir/appendonly.aof.manifest"
        if not base:  # The tool cannot read an RDB file that holds functions.
            subprocess.run([redis_tool("redis-check-aof"), manifest], check=True)


@pytest.mark.parametrize("master_is_real", [True, False])
@pytest.mark.parametrize("diskless", [True, False])
def test_by_replication_and_failover(master_is_real, diskless):
    config = {"repl-diskless-sync": diskless}
    with RedisServer(1, config, real=[master_is_real, not master_is_real]) as server:
        master, replica = server.nodes
        fill(master)
        wait_level(master, replica)
        assert contents(replica.call) == contents(master.call)
        assert master.info("stats")["sync_full"] == "1"

        replica.restart(keep_data=False)
        wait_level(master, replica)
        assert contents(replica.call) == contents(master.call)
        assert master.call("WAITAOF", 1, 1, 0) == [1, 1]

        master.call("FAILOVER")
        wait_until(lambda: replica.info("replication")["role"] == "master")
        wait_level(replica, master)
        assert replica.info("stats")["sync_full"] == "0"


def test_by_dump_and_restore():
    with RedisServer(real=True) as real, RedisServer() as ours:
        fill(real.master)
        expected = contents(real.master.call)
        for source, target in [(real.master, ours.master), (ours.master, real.master)]:
            for key in source.call("KEYS", "*"):
                deadline = max(source.call("PEXPIRETIME", key), 0)
                target.call("RESTORE", key, deadline, source.call("DUMP", key), "REPLACE", "ABSTTL")
        assert contents(real.master.call) == expected


@pytest.mark.parametrize("option", ["--rdb", "--functions-rdb"])
def test_redis_cli_takes_a_backup(option):
    with RedisServer() as ours, RedisServer(config={"save": ""}, real=True) as real:
        fill(ours.master)
        backup = real.master.data_folder / "dump.rdb"
        subprocess.run([redis_tool("redis-cli"), "-p", str(ours.port), option, backup], check=True)
        real.master.restart()
        real.wait_healthy()
        expected = contents(ours.master.call)
        if option == "--functions-rdb":
            expected = {"functions": expected["functions"]}
        assert contents(real.master.call) == expected
