"""Commands that find the places in an area."""

from typing import Final

from cluster_redis.commands.collection_tools import store_result
from cluster_redis.commands.geo.places import coordinates, format_distance
from cluster_redis.commands.geo.query import GeoQuery
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.flags import ACL_GEO, DENY_OOM, READONLY, WRITE
from cluster_redis.engine.keyspec import ACCESS, OW, RO, UPDATE, KeySpec, key_at, keys_after
from cluster_redis.resp.reply import Reply
from cluster_redis.values import geohash
from cluster_redis.values.sorted_sets import SortedSetValue, as_sorted_set, sorted_set_of

_PAGE: Final = 256


def _distances(places: SortedSetValue, query: GeoQuery) -> dict[bytes, float]:
    """The places inside the area, each with its distance in the query's unit."""
    area = query.area()
    ranking = places.ranking
    found: dict[bytes, float] = {}
    for low, high in area.score_ranges():
        stop = ranking.count_scores_below(float(high), False)
        start = ranking.count_scores_below(float(low), False)
        while start < stop:
            for member in ranking.members(start, min(start + _PAGE, stop)):
                longitude, latitude = geohash.decode(places.score_of(member))
                distance_m = area.distance_inside_m(longitude, latitude)
                if distance_m >= 0.0:
                    found[member] = distance_m / query.unit_m
                    if query.takes_any and len(found) == query.count:
                        return found
            start += _PAGE
    return found


def _annotated(query: GeoQuery, member: bytes, score: float, distance: float) -> Reply:
    row: list[Reply] = [member]
    if query.with_distance:
        row.append(format_distance(distance))
    if query.with_hash:
        row.append(int(score))
    if query.with_coordinates:
        row.append(coordinates(score))
    return row


def _answer(call: Call, query: GeoQuery, event: bytes) -> Reply:
    places = query.places or SortedSetValue()
    distances = _distances(places, query)
    members = list(distances)
    if query.direction != 0:
        members.sort(key=distances.__getitem__, reverse=query.direction < 0)
    if 0 < query.count < len(members):
        members = members[: query.count]
    if query.target is not None:
        scores = {
            member: distances[member] if query.stores_distance else places.score_of(member)
            for member in members
        }
        return store_result(call, query.target, sorted_set_of(scores, call.config), event)
    if not query.is_annotated():
        return members
    return [
        _annotated(query, member, places.score_of(member), distances[member]) for member in members
    ]


def _radius(call: Call, argv: list[bytes], by_member: bool, may_store: bool) -> Reply:
    query = GeoQuery(as_sorted_set(call.db.read(argv[1])))
    query.parse_radius_form(argv, by_member, may_store)
    return _answer(call, query, b"georadiusstore")


def georadius(call: Call, argv: list[bytes]) -> Reply:
    return _radius(call, argv, by_member=False, may_store=True)


def georadius_ro(call: Call, argv: list[bytes]) -> Reply:
    return _radius(call, argv, by_member=False, may_store=False)


def georadiusbymember(call: Call, argv: list[bytes]) -> Reply:
    return _radius(call, argv, by_member=True, may_store=True)


def georadiusbymember_ro(call: Call, argv: list[bytes]) -> Reply:
    return _radius(call, argv, by_member=True, may_store=False)


def _search(call: Call, argv: list[bytes], stores: bool) -> Reply:
    query = GeoQuery(as_sorted_set(call.db.read(argv[2 if stores else 1])))
    query.parse_search_form(argv, stores)
    return _answer(call, query, b"geosearchstore")


def geosearch(call: Call, argv: list[bytes]) -> Reply:
    return _search(call, argv, stores=False)


def geosearchstore(call: Call, argv: list[bytes]) -> Reply:
    return _search(call, argv, stores=True)


def _radius_keys(argv: list[bytes]) -> list[tuple[int, int]]:
    """STORE may be repeated, and the last one counts, which the key specs cannot say."""
    stored: list[tuple[int, int]] = []
    at = 5
    while at + 1 < len(argv):
        if argv[at].upper() in (b"STORE", b"STOREDIST"):
            at += 1
            stored = [(at, OW | UPDATE)]
        at += 1
    return [(1, RO | ACCESS)] + stored


def _storing(options_at: int) -> list[KeySpec]:
    return _READ + [keys_after(word, options_at, OW | UPDATE) for word in (b"STORE", b"STOREDIST")]


_STORES: Final = WRITE | DENY_OOM
_READ: Final = [key_at(1, RO | ACCESS)]
_STORED: Final = [key_at(1, OW | UPDATE), key_at(2, RO | ACCESS)]

COMMANDS: Final = family(
    "geo",
    ACL_GEO,
    [
        Command(b"geosearch", geosearch, -7, READONLY, _READ, "Finds places in a circle or box."),
        Command(b"geosearchstore", geosearchstore, -8, _STORES, _STORED, "Stores a GEOSEARCH."),
        Command(
            b"georadius",
            georadius,
            -6,
            _STORES,
            _storing(6),
            "Finds or stores the places around a point.",
            find_keys=_radius_keys,
        ),
        Command(
            b"georadiusbymember",
            georadiusbymember,
            -5,
            _STORES,
            _storing(5),
            "Finds or stores the places around another.",
            find_keys=_radius_keys,
        ),
        Command(b"georadius_ro", georadius_ro, -6, READONLY, _READ, "Finds places near a point."),
        Command(
            b"georadiusbymember_ro",
            georadiusbymember_ro,
            -5,
            READONLY,
            _READ,
            "Finds places near another.",
        ),
    ],
)
