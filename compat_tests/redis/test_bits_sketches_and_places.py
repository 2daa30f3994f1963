"""Bitmaps, HyperLogLog and geo commands through redis-py."""

import pytest
import redis


@pytest.fixture
def r(redis_server):
    return redis_server.client()


def test_bitmaps_count_who_came_on_both_days(r):
    for day, users in {"mon": [1, 9, 1000], "tue": [9, 1000, 1001]}.items():
        for user in users:
            assert r.setbit(day, user, 1) == 0
    assert r.bitop("AND", "both", "mon", "tue") == 126
    assert r.bitcount("both") == 2
    assert r.bitpos("both", 1, 10, -1, "BIT") == 1000
    assert (r.getbit("both", 9), r.getbit("both", 10**9)) == (1, 0)


def test_bit_fields_wrap_saturate_or_fail(r):
    fields = r.bitfield("k").set("u8", "#1", 250).incrby("u8", 8, 10)
    fields.incrby("u8", 8, 300, overflow="SAT").incrby("i8", 8, -200, overflow="FAIL")
    assert fields.execute() == [0, 4, 255, None]
    assert r.get("k") == b"\x00\xff"


def test_a_sketch_has_the_bytes_of_redis(r):
    r.pfadd("k", "a", "b", "c")
    assert r.pfcount("k") == 3
    assert r.get("k") == bytes.fromhex("48594c4c01000000030000000000000060f38050b1844bfb80425a")


def test_merged_sketches_estimate_the_union(r):
    r.pfadd("first", *range(6000))
    r.pfadd("second", *range(4000, 10_000))
    r.pfmerge("all", "first", "second")
    assert r.pfcount("all") == r.pfcount("first", "second") == pytest.approx(10_000, rel=0.02)
    r.set("copy", r.get("all"))
    assert r.pfadd("copy", 17) == 0


def test_an_ordinary_string_is_no_sketch(r):
    r.set("k", "text")
    with pytest.raises(redis.ResponseError, match="not a valid HyperLogLog"):
        r.pfadd("k", "a")


def test_places_are_measured_and_found(r):
    r.geoadd("cities", [2.3522, 48.8566, "paris", -0.1276, 51.5072, "london"])
    r.geoadd("cities", [13.405, 52.52, "berlin"])
    assert r.geodist("cities", "paris", "london", "km") == pytest.approx(343.6, abs=0.1)
    assert r.geohash("cities", "paris")[0][:6] in ("u09tvw", b"u09tvw")
    [position] = r.geopos("cities", "berlin")
    assert list(position) == pytest.approx([13.405, 52.52], abs=1e-5)
    near = r.geosearch("cities", member="london", radius=500, unit="km", sort="DESC")
    assert near == [b"paris", b"london"]
    box = {"longitude": 8, "latitude": 52, "width": 1500, "height": 300, "unit": "km"}
    assert r.geosearchstore("north", "cities", **box) == 2


def test_a_search_crosses_the_date_line(r):
    r.geoadd("k", [179.9, 0, "west", -179.9, 0, "east"])
    assert r.geosearch("k", member="west", radius=30, unit="km", sort="ASC") == [b"west", b"east"]
