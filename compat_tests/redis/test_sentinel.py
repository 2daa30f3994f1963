"""Sentinel failover as redis-py sees it, also with our processes and Redis's mixed."""

import pytest
import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from servers import RedisSentinel

QUICK = {"down-after-milliseconds": 500, "failover-timeout": 2000}


def check_failover(topology):
    client = topology.client(retry=Retry(ConstantBackoff(0.05), 1200))
    master = topology.master()
    assert client.incr("visits") == 1
    assert client.wait(2, 0) == 2

    master.kill()

    assert client.incr("visits") == 2
    successor = topology.wait_for_failover(master)
    assert redis.Sentinel(topology.addresses).discover_master(topology.service)[1] == successor.port
    return successor


@pytest.mark.redis_sentinel(sentinel_config=QUICK)
def test_a_client_follows_a_failover(redis_sentinel):
    check_failover(redis_sentinel)


@pytest.mark.peers
@pytest.mark.parametrize(
    "real",
    [[False] * 3 + [True] * 3, [True] * 3 + [False] * 3, [True, False] * 3, [False, True] * 3],
    ids=["their sentinels", "their servers", "mostly our sentinels", "mostly their sentinels"],
)
def test_our_processes_and_theirs_fail_each_other_over(real):
    with RedisSentinel(sentinel_config=QUICK, real=real) as topology:
        old_master = topology.master()
        successor = check_failover(topology)
        old_master.restart()
        topology.wait_healthy(timeout=60)
        assert old_master.call("GET", "visits") == b"2"

        topology.sentinels[0].call("SENTINEL", "FAILOVER", topology.service)
        assert topology.wait_for_failover(successor).call("GET", "visits") == b"2"
