"""Mangled snapshots, payloads, logs and manifests. FUZZ_CASES sets how many of each."""

from contextlib import suppress
from random import Random

import pytest

from cluster_redis.persistence.aof.manifest import decode_manifest
from cluster_redis.persistence.aof.replay import AofSource
from cluster_redis.persistence.loading import LoadError
from cluster_redis.persistence.rdb.footer import seal, unseal
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.payload import dump_value, load_value
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.replication.download import Download
from cluster_redis.replication.handshake import SyncFailed
from tests.fuzzing import FUZZ_CASES, cases, mangle
from tests.redis.durability.kit import SNAPSHOT, fill, last_increment
from tests.redis.durability.test_rdb_format import OLD_ENCODINGS
from tests.redis.harness import ReplyError

pytestmark = pytest.mark.fuzz


def payloads(r):
    fill(r, large=12)
    ours = [unseal(r("DUMP", key)) for key in sorted(r("KEYS *"))]
    return ours + [bytes([kind]) + body for kind, (body, _, _) in OLD_ENCODINGS.items()]


def test_a_mangled_value_is_refused_or_can_be_saved_again(machine, r):
    rng, bodies, config = Random(1), payloads(r), machine.node.engine.config
    refused, count = 0, max(FUZZ_CASES, 3000)
    for _ in cases(count):
        try:
            value = load_value(mangle(rng, rng.choice(bodies)), config)
        except CorruptData:
            refused += 1
        else:
            load_value(unseal(dump_value(value, config)), config)
    assert 0 < refused < count


def test_a_mangled_value_that_restore_accepts_can_be_used(r):
    rng, bodies = Random(2), payloads(r)
    uses = ["XINFO STREAM k FULL", "XAUTOCLAIM k workers bob 0 0", "XTRIM k MAXLEN 1", "COPY k c"]
    uses += ["HGETALL k", "ZPOPMIN k 2", "SPOP k", "LPOP k", "ARSCAN k 0 9", "PFCOUNT k", "DEL c"]
    for _ in cases():
        try:
            r("RESTORE", "k", 0, seal(mangle(rng, rng.choice(bodies))), "REPLACE")
        except ReplyError as error:
            assert str(error) == "ERR Bad data format"
            continue
        for use in uses:
            r.send(use)
        for _ in uses:
            with suppress(ReplyError):
                r.read()


def test_a_mangled_snapshot_is_refused_or_unchanged(machine, r):
    fill(r, large=12)
    r("SAVE")
    rng, data = Random(3), machine.disk.read(SNAPSHOT)
    for _ in cases():
        mangled = mangle(rng, data)
        loader = machine.node.persistence.dataset.loader(RdbReader(mangled))
        with suppress(CorruptData):
            loader.step(1 << 30)
            end = loader.reader.position()
            has_checksum = int(mangled[5:9]) >= 5 and mangled[end - 8 : end] != bytes(8)
            assert mangled.startswith(data) or not has_checksum


def test_a_mangled_log_is_refused_or_gives_the_same_data(sim):
    machine = sim.node(appendonly="yes")
    r, items = sim.client(machine), [b"item-%d" % n for n in range(12)]
    for item in items:
        r("RPUSH", "log", item)
    data = machine.disk.read(last_increment(machine))
    last_write = data.rindex(b"*3")
    node = sim.node().node
    rng, refused = Random(4), 0
    for _ in cases():
        # With its checksum gone too, damage to the last write cannot be told from a foreign one.
        node.engine.host.disk.put("/log", mangle(rng, data[:last_write]) + data[last_write:])
        node.persistence.dataset.clear()
        try:
            AofSource(node.engine, node.persistence.dataset, ["/log"]).load_all()
        except LoadError as error:
            assert "/log, at offset" in str(error)
            refused += 1
        else:
            assert node.engine.keyspace.dbs[0].peek(b"log").items() == items
    assert refused > FUZZ_CASES // 2


def test_a_length_that_swallows_the_last_checksums_is_noticed(sim):
    machine = sim.node(appendonly="yes")
    r = sim.client(machine)
    for item in ("first", "second", "third"):
        r("RPUSH", "log", item)
    path, node = last_increment(machine), sim.node().node
    data = machine.disk.read(path)
    rest = len(data) - data.index(b"second") - 2
    node.engine.host.disk.put("/log", data.replace(b"$6\r\nsecond", b"$%d\r\nsecond" % rest))
    with pytest.raises(LoadError, match="runs over its checksum"):
        AofSource(node.engine, node.persistence.dataset, ["/log"]).load_all()


def test_a_mangled_manifest_is_refused_or_reads_back():
    rng = Random(5)
    data = b'# covers 1-2\nfile "a b.1.rdb" seq 1 type b\nfile a.1.aof seq 1 type i startoffset 0\n'
    for _ in cases():
        with suppress(CorruptData):
            manifest = decode_manifest(mangle(rng, data))
            assert decode_manifest(manifest.encode()) == manifest


def test_a_download_ends_at_the_same_byte_however_it_is_cut():
    rng, mark = Random(6), b"m" * 39 + b"!"
    for _ in cases():
        body = rng.choice([b"", b"m" * 100, rng.randbytes(rng.randrange(200))])
        framed = rng.choice(
            [b"$%d\r\n%b" % (len(body), body), b"$EOF:%b\r\n%b%b" % (mark, body, mark)]
        )
        wire, size, got = b"\n\n" + framed + b"stream", rng.randint(1, 90), []
        download, at, rest = Download(got.append), 0, None
        while rest is None:
            rest = download.feed(wire[at : at + size])
            at += size
        assert (b"".join(got), rest + wire[at:]) == (body, b"stream")
        with suppress(SyncFailed):
            Download(got.append).feed(mangle(rng, wire))
