"""A real process whose disk fills up, fails to sync or holds a damaged file."""

import os
import resource
from contextlib import suppress
from itertools import count

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from servers import RedisServer, wait_until
from servers.lab.errors import LabError
from tests.failing_disk import FAILING_SYNC

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")


@pytest.fixture
def sync_failure(tmp_path, monkeypatch):
    """While this file exists, fsync fails in the nodes started since."""
    switch = tmp_path / "failing"
    (tmp_path / "sitecustomize.py").write_text(FAILING_SYNC.format(switch=str(switch)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return switch


def client_of(server):
    return server.client(retry=Retry(NoBackoff(), 0))


def limit_files(node, size):
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def write_until_refused(client):
    """Returns the items that were acknowledged."""
    acknowledged = []
    with suppress(redis.RedisError):
        for number in count():
            client.rpush("log", b"%0999d" % number)
            acknowledged.append(b"%0999d" % number)
    return acknowledged


def takes_writes(client):
    with suppress(redis.ResponseError):
        return client.set("probe", 1)


def after_a_kill(server):
    server.master.restart()
    server.wait_healthy()
    return client_of(server).lrange("log", 0, -1)


def increment_of(server):
    return max((server.master.data_folder / "appendonlydir").glob("*.incr.aof"))


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_a_full_disk_loses_nothing_that_was_acknowledged(policy):
    with RedisServer(config={"appendfsync": policy}) as server:
        limit_files(server.master, 50_000)
        acknowledged = write_until_refused(client_of(server))
        assert 40 < len(acknowledged) < 50
        assert after_a_kill(server) == acknowledged


def test_writes_resume_once_there_is_room():
    with RedisServer() as server:
        client = client_of(server)
        limit_files(server.master, 50_000)
        acknowledged = write_until_refused(client)
        with pytest.raises(redis.ResponseError, match="MISCONF"):
            client.set("k", "v")
        items = client.lrange("log", 0, -1)
        assert items[: len(acknowledged)] == acknowledged

        limit_files(server.master, resource.RLIM_INFINITY)
        wait_until(lambda: takes_writes(client))
        assert after_a_kill(server) == items


def test_a_snapshot_that_does_not_fit_leaves_the_old_one():
    with RedisServer(config={"save": [3600, 1], "rdbcompression": False}) as server:
        client = client_of(server)
        client.rpush("log", "saved")
        client.save()
        limit_files(server.master, 50_000)
        client.rpush("log", bytes(100_000))
        client.bgsave()
        wait_until(lambda: not takes_writes(client))
        assert after_a_kill(server) == [b"saved"]


def test_under_appendfsync_always_a_failed_sync_is_never_acknowledged(sync_failure):
    with RedisServer(config={"appendfsync": "always"}) as server:
        client = client_of(server)
        client.rpush("log", "synced")
        sync_failure.touch()
        assert write_until_refused(client) == []
        wait_until(lambda: not server.master.running)
        sync_failure.unlink()
        assert after_a_kill(server)[0] == b"synced"


def test_a_failed_sync_stops_writes_until_the_file_is_replaced(sync_failure):
    with RedisServer() as server:
        client = client_of(server)
        client.rpush("log", "first")
        doubtful = increment_of(server)
        sync_failure.touch()
        wait_until(lambda: not takes_writes(client))
        sync_failure.unlink()
        wait_until(lambda: takes_writes(client))
        wait_until(lambda: not doubtful.exists())
        assert after_a_kill(server) == [b"first"]


def test_a_torn_tail_is_dropped_and_other_damage_is_named():
    with RedisServer() as server:
        for item in ("first", "second", "third"):
            server.master.call("RPUSH", "log", item)
        server.master.kill()
        path = increment_of(server)
        whole = path.read_bytes()

        path.write_bytes(whole[: whole.index(b"third") + 2])
        assert after_a_kill(server) == [b"first", b"second"]

        server.master.kill()
        path.write_bytes(whole.replace(b"first", b"fIrst"))
        with pytest.raises(LabError, match=rf"{path.name}, at offset \d+"):
            after_a_kill(server)


def test_a_damaged_snapshot_is_named():
    with RedisServer(config={"save": [3600, 1]}) as server:
        server.master.call("RPUSH", "log", "first")
        server.master.stop()
        path = server.master.data_folder / "dump.rdb"
        path.write_bytes(path.read_bytes().replace(b"first", b"fIrst"))
        with pytest.raises(LabError, match=r"dump\.rdb, at offset \d+"):
            after_a_kill(server)
