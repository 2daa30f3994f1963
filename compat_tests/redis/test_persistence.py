"""Data across restarts, and how fixtures start and stop a server."""

import socket
import subprocess

import pytest
import redis

from servers import RedisServer, wait_until
from servers.lab.programs import node_environment, our_server, real_redis


def program(real):
    return real_redis() if real else our_server("cluster_redis")


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_acknowledged_writes_survive_a_kill_and_a_rewrite(real, policy):
    with RedisServer(config={"appendfsync": policy}, real=real) as server:
        client = server.client()
        client.rpush("log", "before")
        client.bgrewriteaof()
        client.rpush("log", "during")
        wait_until(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
        client.rpush("log", "after")
        server.master.restart()
        server.wait_healthy()
        assert client.lrange("log", 0, -1) == [b"before", b"during", b"after"]


def test_a_background_save_is_loaded_after_a_kill(real):
    with RedisServer(config={"save": ""}, real=real) as server:
        client = server.client()
        client.set("saved", 1, ex=1000)
        client.bgsave()
        wait_until(lambda: not client.info("persistence")["rdb_bgsave_in_progress"])
        client.set("unsaved", 1)
        server.master.restart()
        server.wait_healthy()
        assert client.keys() == [b"saved"]
        assert client.ttl("saved") > 900


def test_dump_and_restore(redis_server):
    client = redis_server.client()
    client.zadd("source", {"a": 1.5})
    payload = client.dump("source")
    client.restore("copy", 5000, payload)
    assert (client.zscore("copy", "a"), 0 < client.pttl("copy") <= 5000) == (1.5, True)
    with pytest.raises(redis.ResponseError, match="BUSYKEY"):
        client.restore("copy", 0, payload)
    with pytest.raises(redis.ResponseError, match="version or checksum"):
        client.restore("other", 0, b"!" + payload)


def test_the_version_line_is_the_one_that_fixtures_parse(real):
    line = subprocess.check_output([*program(real), "--version"], env=node_environment())
    assert line.startswith(b"Redis server v=8.8.0 sha=")


def test_without_a_config_file_promotion_and_shutdown_still_work(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    flags = ["--port", "0", "--unixsocket", "socket", "--save", "", "--replicaof", "127.0.0.1", "0"]
    with (
        subprocess.Popen(
            program(real) + flags, cwd=folder, env=node_environment(), stdout=subprocess.DEVNULL
        ) as server,
        socket.socket(socket.AF_UNIX) as link,
        link.makefile("rb") as replies,
    ):
        try:
            wait_until(lambda: link.connect_ex(str(folder / "socket")) == 0)
            link.sendall(
                b"MULTI\r\nSLAVEOF NO ONE\r\nCONFIG REWRITE\r\nCLIENT KILL TYPE normal\r\n"
                b"CLIENT KILL TYPE pubsub\r\nEXEC\r\n"
            )
            assert [replies.readline().rstrip() for _ in range(10)] == [
                b"+OK",
                *[b"+QUEUED"] * 4,
                b"*4",
                b"+OK",
                b"-ERR The server is running without a config file",
                b":0",
                b":0",
            ]
            link.sendall(b"SHUTDOWN SAVE NOW FORCE\r\n")
            assert replies.read() == b""
            assert server.wait(30) == 0
        finally:
            server.kill()
    assert (folder / "dump.rdb").read_bytes().startswith(b"REDIS00")
