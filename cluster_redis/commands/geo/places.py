"""Commands on single places. A set of places is a sorted set whose scores are geohashes."""

from typing import Final

from cluster_redis.commands.sorted_sets.members import zadd
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_GEO, DENY_OOM, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, RO, RW, UPDATE, key_at
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import NULL_ARRAY, Reply
from cluster_redis.text.numbers import format_int, parse_float
from cluster_redis.values import geohash
from cluster_redis.values.sorted_sets import as_sorted_set

_METRES_PER_UNIT: Final = {b"m": 1.0, b"km": 1000.0, b"ft": 0.3048, b"mi": 1609.34}


def parse_position(argv: list[bytes], at: int) -> tuple[float, float]:
    longitude, latitude = parse_float(argv[at]), parse_float(argv[at + 1])
    if abs(longitude) > geohash.MAX_LONGITUDE or abs(latitude) > geohash.MAX_LATITUDE:
        raise CommandError(f"ERR invalid longitude,latitude pair {longitude:f},{latitude:f}")
    return longitude, latitude


def parse_unit(raw: bytes) -> float:
    """How many metres the unit is."""
    metres = _METRES_PER_UNIT.get(raw.lower())
    if metres is None:
        raise CommandError("ERR unsupported unit provided. please use M, KM, FT, MI")
    return metres


def format_distance(distance: float) -> bytes:
    digits = format_int(round(distance * 10000.0)).rjust(5, b"0")
    return digits[:-4] + b"." + digits[-4:]


def coordinates(score: float) -> Reply:
    longitude, latitude = geohash.decode(score)
    return [longitude, latitude]


def geoadd(call: Call, argv: list[bytes]) -> Reply:
    first = 2
    while first < len(argv) and argv[first].upper() in (b"NX", b"XX", b"CH"):
        first += 1
    options = [word.upper() for word in argv[2:first]]
    if (len(argv) - first) % 3 != 0 or (b"NX" in options and b"XX" in options):
        raise syntax_error()
    rewritten = [b"zadd"] + argv[1:first]
    for at in range(first, len(argv), 3):
        longitude, latitude = parse_position(argv, at)
        rewritten.append(format_int(geohash.encode(longitude, latitude)))
        rewritten.append(argv[at + 2])
    changes = call.keyspace.journal.dirty
    reply = zadd(call, rewritten)
    if call.keyspace.journal.dirty > changes:
        call.replicate_as(rewritten)
    return reply


def _scores(call: Call, key: bytes, members: list[bytes]) -> list[float | None]:
    places = as_sorted_set(call.db.read(key))
    return [None if places is None else places.score(member) for member in members]


def geopos(call: Call, argv: list[bytes]) -> Reply:
    scores = _scores(call, argv[1], argv[2:])
    return [NULL_ARRAY if score is None else coordinates(score) for score in scores]


def geohash_text(call: Call, argv: list[bytes]) -> Reply:
    scores = _scores(call, argv[1], argv[2:])
    return [None if score is None else geohash.standard_text(score) for score in scores]


def geodist(call: Call, argv: list[bytes]) -> Reply:
    if len(argv) > 5:
        raise syntax_error()
    unit_m = parse_unit(argv[4]) if len(argv) == 5 else 1.0
    first, second = _scores(call, argv[1], argv[2:4])
    if first is None or second is None:
        return None
    longitude_a, latitude_a = geohash.decode(first)
    longitude_b, latitude_b = geohash.decode(second)
    distance_m = geohash.distance_m(longitude_a, latitude_a, longitude_b, latitude_b)
    return format_distance(distance_m / unit_m)


_READ: Final = [key_at(1, RO | ACCESS)]

COMMANDS: Final = family(
    "geo",
    ACL_GEO,
    [
        Command(b"geoadd", geoadd, -5, WRITE | DENY_OOM, [key_at(1, RW | UPDATE)], "Adds places."),
        Command(b"geopos", geopos, -2, READONLY, _READ, "Gives the coordinates of places."),
        Command(b"geohash", geohash_text, -2, READONLY, _READ, "Gives places as geohash text."),
        Command(b"geodist", geodist, -4, READONLY, _READ, "Measures between two places."),
    ],
)
