"""A damaged redis.conf, ACL file or sentinel.conf is refused with a message, or works."""

from contextlib import suppress
from functools import partial
from random import Random

import pytest

from cluster_redis.acl.file import format_acl_file, parse_acl_file
from cluster_redis.config.directives import DIRECTIVES
from cluster_redis.config.loader import read_text
from cluster_redis.config.rewrite import rewritten
from cluster_redis.config.settings import Config, ConfigError
from cluster_redis.engine.parts import Engine
from cluster_redis.sentinel.sentinel import Sentinel
from servers.core.host import Fatal
from tests.fuzzing import FUZZ_CASES, cases, mangle
from tests.redis.harness import RedisSim
from tests.redis.test_fuzzed_commands import ABSURD

pytestmark = pytest.mark.fuzz

USERS = b"""user default on >secret ~* &* +@all -debug
user bob on #%b %%R~app:* &news.* +@read +config|get +select|0 (~x* +set) reset
""" % (b"ab" * 32)
SENTINEL = b"""sentinel myid %b
sentinel announce-port 26379
sentinel monitor main 10.0.0.9 6379 2
sentinel down-after-milliseconds main 1000
sentinel auth-pass main "a b"
sentinel rename-command main CONFIG settings
sentinel config-epoch main 3
sentinel known-replica main 10.0.0.8 6379
sentinel known-sentinel main 10.0.0.7 26379 %b
""" % (b"a" * 40, b"b" * 40)


def damage(rng, text):
    if rng.random() < 0.5:
        return mangle(rng, text)
    lines = [line.split(b" ") for line in text.splitlines()]
    words = rng.choice(lines)
    words[rng.randrange(len(words))] = rng.choice(ABSURD)
    return b"\n".join(map(b" ".join, lines))


def test_redis_conf():
    rng = Random(1)
    lines = rewritten(Config(), b"", every_directive=True).splitlines()[1:]
    config, refused = Config(), 0
    for number in cases():
        try:
            read_text(config, damage(rng, rng.choice(lines)), "redis.conf")
        except ConfigError as error:
            assert str(error).startswith("redis.conf")
            refused += 1
        if number % 100 == 99:
            twin = Config()
            read_text(twin, rewritten(config, b""), "rewritten")
            assert [d.name for d in DIRECTIVES if d.read(twin) != d.read(config)] == []
            config = Config()
    assert 0 < refused < FUZZ_CASES


def test_an_acl_file(machine):
    rng, new_user, refused = Random(2), machine.node.admin.access.new_user, 0
    for _ in cases():
        try:
            users = parse_acl_file(damage(rng, USERS), "users.acl", new_user)
            format_acl_file(list(users.values()), new_user)
        except ConfigError as error:
            assert "secret" not in str(error) or "Unknown command" in str(error)
            refused += 1
    assert 0 < refused < FUZZ_CASES


def start_sentinel(config, host):
    """Without the rest of a node, which reads none of its lines and takes longest to build."""
    return Sentinel(Engine(host, config), lambda channel, message: 0)


def test_sentinel_conf():
    rng, started = Random(3), 0
    for _ in cases():
        sim, config, text = RedisSim(), Config(), damage(rng, SENTINEL)
        config.sentinel_mode, config.file = True, "/sentinel.conf"
        machine = sim.machine("10.0.0.1", partial(start_sentinel, config))
        machine.disk.put(config.file, text)
        with suppress(ConfigError, Fatal):
            read_text(config, text, config.file)
            machine.boot()
            sim.run_for(200)
            started += 1
    assert started > 0
