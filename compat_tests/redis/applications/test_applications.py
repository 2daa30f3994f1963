"""Well-known libraries, unmodified, each doing the job that people use it for."""

import pytest

pytestmark = [pytest.mark.peers, pytest.mark.timeout(300)]


def port_of(server):
    return server.nodes[0].port


def test_celery_runs_a_chain_a_chord_and_a_retry(start, redis_server):
    outcome = start("celery_job.py", port_of(redis_server)).hear()
    assert outcome == {"chain": 10, "chord": 90, "retried": 2, "failure": "ZeroDivisionError"}


def test_rq_runs_dependent_jobs_and_records_a_failure(start, redis_server):
    outcome = start("rq_job.py", port_of(redis_server)).hear()
    assert outcome == {"results": [120, 12.0], "failed": 1, "finished": 2, "left": 0}


def test_django_caches_values(start, redis_server):
    assert start("django_job.py", port_of(redis_server)).hear() == {
        "object": {"user": "ada", "roles": ["admin"]},
        "added_twice": False,
        "counter": 42,
        "many": {"a": 1, "b": 2},
        "touched": [True, False],
        "fragment": ["first", "first"],
        "after_clear": None,
    }


BULLMQ_OUTCOME = {
    "doubled": [0, 2, 4, 6, 8, 10, 12, 14, 16, 18],
    "order": ["urgent", "routine"],
    "attempts": 3,
    "delayed": "late",
    "flow": 6,
    "counts": {"completed": 18, "failed": 0, "waiting": 0},
}


def test_bullmq_runs_prioritised_retried_delayed_and_dependent_jobs(start, redis_server):
    assert start("bullmq_job.cjs", port_of(redis_server)).hear() == BULLMQ_OUTCOME


def test_bullmq_runs_them_on_a_cluster(start, redis_cluster):
    assert start("bullmq_job.cjs", port_of(redis_cluster), "cluster").hear() == BULLMQ_OUTCOME


def test_ioredis_pipelines_scripts_scans_and_subscribes(start, redis_server):
    assert start("ioredis_job.cjs", port_of(redis_server)).hear() == {
        "scanned": 500,
        "transaction": [[None, 1], [None, 1]],
        "limited": [1, 1, 0],
        "message": ["news.today", "hello"],
        "popped": ["jobs", "first"],
    }


@pytest.mark.parametrize("protocol", [2, 3])
def test_node_redis_consumes_a_stream_and_detects_a_conflict(start, redis_server, protocol):
    assert start("node_redis_job.cjs", port_of(redis_server), protocol).hear() == {
        "orders": [{"item": "tea"}, {"item": "jam"}],
        "pending": 0,
        "ranking": [{"value": "ada", "score": 2.5}, {"value": "bob", "score": 1}],
        "conflict": "WatchError",
        "greeting": "hello ada",
    }


@pytest.mark.redis_sentinel(sentinel_config={"down-after-milliseconds": 500})
def test_ioredis_follows_a_sentinel_failover(start, redis_sentinel):
    master = redis_sentinel.master()
    ports = [port for _, port in redis_sentinel.addresses]
    program = start("ioredis_sentinel_job.cjs", redis_sentinel.service, *ports)
    assert program.hear() == {"port": master.port, "visits": 1}

    master.kill()
    program.proceed()

    assert program.hear() == {"port": redis_sentinel.wait_for_failover(master).port, "visits": 2}
