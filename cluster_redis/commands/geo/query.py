"""The arguments of the commands that search an area."""

from typing import final

from cluster_redis.commands.geo.places import parse_position, parse_unit
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.text.numbers import parse_float, parse_int
from cluster_redis.values import geohash
from cluster_redis.values.sorted_sets import SortedSetValue


@final
class GeoQuery:
    """`places` is `None` for a missing key, whose arguments are checked all the same."""

    def __init__(self, places: SortedSetValue | None) -> None:
        self.places = places
        self.unit_m = 1.0
        self.with_distance = False
        self.with_hash = False
        self.with_coordinates = False
        self.direction = 0  # 1 is nearest first, and -1 farthest first.
        self.count = 0
        self.takes_any = False
        self.target: bytes | None = None
        self.stores_distance = False
        self._centred_by = b""
        self._shaped_by = b""
        self._longitude = self._latitude = 0.0
        self._half_width = self._half_height = 0.0

    def area(self) -> geohash.Area:
        return geohash.Area(
            self._longitude,
            self._latitude,
            self._half_width * self.unit_m,
            self._half_height * self.unit_m,
            self._shaped_by == b"BYBOX",
        )

    def is_annotated(self) -> bool:
        return self.with_distance or self.with_hash or self.with_coordinates

    def parse_radius_form(self, argv: list[bytes], by_member: bool, may_store: bool) -> None:
        """GEORADIUS and its relatives, whose centre and radius have fixed positions."""
        if not by_member:
            self._longitude, self._latitude = parse_position(argv, 2)
            self._parse_radius(argv, 4)
        elif self.places is not None:
            self._centre_on(argv[2])
            self._parse_radius(argv, 3)
        at = 5 if by_member else 6
        while at < len(argv):
            word = argv[at].upper()
            if may_store and word in (b"STORE", b"STOREDIST") and at + 1 < len(argv):
                self.target = argv[at + 1]
                self.stores_distance = word == b"STOREDIST"
                at += 2
            else:
                at = self._parse_shared_option(argv, at, word)
        self._check_target("STORE option in GEORADIUS")
        self._check_count()

    def parse_search_form(self, argv: list[bytes], stores: bool) -> None:
        self.target = argv[1] if stores else None
        at = 3 if stores else 2
        while at < len(argv):
            word = argv[at].upper()
            if stores and word == b"STOREDIST":
                self.stores_distance = True
                at += 1
            else:
                at = self._parse_area_option(argv, at, word)
        self._check_target("GEOSEARCHSTORE")
        if not self._centred_by:
            raise CommandError(
                b"ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for " + argv[0]
            )
        if not self._shaped_by:
            raise CommandError(
                b"ERR exactly one of BYRADIUS and BYBOX can be specified for " + argv[0]
            )
        self._check_count()

    def _parse_area_option(self, argv: list[bytes], at: int, word: bytes) -> int:
        """Returns where the next option starts, as `_parse_shared_option` does."""
        operands = len(argv) - at - 1
        may_centre = self._centred_by in (b"", word)
        may_shape = self._shaped_by in (b"", word)
        if word == b"FROMMEMBER" and operands >= 1 and may_centre:
            self._centred_by = word
            self._centre_on(argv[at + 1])
            return at + 2
        if word == b"FROMLONLAT" and operands >= 2 and may_centre:
            self._centred_by = word
            self._longitude, self._latitude = parse_position(argv, at + 1)
            return at + 3
        if word == b"BYRADIUS" and operands >= 2 and may_shape:
            self._shaped_by = word
            self._parse_radius(argv, at + 1)
            return at + 3
        if word == b"BYBOX" and operands >= 3 and may_shape:
            self._shaped_by = word
            self._parse_box(argv, at + 1)
            return at + 4
        return self._parse_shared_option(argv, at, word)

    def _parse_shared_option(self, argv: list[bytes], at: int, word: bytes) -> int:
        if word == b"WITHDIST":
            self.with_distance = True
        elif word == b"WITHHASH":
            self.with_hash = True
        elif word == b"WITHCOORD":
            self.with_coordinates = True
        elif word == b"ANY":
            self.takes_any = True
        elif word in (b"ASC", b"DESC"):
            self.direction = 1 if word == b"ASC" else -1
        elif word == b"COUNT" and at + 1 < len(argv):
            self.count = parse_int(argv[at + 1])
            if self.count <= 0:
                raise CommandError("ERR COUNT must be > 0")
            return at + 2
        else:
            raise syntax_error()
        return at + 1

    def _centre_on(self, member: bytes) -> None:
        if self.places is not None:
            score = self.places.score(member)
            if score is None:
                raise CommandError("ERR could not decode requested zset member")
            self._longitude, self._latitude = geohash.decode(score)

    def _parse_radius(self, argv: list[bytes], at: int) -> None:
        radius = parse_float(argv[at], "ERR need numeric radius")
        if radius < 0.0:
            raise CommandError("ERR radius cannot be negative")
        self._half_width = self._half_height = radius
        self.unit_m = parse_unit(argv[at + 1])

    def _parse_box(self, argv: list[bytes], at: int) -> None:
        width = parse_float(argv[at], "ERR need numeric width")
        height = parse_float(argv[at + 1], "ERR need numeric height")
        if width < 0.0 or height < 0.0:
            raise CommandError("ERR height or width cannot be negative")
        self._half_width, self._half_height = width / 2.0, height / 2.0
        self.unit_m = parse_unit(argv[at + 2])

    def _check_target(self, subject: str) -> None:
        if self.target is not None and self.is_annotated():
            raise CommandError(
                f"ERR {subject} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )

    def _check_count(self) -> None:
        if self.takes_any and self.count == 0:
            raise CommandError("ERR the ANY argument requires COUNT argument")
        if self.count > 0 and self.direction == 0 and not self.takes_any:
            self.direction = 1
