"""Damaged configuration files load, or are refused with the name of the file."""

from random import Random

import pytest

from mini_zk.config.jaas import parse_passwords
from mini_zk.config.loader import load_file
from servers.core.host import Fatal
from servers.core.log import SILENT
from tests.fuzzing import cases
from tests.zk.fuzz.damage import WORDS, mangle
from tests.zk.test_config import ENSEMBLE, STANDALONE, boot

pytestmark = pytest.mark.fuzz

JAAS = b'// a\nClient { M required; };\nServer { /* b */ M required user_a="b\\"" user_c=d; };'
LINES = b"""java.security.auth.login.config=/jaas
authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
server.3=[::1]:2888:3888:observer;0.0.0.0:2181
nonMember=a:1:2;3
dynamicConfigFile=/zoo.cfg.dynamic.1f
group.1=1:2
weight.1=2
4lw.commands.whitelist=stat, ruok
maxSessionTimeout=0x4000
secureClientPort=2281
enforce.auth.enabled=true
# A comment \\""".splitlines()


def test_zoo_cfg():
    rng = Random(0)
    files = {"/jaas": JAAS, "/zoo.cfg.dynamic.1f": "server.2=a:1:2\nserver.3=b:1:2;3"}
    machine = boot(STANDALONE, files=files)
    machine.host.log.level = SILENT
    bases = [STANDALONE.encode()] * 3 + [ENSEMBLE.encode()]
    for _ in cases():
        text = mangle(rng, rng.choice(LINES) + b"\n" + rng.choice(bases), WORDS)
        machine.disk.put("/zoo.cfg", text)
        try:
            assert load_file(machine.host, "/zoo.cfg").zab.tick_ms == 3000
        except Fatal as error:
            assert str(error).startswith(("/zoo.cfg", "/jaas:", "cannot read ")), text


def test_jaas_file():
    rng = Random(1)
    for _ in cases():
        text = mangle(rng, JAAS, WORDS).decode("utf-8", "surrogateescape")
        try:
            passwords = parse_passwords(text, "/jaas", "Server")
        except Fatal as error:
            assert str(error).startswith("/jaas:"), text
        else:
            assert len(passwords or {}) <= text.count("user_")
