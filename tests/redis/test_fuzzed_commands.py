"""Commands with absurd arguments end quickly, and never in an internal error."""

from itertools import chain
from random import Random

import pytest

from cluster_redis.config.directives import BY_NAME
from cluster_redis.resp.encode import encode_command
from compat_tests.redis.differential.sequences import make_steps
from compat_tests.redis.differential.words import JUNK
from tests.fuzzing import FUZZ_CASES, cases, mangle
from tests.redis.durability.kit import every_type, fill
from tests.redis.harness import RedisSim, ReplyError, words_of

pytestmark = pytest.mark.fuzz

BATCH = 100
LIMITS = [2**bits + near for bits in (16, 31, 32, 53, 60, 62, 63, 64) for near in (-1, 0)]
NUMBERS = [*LIMITS, *(-limit for limit in LIMITS), 10**12, "9" * 5000, "1e308", "1e4900", "1e-4900"]
ODDITIES = ["*" * 99, "[", "\\", "\0", "\xff", "a\r\nb", "%s%n", "(0", "#4", "1-1", "default"]
ABSURD = [str(word).encode("latin-1") for word in (*NUMBERS, *ODDITIES, *JUNK)]
OPTIONS = """
    on off yes no id type user addr laddr skipme maxage normal pubsub write all sync async flush
    append replace redirect prefix bcast optin optout noloop auth setname lib-name count reset
    filterby pattern aclcat module withcode libraryname samples metrics cpu net duration sample
    get set +@all -get ~* (~a) >p ack timeout to force abort keys copy schedule error string
"""
LIBRARY_CALLS = """
    cjson.decode(ARGV[1]); cjson.encode(cjson.decode(ARGV[1])); cmsgpack.unpack(ARGV[2]);
    cmsgpack.pack(cmsgpack.unpack(ARGV[2])); cmsgpack.unpack_limit(ARGV[2], ARGV[4], ARGV[5]);
    struct.unpack(ARGV[3], ARGV[2], ARGV[4]); struct.pack(ARGV[3], ARGV[4], ARGV[5], 1, 'x', 2);
    bit.tohex(ARGV[4], ARGV[5]); bit.band(ARGV[4], ARGV[5]); math.random(ARGV[4], ARGV[5]);
    unpack(ARGV, ARGV[4], ARGV[5]); redis.log(tonumber(ARGV[4]), ARGV[1]); redis.setresp(ARGV[4])
"""


def new_node(seed):
    sim = RedisSim(seed)
    machine = sim.node(appendonly="yes", proto_max_bulk_len="1mb")
    fill(sim.client(machine), large=12)
    return sim, machine


def send_and_check(sim, machine, commands):
    """Replies are not read, since a command may silence, block or end its connection."""
    client = sim.client(machine)
    client.probe.send(b"".join(map(encode_command, commands)))
    sim.run_for(10)
    client.close()
    assert machine.running
    assert not [line for line in machine.log if "Internal error" in line], "\n".join(machine.log)
    assert b"-OOM not enough memory" not in client.probe.received


def test_data_commands():
    for seed in cases(FUZZ_CASES // BATCH):
        if seed % 20 == 0:
            sim, machine = new_node(seed)
        rng = Random(seed)
        steps = make_steps(seed, BATCH)
        for command in chain(*steps):
            for _ in range(rng.choice([0, 1, 1, 2]) if len(command) > 2 else 0):
                command[rng.randrange(2, len(command))] = rng.choice(ABSURD)
        commands = [command for command in chain(*steps) if len(command) > 1]
        # No command waits inside a transaction.
        wrapped = [[[b"MULTI"], command, [b"EXEC"]] for command in commands]
        send_and_check(sim, machine, [[b"HELLO", b"%d" % (2 + seed % 2)], *chain(*wrapped)])


def test_every_command_of_the_table():
    keys = [words_of(command)[1] for command in every_type(4)]
    vocabularies = [ABSURD, ABSURD, keys, OPTIONS.encode().split(), [b"0", b"1", b"2"]]
    for number in cases():
        if number % 500 == 0:
            rng = Random(number)
            sim, machine = new_node(number)
            table = [c for c in machine.node.engine.commands.everything() if c.name != b"shutdown"]
        command = rng.choice(table)
        argv = command.full_name.split(b"|")
        size = command.arity if command.arity > 0 else rng.randrange(4) - command.arity
        argv += [rng.choice(rng.choice(vocabularies)) for _ in range(size - len(argv))]
        send_and_check(sim, machine, [argv])


def test_every_setting_then_some_work():
    work = [words_of(command) for command in every_type(4)] + [[b"INFO"], [b"BGREWRITEAOF"]]
    names = sorted(set(BY_NAME) - {"proto-max-bulk-len"})
    for number in cases(FUZZ_CASES // BATCH):
        rng = Random(number)
        sim, machine = new_node(number)
        changes = [
            [b"CONFIG", b"SET", rng.choice(names).encode(), rng.choice(ABSURD)]
            for _ in range(BATCH)
        ]
        send_and_check(sim, machine, changes + work)
        sim.run_for(2000)
        send_and_check(sim, machine, work)


def test_the_libraries_of_scripts(r):
    rng = Random(1)
    scripts = [r("SCRIPT", "LOAD", f"return {call}") for call in LIBRARY_CALLS.split(";")]
    document = b'{"a": [1, -2.5e3, true, null], "b\\u00e9\\n": {"c": "\\ud83d\\ude00"}}'
    packed = bytes.fromhex("9501a16181a16bca3fc00000dc0002c0cd0100cf0000000100000000")
    for _ in cases():
        texts = [mangle(rng, sample) for sample in (document, packed, b">I2!4dc0sxb")]
        numbers = rng.choices([*ABSURD, *[b"1", b"2"] * 30], k=2)
        try:
            r("EVALSHA", rng.choice(scripts), 0, *texts, *numbers)
        except ReplyError as error:
            assert "internal error" not in str(error)
    assert r("EVAL", "return 1", 0) == 1


def test_no_command_reaches_a_key_that_its_user_may_not():
    """The forbidden keys do not exist, so reading one is announced as a miss and writing as new."""
    forbidden = [b"s1", b"h1", b"l1", b"z1", b"x1"]
    pattern = b"[shlzx]1"
    for seed in cases(FUZZ_CASES // BATCH):
        rng, sim = Random(seed), RedisSim(seed)
        machine = sim.node(notify_keyspace_events="KAmn")
        watcher = sim.client(machine)
        watcher("ACL SETUSER bob on nopass ~[^shlzx]* ~?[^1]* +@all")
        watcher("PSUBSCRIBE", b"__keyspace@*__:" + pattern)
        commands = [[b"AUTH", b"bob", b"any"]]
        for command in chain(*make_steps(seed, BATCH)):
            # A repeated option may be read one way for permissions, and another way to run.
            tail = command[rng.randrange(len(command)) :][:3]
            repeated = [*command, *tail[:-1], rng.choice(forbidden)]
            commands += [command, [b"MULTI"], repeated, [b"EXEC"]] if command[1:] else [command]
        send_and_check(sim, machine, commands)
        assert watcher("PING") == [b"pong", b""], f"seed {seed}"
