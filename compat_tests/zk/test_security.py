"""ACL schemes, SASL and TLS."""

import subprocess

import pytest
import trustme
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
from kazoo.security import CREATOR_ALL_ACL, make_acl, make_digest_acl_credential

from compat_tests.zk import wire
from compat_tests.zk.wire import Request, string
from servers import ZooKeeperEnsemble, wait_until
from servers.lab.ports import PortClaims
from servers.lab.programs import zookeeper_classpath

NO_AUTH, INVALID_ACL, AUTH_FAILED, AUTH_REQUIRED = -102, -114, -115, -124
ANN = make_digest_acl_credential("ann", "secret")
JAAS = """Server {
    org.apache.zookeeper.server.auth.DigestLoginModule required user_ann="secret";
};"""


def test_a_digest_identity_holds_on_every_member(zk_ensemble, connect):
    for number, node in enumerate(zk_ensemble.nodes):
        owner, stranger, path = connect(node), connect(node), f"/n{number}"
        mine = wire.create(path, acl=[(31, "auth", "")])
        assert owner.call(mine).error == INVALID_ACL
        owner.ask(wire.add_auth("digest", "ann:secret"))
        owner.ask(mine)
        assert owner.ask(Request(wire.GET_ACL, string(path)))[0] == [(31, "digest", ANN)]
        for request in (
            wire.read(wire.GET_DATA, path),
            wire.set_data(path, b""),
            wire.create(path + "/c"),
        ):
            assert stranger.call(request).error == NO_AUTH
    assert owner.ask(Request(wire.WHO_AM_I)) == [("digest", "ann"), ("ip", "127.0.0.1")]
    assert zk_ensemble.superuser().set(path, b"by the superDigest").version == 1


def test_only_an_administrator_sees_the_hashes_in_an_acl(connect):
    session = connect()
    session.ask(wire.create("/n", acl=[(1, "world", "anyone"), (31, "digest", ANN)]))
    assert session.ask(Request(wire.GET_ACL, string("/n")))[0][1] == (31, "digest", "ann:x")


@pytest.mark.parametrize(
    ("network", "error"),
    [("127.0.0.1", 0), ("127.9.9.9/8", 0), ("9.9.9.9/0", 0), ("127.0.0.2/31", NO_AUTH)],
)
def test_an_ip_entry_matches_by_prefix(connect, network, error):
    session = connect()
    session.ask(wire.create("/n", acl=[(31, "ip", network)]))
    assert session.call(wire.read(wire.GET_DATA, "/n")).error == error


def test_a_watch_tells_nothing_of_a_node_that_its_client_may_not_read(connect):
    session = connect()
    session.ask(wire.add_watch("/", recursive=True))
    session.ask(wire.multi(wire.create("/hidden", acl=[(31, "digest", ANN)]), wire.create("/open")))
    assert session.take_events() == [(wire.CREATED, "/open")]


def test_an_unknown_scheme_ends_the_connection(connect):
    session = connect()
    assert session.call(wire.add_auth("retina", "scan")).error == AUTH_FAILED
    assert session.is_closed()


@pytest.mark.zk_ensemble(
    size=1, config={"enforce.auth.enabled": True, "enforce.auth.schemes": "digest"}
)
def test_authentication_can_be_required(connect):
    anonymous, known = connect(), connect()
    assert anonymous.call(wire.read(wire.EXISTS, "/")).error == AUTH_REQUIRED
    assert anonymous.is_closed()
    known.ask(wire.add_auth("digest", "ann:secret"))
    assert known.ask(wire.create("/n")) == "/n"


@pytest.fixture
def sasl_config(tmp_path, monkeypatch):
    jaas = tmp_path / "jaas.conf"
    jaas.write_text(JAAS)
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-Djava.security.auth.login.config={jaas}")
    return {
        "java.security.auth.login.config": jaas,
        "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
    }


def test_sasl_digest_md5_from_a_jaas_file(real, sasl_config):
    login = {"mechanism": "DIGEST-MD5", "username": "ann", "password": "secret"}
    with ZooKeeperEnsemble(size=1, config=sasl_config, real=real) as zk:
        ann = zk.client(sasl_options=login)
        ann.create("/n", b"hers", acl=[make_acl("sasl", "ann", all=True)])
        assert ann.get("/n")[0] == b"hers"
        with pytest.raises(NoAuthError):
            zk.client().get("/n")
        impostor = KazooClient(zk.hosts, sasl_options=login | {"password": "guess"})
        states = []
        impostor.add_listener(lambda _: states.append(impostor.client_state))
        impostor.start_async()
        wait_until(lambda: "AUTH_FAILED" in states)
        impostor.stop()
        impostor.close()


@pytest.fixture
def files(tmp_path):
    """An authority's certificate, and the keys with certificates that it issued."""
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    files = {name: str(tmp_path / f"{name}.pem") for name in ("ca", "server", "client")}
    authority.cert_pem.write_to_path(files["ca"])
    for name in ("server", "client"):
        subject = {"common_name": name, "organization_name": "A, B", "organization_unit_name": "U"}
        issued = authority.issue_cert("127.0.0.1", **subject, key_type=trustme.KeyType.RSA)
        (tmp_path / f"{name}.pem").write_bytes(pkcs8(issued) + issued.cert_chain_pems[0].bytes())
    return files


@pytest.fixture
def tls_config(files, request):
    claims = PortClaims()
    request.addfinalizer(claims.release)
    (port,) = claims.claim_free()
    return {
        "secureClientPort": port,
        "secureClientPortAddress": "127.0.0.1",
        "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
        "ssl.keyStore.location": files["server"],
        "ssl.trustStore.location": files["ca"],
    }


def test_a_tls_certificate_is_an_x509_identity(real, files, tls_config):
    port = tls_config["secureClientPort"]
    with ZooKeeperEnsemble(size=1, config=tls_config, real=real) as zk:
        tls = {"ca": files["ca"], "certfile": files["client"], "keyfile": files["client"]}
        secure = KazooClient(f"127.0.0.1:{port}", use_ssl=True, **tls)
        secure.start()
        try:
            secure.create("/n", acl=CREATOR_ALL_ACL)
            assert secure.get_acls("/n")[0][0].id == ("x509", "CN=client,OU=U,O=A\\, B")
            with pytest.raises(NoAuthError):
                zk.client().get("/n")
        finally:
            secure.stop()
            secure.close()


@pytest.mark.peers
def test_the_java_client_logs_in_by_sasl_over_tls(real, files, tls_config, sasl_config, tmp_path):
    login = tmp_path / "client.conf"
    login.write_text(
        JAAS.replace("Server", "Client").replace("user_ann", 'username="ann" password')
    )
    properties = {
        "java.security.auth.login.config": login,
        "zookeeper.client.secure": "true",
        "zookeeper.clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
        "zookeeper.ssl.keyStore.location": files["client"],
        "zookeeper.ssl.trustStore.location": files["ca"],
    }
    flags = [f"-D{name}={value}" for name, value in properties.items()]
    classpath = f"{zookeeper_classpath()}:/usr/share/java/netty-resolver.jar"
    shell = ["java", *flags, "-cp", classpath, "org.apache.zookeeper.ZooKeeperMain"]
    with ZooKeeperEnsemble(size=1, config=tls_config | sasl_config, real=real):
        server = f"127.0.0.1:{tls_config['secureClientPort']}"
        printed = subprocess.check_output([*shell, "-server", server, "whoami"], text=True)

    assert "sasl: ann" in printed and "x509: CN=client," in printed


def pkcs8(issued):
    """The only form of private key that ZooKeeper reads."""
    from cryptography.hazmat.primitives import serialization as pem

    key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
