"""Seeded random commands: we agree with real Redis, and our copies agree with their master."""

import os
from itertools import chain

import pytest

from compat_tests.redis.differential.dataset import all_questions, copy_differences
from compat_tests.redis.differential.sequences import make_steps
from compat_tests.redis.differential.trial import explain, first_difference, opening
from compat_tests.redis.differential.wire import Connection
from servers import RedisServer

SEEDS = int(os.environ.get("SEEDS", 20))
SEQUENCES_A_RESTART = 5


@pytest.fixture(scope="module")
def real_server():
    with RedisServer(config={"save": ""}, real=True) as server:
        yield server


@pytest.mark.peers
@pytest.mark.parametrize("seed", range(10 * SEEDS))
def test_replies_events_and_data_match_real_redis(redis_server, real_server, seed):
    trial = (redis_server.port, real_server.port, seed, make_steps(seed))
    assert first_difference(*trial) is None, explain(*trial)


@pytest.mark.ours_only("Redis's replicas miss some of the counters that XINFO shows")
@pytest.mark.redis_server(replicas=1, config={"appendonly": "yes"})
@pytest.mark.parametrize("first_seed", range(0, SEEDS, SEQUENCES_A_RESTART))
def test_a_replica_and_a_reloaded_aof_agree_with_the_master(redis_server, first_seed):
    master, [replica] = redis_server.master, redis_server.replicas
    master.call_all(opening(first_seed))
    for seed in range(first_seed, first_seed + SEQUENCES_A_RESTART):
        with Connection(master.port) as original, Connection(replica.port) as copy:
            original.call_all(list(chain(*make_steps(seed))))
            original.call(b"SET", b"finished", b"%d" % seed)
            assert original.call(b"WAIT", b"1", b"0").body == b"1"
            questions = all_questions(original)
            replies = original.call_all(questions)
            assert list(copy_differences(questions, replies, copy)) == [], f"seed {seed}"

    master.kill()
    master.restart()
    redis_server.wait_healthy()
    with Connection(master.port) as reloaded:
        assert list(copy_differences(questions, replies, reloaded)) == []
