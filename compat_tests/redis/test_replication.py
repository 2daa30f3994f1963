"""Replication, as clients and Sentinel drive it."""

import pytest
import redis
import trustme
from redis.backoff import NoBackoff
from redis.retry import Retry

from servers import RedisServer, wait_until
from servers.lab.ports import PortClaims

pytestmark = pytest.mark.redis_server(replicas=1)


def link_is_up(client):
    return client.info("replication").get("master_link_status") == "up"


def test_a_replica_has_what_wait_counted_and_takes_no_writes(redis_server):
    master, replica = redis_server.client(protocol=2), redis_server.replicas[0].client(protocol=2)
    master.set("k", "v", ex=100)
    assert master.wait(1, 0) == 1
    assert replica.get("k") == b"v"
    assert replica.pexpiretime("k") == master.pexpiretime("k")
    with pytest.raises(redis.ReadOnlyError):
        replica.set("k", "w")
    assert replica.role()[:4] == [b"slave", b"127.0.0.1", redis_server.port, b"connected"]
    assert master.role()[2][0][:2] == [b"127.0.0.1", b"%d" % redis_server.replicas[0].port]


def test_a_killed_link_is_resumed_from_the_backlog(redis_server):
    master, replica = redis_server.client(), redis_server.replicas[0].client()
    before = master.info("stats")
    master.pipeline(False).client_kill_filter(_type="replica").incr("n").execute()
    wait_until(lambda: replica.get("n") == b"1")
    after = master.info("stats")
    assert after["sync_full"] == before["sync_full"]
    assert after["sync_partial_ok"] == before["sync_partial_ok"] + 1


def test_published_messages_reach_the_subscribers_of_a_replica(redis_server):
    with redis_server.replicas[0].client().pubsub() as subscriber:
        subscriber.subscribe("news")
        assert subscriber.get_message(timeout=30)["type"] == "subscribe"
        redis_server.client().publish("news", "hello")
        assert subscriber.get_message(timeout=30)["data"] == b"hello"


def test_failover_swaps_the_roles(real):
    with RedisServer(replicas=1, real=real) as server:
        old, new = server.client(), server.replicas[0].client()
        old.set("k", "v")
        old.execute_command("FAILOVER")
        wait_until(lambda: link_is_up(old))
        assert new.append("k", "!") == 2
        assert new.wait(1, 0) == 1
        assert old.get("k") == b"v!"


def test_sentinels_promotion_runs_as_one_transaction(real):
    with RedisServer(replicas=1, real=real) as server:
        node = server.replicas[0]
        caller, bystander = node.client(), node.client(retry=Retry(NoBackoff(), 0))
        caller_id, bystander_id = caller.client_id(), bystander.client_id()
        transaction = caller.pipeline()
        for command in [
            "SLAVEOF NO ONE",
            "CONFIG REWRITE",
            "CLIENT KILL TYPE normal",
            "CLIENT KILL TYPE pubsub",
        ]:
            transaction.execute_command(*command.split())
        promoted, rewritten, killed, killed_subscribers = transaction.execute()
        assert promoted and rewritten
        assert (killed >= 1, killed_subscribers) == (True, 0)
        assert caller.client_id() == caller_id
        assert caller.client_list(client_id=[str(bystander_id)]) == []
        assert caller.set("k", "v")
        assert "replicaof" not in node.config_path.read_text()


def test_a_replica_syncs_over_tls_with_a_password(real, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    config = {
        "requirepass": "secret",
        "tls-ca-cert-file": tmp_path / "ca.pem",
        "tls-cert-file": tmp_path / "pem",
        "tls-key-file": tmp_path / "pem",
        "tls-replication": True,
    }
    claims = PortClaims()
    (tls_port,) = claims.claim_free([0])
    try:
        with (
            RedisServer(config=config | {"tls-port": tls_port}, real=real) as master,
            RedisServer(config=config, real=real) as replica,
        ):
            master.client().set("k", bytes(1 << 20))
            replica.client().replicaof(master.host, tls_port)
            wait_until(lambda: link_is_up(replica.client()))
            assert replica.client().strlen("k") == 1 << 20
    finally:
        claims.release()
