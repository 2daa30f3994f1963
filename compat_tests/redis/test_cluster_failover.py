"""Failover of real processes, under one `redis.RedisCluster` that is never recreated."""

import pytest
import redis
import trustme

from servers import RedisCluster, wait_until
from servers.lab.ports import PortClaims

QUICK = {"cluster-node-timeout": 1000}


def test_a_client_goes_on_after_its_master_is_killed(real):
    with RedisCluster(config=QUICK, real=real) as cluster:
        client, master = cluster.client(), cluster.master_of("k")
        master.call_all([("SET", "k", "v"), ("WAIT", 1, 0)])
        master.kill()
        successor = cluster.wait_for_failover(master)
        assert client.append("k", "w") == 2
        master.restart()
        cluster.wait_healthy()
        assert cluster.replicas_of(successor) == [master]


def test_the_bus_and_replication_run_over_tls_with_a_password(real, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    claims = PortClaims()
    try:
        with RedisCluster(shards=1, config={"requirepass": "secret"}, real=real) as cluster:
            master, replica = cluster.nodes
            tls_ports = {node: claims.claim_free([0])[0] for node in cluster.nodes}
            for node in (replica, master):
                node.stop()
            for node in (master, replica):
                _restart_with_tls(node, tls_ports[node], tmp_path)
            wait_until(lambda: replica.info().get("master_link_status") == "up")
            assert replica.info()["master_port"] == str(tls_ports[master])
            wait_until(lambda: b"cluster_state:ok" in replica.call("CLUSTER", "INFO"))
            secure = redis.Redis(
                replica.host,
                tls_ports[replica],
                password="secret",
                ssl=True,
                ssl_ca_certs=str(tmp_path / "ca.pem"),
                ssl_certfile=str(tmp_path / "pem"),
            )
            for client, port in ((secure, tls_ports[master]), (replica.client(), master.port)):
                with client, pytest.raises(redis.ResponseError, match=f"127.0.0.1:{port}$"):
                    client.get("k")
    finally:
        claims.release()


def _restart_with_tls(node, tls_port, folder):
    with node.config_path.open("a") as config:
        config.write(
            f"tls-port {tls_port}\ncluster-port {node.ports[1]}\n"
            f"tls-ca-cert-file {folder}/ca.pem\ntls-cert-file {folder}/pem\n"
            f"tls-key-file {folder}/pem\ntls-cluster yes\ntls-replication yes\n"
        )
    node.restart()
