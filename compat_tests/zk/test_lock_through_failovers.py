"""Ten processes share a lock while the leader is killed again and again."""

import os
import subprocess
import sys

import pytest

from compat_tests.zk import lock_worker
from servers import wait_until

KILLS = int(os.environ.get("LEADER_KILLS", "4"))


@pytest.mark.timeout(120 + 20 * KILLS)
def test_there_are_never_two_holders_and_no_increment_is_lost(zk_ensemble, tmp_path):
    client = zk_ensemble.client(timeout=60, command_retry=lock_worker.RETRY)
    client.create("/counter", b"0")
    client.create("/lock")

    def counter():
        return int(client.retry(client.get, "/counter")[0])

    command = [sys.executable, "-P", lock_worker.__file__, zk_ensemble.hosts]
    with (tmp_path / "written").open("a") as written:
        workers = [subprocess.Popen(command, stdout=written) for _ in range(10)]
    try:
        wait_until(lambda: len(client.get_children("/lock")) >= 8, timeout=60)
        for _ in range(KILLS):
            leader = zk_ensemble.wait_for_leader()
            leader.kill()
            goal = counter() + 20
            wait_until(lambda goal=goal: counter() >= goal, timeout=60)
            leader.restart()
        client.retry(client.ensure_path, "/stop")
        assert [worker.wait(60) for worker in workers] == [0] * 10
    finally:
        for worker in workers:
            worker.kill()

    values = sorted(map(int, (tmp_path / "written").read_text().split()))
    assert values == list(range(1, len(values) + 1))
    for node in zk_ensemble.nodes:
        node.kill()
    for node in zk_ensemble.nodes:
        node.restart()
    assert counter() == len(values)
