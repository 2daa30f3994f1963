"""Reaching a server by TLS or a Unix socket, and keeping its settings over a restart."""

import tempfile

import pytest
import redis
import trustme

from servers import RedisServer


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("server", "alice", "stranger"):
        certificate = authority.issue_cert("127.0.0.1", common_name=name)
        certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    return tmp_path


@pytest.fixture
def tls_client(authority, real):
    with RedisServer(replicas=1, real=real) as server:
        server.replicas[0].kill()  # Its port stays reserved, for TLS.
        port, pem = server.replicas[0].port, str(authority / "server.pem")
        admin = server.client()
        admin.acl_setuser("alice", enabled=True, commands=["+acl|whoami"])
        admin.config_set(
            *("tls-cert-file", pem, "tls-key-file", pem),
            *("tls-ca-cert-file", str(authority / "ca.pem")),
            *("tls-auth-clients-user", "CN", "tls-port", port),
        )

        def connect(name):
            pem = name and str(authority / f"{name}.pem")
            options = {"ssl_certfile": pem, "ssl_ca_certs": str(authority / "ca.pem")}
            return redis.Redis(server.host, port, ssl=True, retry=None, **options)

        yield connect


def test_a_certificate_is_required_and_may_name_the_user(tls_client):
    with tls_client("alice") as alice, tls_client("stranger") as stranger:
        assert (alice.acl_whoami(), stranger.acl_whoami()) == ("alice", "default")
        assert stranger.info("stats")["acl_access_denied_tls_cert"] == 1
    with tls_client(None) as anonymous, pytest.raises(redis.ConnectionError):
        anonymous.ping()


def test_a_unix_socket_serves_clients(real):
    # The length of a socket's path is limited, and pytest's folders have long names.
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/redis.sock"
        with RedisServer(config={"unixsocket": path}, real=real):
            client = redis.Redis(unix_socket_path=path)
            own = client.client_info()
            client.close()
    assert (own["addr"], own["flags"]) == (f"{path}:0", "U")


def test_rewritten_settings_and_users_survive_a_restart(real):
    with RedisServer(real=real) as server:
        client = server.client()
        client.config_set("maxmemory", "100mb", "masterauth", 'a "b"\nport 1')
        client.execute_command("ACL SETUSER", "u", "on", ">pw", "~a*", "+get", "(+set ~b)")
        before = (client.config_get("maxmemory", "masterauth"), client.acl_list())
        client.config_rewrite()
        server.master.restart()
        client = server.client()
        assert (client.config_get("maxmemory", "masterauth"), client.acl_list()) == before
