"""zoo.cfg: what is read, what is refused, and where a node listens."""

from pathlib import Path

import pytest

from mini_zk.config.leftovers import NO_EFFECT
from mini_zk.config.loader import load_file
from servers.core.host import Fatal
from servers.sim import Simulation
from tests.zk.harness import start_node

STANDALONE = "dataDir=/data\nclientPort=2181\n"
ENSEMBLE = STANDALONE + "initLimit=5\nsyncLimit=2\nserver.1=10.0.0.1:2888:3888\n"
ENSEMBLE += "server.2=10.0.0.2:2888:3888\n"
JAAS_SETTING = STANDALONE + "java.security.auth.login.config=/jaas\n"


def boot(text, start=lambda host: load_file(host, "/zoo.cfg"), files=None):
    machine = Simulation(0).machine("10.0.0.1", start)
    for path, content in {"/zoo.cfg": text, "/data/myid": "1\n", **(files or {})}.items():
        machine.disk.put(path, content if isinstance(content, bytes) else content.encode())
    return machine.boot()


def load(text, files=None):
    return boot(text, files=files).node


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfdataDir=/data\r\nclientPort=2181\r\n",
        b"  dataDir = /data  \n\n# caf\xe9\n! note\nclientPort : 2181\t",
        b"DATADIR=/data\rclientport 2181\r",
        b"dataDir=/da\\\n   ta\nclientPort=1\nzookeeper.clientPort=2181\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    config, clean = load(saved), load(STANDALONE)
    assert (config.zab, config.client) == (clean.zab, clean.client)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("tickTime=fast", "tickTime: expected a whole number"),
        ("tickTime=0", "tickTime: expected a whole number from 1"),
        ("clientPort=70000", "clientPort: expected a whole number from 0 to 65535"),
        ("clientPort=2181 # usual", "clientPort: expected a whole number"),
        ("dataDir=/data # here", "dataDir: quotes and trailing comments"),
        ("dataDir=C:\\temp\\new", "dataDir: holds a control character"),
        ("dataDir=C:\\users", "Invalid \\\\u escape"),
        ("reconfigEnabled=maybe", "reconfigEnabled: expected true or false"),
        ("minSessionTimeout=900000", "minSessionTimeout: is above maxSessionTimeout"),
        ("server.1=host:2888", "server.1=host:2888: expected host:port:port"),
        ("sessionRequireClientSASLAut=true", ".*did you mean sessionRequireClientSASLAuth"),
        ("sessionRequireClientSASLAuth=true", ".*no authProvider line offers the scheme sasl"),
        ("sslQuorum=true", "sslQuorum: quorum TLS is not supported"),
        ("quorum.auth.enableSasl=true", "quorum.auth.enableSasl: quorum SASL is not supported"),
        ("authProvider.1=com.example.Ldap", ".*com.example.Ldap is not supported"),
        ("electionAlg=0", "electionAlg: '0' is not supported"),
    ],
)
def test_a_bad_line_is_named_with_its_file_and_number(line, complaint):
    with pytest.raises(Fatal, match=f"^/zoo.cfg:5: {complaint}"):
        load(f"{STANDALONE}\n# a comment\n{line}\n")


@pytest.mark.parametrize(
    ("text", "files", "complaint"),
    [
        ("clientPort=2181", {}, "dataDir: is not set"),
        ("dataDir=/data", {}, "clientPort: is not set"),
        (STANDALONE.encode("utf-16"), {}, "save it as UTF-8"),
        (ENSEMBLE, {"/data/myid": "one"}, "/data/myid:1: expected this server's number"),
        (ENSEMBLE + "dataDir=/other", {}, "cannot read /other/myid"),
        (ENSEMBLE + "server.1=10.0.0.1:2888:3888;2182", {}, "server.1 gives 2182 instead"),
        (
            STANDALONE + "secureClientPort=2281\nssl.keyStore.location=/keys.jks",
            {"/keys.jks": b"\xfe\xed\xfe\xed"},
            "JKS and PKCS12 stores are not supported",
        ),
        (
            JAAS_SETTING,
            {"/jaas": "Server {\n com.sun.security.auth.module.Krb5LoginModule required;\n};"},
            "/jaas:2: Kerberos is not supported",
        ),
        (JAAS_SETTING, {"/jaas": 'Server {\n M required\n user_a="b"\n};'}, "/jaas:4: expected"),
    ],
)
def test_a_missing_or_unusable_part_is_named(text, files, complaint):
    with pytest.raises(Fatal, match=complaint):
        load(text, files)


def test_tuning_for_the_jvm_is_accepted_and_a_stray_line_draws_a_warning():
    machine = boot(STANDALONE + "serverCnxnFactory=x\nnio.numWorkerThreads=4\ncolour=blue\n")
    assert machine.log == ["/zoo.cfg:5: colour: unknown setting, ignored"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_jaas_file_gives_the_users_of_its_server_section(newline):
    jaas = """// Users
    Client { M required username="c" user_x="no"; };
    Server { /* digest */ org.apache.zookeeper.server.auth.DigestLoginModule required
        user_ann="a;b \\"c\\" // d" user_bob = plain;
    };""".replace("\n", newline)
    passwords = load(JAAS_SETTING, {"/jaas": jaas}).security.sasl_passwords
    assert passwords == {"ann": 'a;b "c" // d', "bob": "plain"}


def test_a_jaas_file_with_a_shell_comment_or_no_server_section_is_named():
    with pytest.raises(Fatal, match="/jaas:2: a comment begins with //"):
        load(JAAS_SETTING, {"/jaas": "\r# Users\rServer { M required; };"})
    machine = boot(JAAS_SETTING, files={"/jaas": "Client { M required; };"})
    assert machine.log == ["/jaas has no section for this server, so SASL is off"]


def test_a_dynamic_file_gives_the_members_their_version_and_the_client_port():
    text = "dataDir=/data\ninitLimit=5\nsyncLimit=2\ndynamicConfigFile=/zoo.cfg.dynamic.10000000a"
    members = "server.1=a:1:2;2181\nserver.2=b:1:2:participant;2182\n"
    config = load(text, {"/zoo.cfg.dynamic.10000000a": members})
    assert (config.zab.membership.version, config.client.port) == (0x10000000A, 2181)


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        (STANDALONE, {"127.0.0.1", "[::1]"}),
        (STANDALONE + "clientPortAddress=0.0.0.0", {"0.0.0.0", "[::]"}),
        (ENSEMBLE, {"127.0.0.1", "[::1]", "10.0.0.1"}),
        (ENSEMBLE + "server.1=10.0.0.1:2888:3888;2181", {"127.0.0.1", "[::1]", "10.0.0.1"}),
    ],
)
def test_without_an_address_only_loopback_and_a_members_own_address_are_served(text, addresses):
    lines = [
        line for line in boot(text, start_node).log if line.startswith("Listening for clients")
    ]
    opened = {line.split()[-1].removesuffix(":2181") for line in lines}
    assert opened
    assert opened <= addresses


def test_the_manual_lists_the_settings_that_have_no_effect():
    manual = (Path(__file__).parents[2] / "docs/zookeeper.md").read_text()
    assert manual.split("```text")[1].split("```")[0].split() == NO_EFFECT.split()
