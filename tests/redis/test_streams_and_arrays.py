"""Streams and arrays on a simulated node: waiting, the clock, and copies that must agree."""

import random
from contextlib import suppress

import pytest
import redis

from cluster_redis.persistence.rdb.footer import seal
from cluster_redis.values.sorted_ints import SortedInts
from servers import RedisServer
from tests.redis.harness import PORT, ReplyError, seeds, words_of


def fields_of(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


def test_a_waiting_reader_claims_an_entry_once_it_is_idle_or_released(sim, machine, r):
    r("XGROUP CREATE s g 0 MKSTREAM")
    r("XADD s 1-1 job a")
    r("XREADGROUP GROUP g first STREAMS s >")
    second = sim.client(machine)
    ((_, (entry,)),) = second("XREADGROUP GROUP g second BLOCK 0 CLAIM 2500 STREAMS s >")
    assert (entry[0], entry[3]) == (b"1-1", 1)
    assert 2500 <= entry[2] < 2600

    r.send("XREADGROUP GROUP g first BLOCK 0 CLAIM 99000 STREAMS s >")
    sim.run_for(20)
    assert second("XNACK s g FAIL IDS 1 1-1") == 1
    assert r.read(within_ms=20)[0][1][0][0] == b"1-1"


def test_destroying_a_group_releases_its_readers_and_spares_watchers(sim, machine, r):
    r("XGROUP CREATE s g 0 MKSTREAM")
    reader = sim.client(machine)
    reader.send("XREADGROUP GROUP g c BLOCK 0 STREAMS s >")
    r("WATCH s")
    sim.client(machine)("XGROUP DESTROY s g")
    with pytest.raises(ReplyError, match="NOGROUP"):
        reader.read()
    r("MULTI")
    assert r("EXEC") == []


def test_a_repeat_is_recognised_until_its_record_lapses(sim, r):
    first = r("XADD s IDMPAUTO p * a 1 b 2")
    r("XCFGSET s IDMP-DURATION 100")
    assert r("XADD s IDMPAUTO p * b 2 a 1") == first
    assert r("XADD s IDMPAUTO q * a 1 b 2") != first
    r("XCFGSET s IDMP-DURATION 1")
    second = r("XADD s IDMPAUTO p * a 1 b 2")
    sim.run_for(1100)
    assert fields_of(r("XINFO STREAM s"))[b"iids-tracked"] == 0
    assert r("XADD s IDMPAUTO p * a 1 b 2") not in (first, second)


def test_a_regular_expression_takes_linear_time(r):
    r("ARSET", "a", 0, "a" * 100_000 + "!")
    assert r("ARGREP a - + RE ^(a+)+$") == []


def random_command(rng):
    entry = f"{rng.randint(1, 12)}-{rng.randint(0, 2)}"
    group, consumer = rng.choice("gh"), rng.choice("cd")
    policy = rng.choice(["KEEPREF", "DELREF", "ACKED"])
    index = rng.choice([rng.randint(0, 20), 2**40, 2**64 - 2])
    return rng.choice(
        [f"XADD s {rng.randint(1, 12)}-* {rng.choice('ab')} {rng.randint(-9, 9)}"] * 4
        + [f"XREADGROUP GROUP {group} {consumer} COUNT 2 STREAMS s >"] * 2
        + [
            f"XADD t IDMP p {rng.randint(0, 5)} MAXLEN ~ 4 * a b",
            f"XGROUP CREATE s {group} 0 MKSTREAM",
            f"XREADGROUP GROUP {group} {consumer} STREAMS s 0",
            f"XREADGROUP GROUP {group} {consumer} COUNT 1 CLAIM 0 NOACK STREAMS s >",
            f"XCLAIM s {group} {consumer} 0 {entry} FORCE",
            f"XAUTOCLAIM s {group} {consumer} 0 {entry} COUNT 1",
            f"XNACK s {group} {rng.choice(['SILENT', 'FATAL'])} IDS 1 {entry} FORCE",
            f"XACKDEL s {group} {policy} IDS 1 {entry}",
            f"XDELEX s {policy} IDS 1 {entry}",
            f"XTRIM s {rng.choice(['MAXLEN ~ 5', f'MINID ~ {entry}'])} {policy}",
            f"ARSET a {index} {rng.choice(['1.5', '7', 'text'])}",
            f"ARRING ring {rng.randint(1, 6)} {index}",
            f"ARDELRANGE a {index} {rng.randint(0, 20)}",
        ]
    )


def state_of(r):
    state = [r(f"ARSCAN {key} 0 {2**64 - 2}") + [r(f"ARNEXT {key}")] for key in ("a", "ring")]
    for key in ("s", "t"):
        stream = fields_of(r(f"XINFO STREAM {key} FULL COUNT 0"))
        kept = (b"entries", b"last-generated-id", b"entries-added", b"max-deleted-entry-id")
        state += [stream[name] for name in (*kept, b"iids-tracked")]
        for group in map(fields_of, stream[b"groups"]):
            consumers = [fields_of(consumer)[b"name"] for consumer in group.pop(b"consumers")]
            state += [group, consumers]
    return state


@pytest.mark.parametrize("seed", seeds(4))
def test_replica_snapshot_and_rewritten_log_all_match_the_master(sim, seed):
    rng = random.Random(seed)
    preamble = "yes" if seed % 2 else "no"
    master = sim.node(appendonly="yes", aof_use_rdb_preamble=preamble, stream_node_max_entries=3)
    replica = sim.node(replicaof=f"{master.ip} {PORT}")
    r = sim.client(master)
    sim.run_until(lambda: replica.node.replication.link_up)
    for step in range(300):
        r.raw("BGREWRITEAOF" if step == 250 else random_command(rng))
    assert r("WAIT 1 0") == 1
    expected = state_of(r)

    assert state_of(sim.client(replica)) == expected
    r("COPY s copy")
    r("RESTORE", "s", 0, r("DUMP copy"), "REPLACE")
    assert state_of(r) == expected
    master.kill()
    assert state_of(sim.client(master.boot())) == expected


def caller_of(server):
    client = server.client(protocol=2)
    client.response_callbacks.clear()
    return lambda *words: client.execute_command(*words_of(words))


@pytest.mark.peers
def test_values_go_to_redis_and_back_unchanged(redis_server):
    rng = random.Random(0)
    with RedisServer(real=True, config={"stream-node-max-entries": 3}) as real_server:
        ours, theirs = caller_of(redis_server), caller_of(real_server)
        for _ in range(300):
            with suppress(redis.ResponseError):
                theirs(random_command(rng))
        theirs("ARSET a 30 3.0 -0.0 0.25 1e5 -7 0.30000000000000004 10000000000000000.0")
        first = theirs("XADD t IDMPAUTO q * a 1 b 2")
        expected = state_of(theirs)
        for key in ("s", "t", "a", "ring"):
            ours("RESTORE", key, 0, theirs("DUMP", key))
            theirs("RESTORE", key, 0, ours("DUMP", key), "REPLACE")

        assert state_of(ours) == state_of(theirs) == expected
        assert ours("XADD t IDMPAUTO q * b 2 a 1") == first


# Entry 1-1 is {f: v}. Group g has read it, and it is pending for consumer c.
ENTRY_ID = (1).to_bytes(8, "big") * 2
NODE = bytes.fromhex("1d000000 0a00 0101 0001 0101 816602 0001 0201 0001 0001 817602 0401 ff")
TIME = (5).to_bytes(8, "little")


@pytest.mark.parametrize("value_type", [15, 19, 21, 26, 27])
def test_every_version_of_the_stream_format_loads(r, value_type):
    def since(version, data):
        return data if value_type >= version else b""

    head = b"\1\x10" + ENTRY_ID + bytes([len(NODE)]) + NODE + b"\1\1\1" + since(19, b"\1\1\0\0\1")
    group = b"\1\1g\1\1" + since(19, b"\1") + b"\1" + ENTRY_ID + TIME + b"\2"
    consumer = b"\1\1c" + TIME + since(21, TIME) + b"\1" + ENTRY_ID + since(27, b"\0")
    body = bytes([value_type]) + head + group + consumer + since(26, b"\7\7\0\0\0")
    r("RESTORE", "s", 0, seal(body, 14))

    stream = fields_of(r("XINFO STREAM s FULL"))
    assert (stream[b"entries"], stream[b"entries-added"]) == ([[b"1-1", [b"f", b"v"]]], 1)
    assert stream[b"idmp-duration"] == (7 if value_type >= 26 else 100)
    loaded = fields_of(stream[b"groups"][0])
    assert (loaded[b"entries-read"], loaded[b"pending"]) == (1, [[b"1-1", b"c", 5, 2]])


@pytest.mark.parametrize("seed", seeds(2))
def test_a_damaged_payload_is_refused_or_gives_a_usable_value(r, seed):
    rng = random.Random(seed)
    r("CONFIG SET rdbcompression no")
    for _ in range(150):
        r.raw(random_command(rng))
    r("ARSET a 3 kept")
    for key, probe in [("s", "XINFO STREAM x FULL"), ("t", "XINFO STREAM x"), ("a", "ARINFO x")]:
        body = r("DUMP", key)[:-8]
        for _ in range(100):
            at = rng.randrange(1, len(body) - 2)
            damaged = body[:at] + rng.randbytes(1) + body[at + 1 :] + bytes(8)
            if r.raw("RESTORE", "x", 0, damaged, "REPLACE") == b"+OK\r\n":
                assert r(probe) and r("DUMP x")


@pytest.mark.parametrize("seed", seeds(2))
def test_sorted_ints_match_a_sorted_list(seed):
    rng = random.Random(seed)
    numbers, model = SortedInts(), set()
    for step in range(8000):
        number = rng.randrange(4000) << 64
        if number in model:
            numbers.remove(number)
        else:
            numbers.add(number)
        model ^= {number}
        if step % 200 == 0:
            ordered = sorted(model)
            assert numbers.all() == ordered
            assert numbers.take(number, 700) == [n for n in ordered if n >= number][:700]
            assert numbers.take_down(number, 700) == [n for n in ordered[::-1] if n <= number][:700]
