"""The command table and the settings, beside those of real Redis."""

import pytest

from cluster_redis.config.directives import BY_NAME
from servers import RedisServer

pytestmark = pytest.mark.peers

PARTS = ["arity", "flags", "first key", "last key", "key step", "categories", "tips", "key specs"]


@pytest.fixture(scope="module")
def ours():
    with RedisServer() as server:
        yield server.master


@pytest.fixture(scope="module")
def theirs():
    with RedisServer(real=True) as server:
        yield server.master


def without_notes(spec):
    return spec[2:] if spec[0] == b"notes" else spec


def table_of(node):
    table = {}
    for command in node.call("COMMAND"):
        if b"module" not in command[2]:
            for name, *parts, specs, _ in [command, *command[9]]:
                described = [*parts, [without_notes(spec) for spec in specs]]
                table[name.decode()] = dict(zip(PARTS, described, strict=True))
    return table


def test_every_core_command_is_served(ours, theirs):
    assert table_of(ours).keys() == table_of(theirs).keys()
    assert ours.call("COMMAND", "COUNT") == 282


def test_commands_are_declared_as_in_redis(ours, theirs):
    our_table, their_table = table_of(ours), table_of(theirs)
    differences = [
        f"{name} {part}: {our_table[name][part]} is not {their_table[name][part]}"
        for name in sorted(our_table.keys() & their_table.keys())
        for part in PARTS
        if our_table[name][part] != their_table[name][part]
    ]
    assert not differences, "\n".join(differences)


def test_every_setting_of_redis_is_known(theirs):
    names = {name.decode() for name in theirs.call("CONFIG", "GET", "*")[::2]}
    assert names - BY_NAME.keys() == set()


def test_data_of_the_classic_types_has_the_same_digest():
    writes = ["SET s v EX 99", "RPUSH l a b", "SADD e 1 x", "ZADD z 1.5 a", "HSET h f v g w"]
    writes += ["HEXPIRE h 99 FIELDS 1 f", "XADD x 1-2 f v", "SELECT 3", "APPEND s abc"]
    digests = []
    for real in (False, True):
        with RedisServer(config={"enable-debug-command": "yes"}, real=real) as server:
            server.master.call_all([write.split() for write in writes])
            digests.append(server.master.call("DEBUG", "DIGEST"))
    assert digests[0] == digests[1] != b"0" * 40
