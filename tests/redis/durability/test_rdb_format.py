"""RDB data of every version loads, what we write reads back, and damage is refused."""

import math
import struct
from random import Random

import pytest

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.persistence.rdb.footer import seal
from cluster_redis.persistence.rdb.format import CorruptData, checksum
from cluster_redis.persistence.rdb.listpack import ListpackWriter, decode_items
from cluster_redis.persistence.rdb.load import RdbLoader
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.writer import RdbWriter
from servers.core.host import Fatal
from tests.redis.durability.kit import FAR, SNAPSHOT, contents, fill, restart


def string(data):
    writer = RdbWriter(compress=False)
    writer.write_string(data)
    return writer.take()


def ziplist(*entries):
    body, tail, previous = b"", 10, 0
    for entry in entries:
        tail = 10 + len(body)
        body += bytes([previous]) + entry
        previous = 1 + len(entry)
    return string(struct.pack("<IIH", 11 + len(body), tail, len(entries)) + body + b"\xff")


def listpack(*items):
    writer = ListpackWriter()
    for item in items:
        writer.add_integer(item) if isinstance(item, int) else writer.add_string(item)
    return string(writer.finish())


def rdb(version, records):
    data = b"REDIS%04d%b\xff" % (version, records)
    return data + struct.pack("<Q", checksum(data)) if version >= 5 else data


# By type: a value as some version of Redis wrote it, a command, and its answer.
OLD_ENCODINGS = {
    3: (b"\x02\x01a\x031.5\x01b\xfe", "ZRANGE k 0 -1 WITHSCORES", [b"a", b"1.5", b"b", b"inf"]),
    9: (string(b"\x01\x01f\x01\x02v..\xff"), "HGETALL k", [b"f", b"v"]),
    10: (ziplist(b"\x01a", b"\xf3", b"\xc0\x00\x80"), "LRANGE k 0 -1", [b"a", b"2", b"-32768"]),
    11: (string(struct.pack("<IIhh", 2, 2, -5, 7)), "SMEMBERS k", [b"-5", b"7"]),
    12: (ziplist(b"\x01m", b"\xfe\x10"), "ZSCORE k m", b"16"),
    13: (ziplist(b"\x01f", b"\xf0\x00\x00\x80"), "HGET k f", b"-8388608"),
    14: (b"\x02" + ziplist(b"\x01a") + ziplist(b"\x01b"), "LRANGE k 0 -1", [b"a", b"b"]),
    16: (listpack(b"f", 300), "HGET k f", b"300"),
    17: (listpack(b"m", b"0.5", b"n", 2), "ZMSCORE k m n", [b"0.5", b"2"]),
    18: (b"\x02\x01\x03big\x02" + listpack(1, b"z"), "LRANGE k 0 -1", [b"big", b"1", b"z"]),
    20: (listpack(b"a"), "SMEMBERS k", [b"a"]),
    22: (b"\x01\x81" + FAR.to_bytes(8) + b"\x01f\x01v", "HPEXPIRETIME k FIELDS 1 f", [FAR]),
    23: (listpack(b"f", b"v", FAR, b"g", b"w", 0), "HPEXPIRETIME k FIELDS 2 f g", [FAR, -1]),
    25: (bytes(8) + listpack(b"f", b"v", FAR), "HPEXPIRETIME k FIELDS 1 f", [FAR]),
}


def test_the_checksum_is_the_one_that_redis_uses():
    assert checksum(b"123456789") == 0xE9C6D914C4B8D9CA
    assert checksum(b"6789", checksum(b"12345")) == 0xE9C6D914C4B8D9CA


@pytest.mark.parametrize("seed", range(5))
def test_strings_and_lengths_read_back_from_pieces_of_any_size(seed):
    rng = Random(seed)
    lengths = [rng.getrandbits(rng.randint(1, 64)) for _ in range(200)]
    strings = [b"%d" % (n * rng.choice([1, -1])) for n in lengths] + [b"-0", b"01", b"+1", b"-"]
    strings += [rng.randbytes(rng.randrange(30)) * rng.choice([1, 700]) for _ in range(50)]
    writer = RdbWriter()
    for length in lengths:
        writer.write_length(length)
    writer.write_strings(strings)
    data = writer.take()
    data += struct.pack("<Q", checksum(data))
    size = rng.choice([1, 7, 1000])
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    reader = RdbReader(b"", lambda: next(pieces, b""), len(data))
    assert [reader.read_length() for _ in lengths] == lengths
    assert reader.read_strings(len(strings)) == strings
    reader.verify_checksum()


def test_listpacks_read_back():
    items = [sign * (2**bits + step) for bits in range(63) for step in (-1, 0) for sign in (1, -1)]
    items += [b"x" * size for size in (0, 63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379)]
    assert decode_items(RdbReader(listpack(*items)).read_string()) == items


@pytest.mark.parametrize("value_type", OLD_ENCODINGS)
def test_every_encoding_is_restored(r, value_type):
    body, command, answer = OLD_ENCODINGS[value_type]
    r("RESTORE", "k", 0, seal(bytes([value_type]) + body))
    assert r(command) == answer


@pytest.mark.parametrize("version", range(1, 15))
def test_every_version_loads(sim, machine, version):
    expiry = b"\xfd" + struct.pack("<I", FAR // 1000)
    machine.disk.put(SNAPSHOT, rdb(version, b"\xfe\x00" + expiry + b"\x00\x01k\x01v"))
    r = restart(sim, machine)
    assert (r("GET k"), r("PEXPIRETIME k")) == (b"v", FAR)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (rdb(15, b""), "version 15"),
        (b"VALKEY080\xff", "not an RDB file"),
        (rdb(11, b"\x00\x01k\x01v")[:-1] + b"!", "offset 23: the checksum is wrong"),
        (rdb(11, b"\x00\x01k\x01v")[:12], "offset 12: unexpected end"),
        (rdb(11, b"\x00\x01k\x01v" * 2), "stored twice"),
        (rdb(11, b"\xfe\x20"), "database 32"),
        (rdb(11, b"\x07\x01k\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"), "module type 'ReJSON-RL'"),
    ],
)
def test_a_bad_snapshot_stops_start_up_and_says_why(sim, machine, data, reason):
    machine.disk.put(SNAPSHOT, data)
    with pytest.raises(Fatal, match=f"{SNAPSHOT}.*{reason}"):
        restart(sim, machine)
    assert machine.disk.read(SNAPSHOT) == data


def test_the_version_written_is_11_unless_the_data_needs_more(machine, r):
    def version():
        r("SAVE")
        return int(machine.disk.read(SNAPSHOT)[5:9])

    r("HSET h f v")
    r("XADD s * f v")
    assert version() == 11
    r("HEXPIRE h 100 FIELDS 1 f")
    assert version() == 12
    r("ARSET a 0 v")
    assert version() == 14


def test_every_type_survives_dump_and_restore(r):
    fill(r)
    before = contents(r)
    for key in r("KEYS *"):
        r("RESTORE", key, max(r("PEXPIRETIME", key), 0), r("DUMP", key), "REPLACE", "ABSTTL")
    assert contents(r) == before


@pytest.mark.parametrize(
    "body",
    [
        b"\x00\x81" + b"\x7f" * 8,
        b"\x01\x81" + b"\x7f" * 8,
        b"\x00\xc3\x02\x80\xff\xff\xff\xff\x00a",
        b"\x01\x00",
        b"\x02\x02\x01a\x01a",
        b"\x04\x02\x01f\x01v\x01f\x01w",
        b"\x05\x01\x01m" + struct.pack("<d", math.nan),
        b"\x0b" + string(struct.pack("<IIhh", 2, 2, 7, -5)),
        b"\x10" + listpack(b"lonely"),
        b"\x19" + bytes(8) + listpack(b"f", b"v", -1),
        b"\x63",
    ],
)
def test_a_hostile_payload_is_refused_and_replaces_nothing(r, body):
    r("SET k old")
    assert r.error("RESTORE", "k", 0, seal(body), "REPLACE") == "ERR Bad data format"
    assert r("GET k") == b"old"


def test_restore_checks_the_footer(r):
    payload = seal(b"\x00\x01v")
    for bad in (payload[:-1] + b"!", seal(b"\x00\x01v", 15), b"short"):
        assert r.error("RESTORE", "k", 0, bad) == "ERR DUMP payload version or checksum are wrong"
    assert r("RESTORE", "k", 0, payload[:-8] + bytes(8)) == b"OK"


def test_an_empty_collection_in_a_file_is_skipped():
    config = Config()
    reader = RdbReader(rdb(9, b"\x01\x01a\x00\x00\x01b\x01v"))
    loader = RdbLoader(reader, Keyspace(config, Random(0)), config)
    assert loader.step(1 << 20)
    assert loader.stores[0].size() == 1
    with pytest.raises(CorruptData):
        reader.read_byte()
