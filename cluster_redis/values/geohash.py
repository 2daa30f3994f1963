"""Positions on Earth as 52-bit scores, and the score ranges that cover an area.

A score interleaves the numbers of a column (longitude) and a row (latitude) on a grid of 2**26 by
2**26 cells, so every coarser cell is one range of scores. The order of floating-point operations
is part of the format: clients compare coordinates to the last digit.
"""

from math import asin, cos, inf, pi, sin, sqrt
from typing import Final, final

from mypy_extensions import i64

MAX_LONGITUDE: Final = 180.0
MAX_LATITUDE: Final = 85.05112878

_FINEST: Final = 26
_SCORE_LIMIT: Final = 9223372036854775808.0  # 2 ** 63
_EARTH_RADIUS_M: Final = 6372797.560856
_HALF_EQUATOR_M: Final = 20037726.37
_RADIANS_PER_DEGREE: Final = pi / 180.0
_ALPHABET: Final = b"0123456789bcdefghjkmnpqrstuvwxyz"
# As (east, north) steps from the centre cell. Unsorted results come in this order.
_NEIGHBOURS: Final = ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))


def _spread(number: i64) -> i64:
    """Move bit n to bit 2n."""
    number = (number | number << 16) & 0x0000FFFF0000FFFF
    number = (number | number << 8) & 0x00FF00FF00FF00FF
    number = (number | number << 4) & 0x0F0F0F0F0F0F0F0F
    number = (number | number << 2) & 0x3333333333333333
    return (number | number << 1) & 0x1555555555555555


def _gather(bits: i64) -> i64:
    """Move bit 2n to bit n."""
    bits &= 0x5555555555555555
    bits = (bits | bits >> 1) & 0x3333333333333333
    bits = (bits | bits >> 2) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits >> 4) & 0x00FF00FF00FF00FF
    bits = (bits | bits >> 8) & 0x0000FFFF0000FFFF
    return (bits | bits >> 16) & 0xFFFFFFFF


def _cell(degrees: float, limit: float, level: int) -> int:
    """Which of 2**level equal parts of -limit..limit holds the coordinate."""
    return int((degrees + limit) / (limit + limit) * float(1 << level))


def _edge(cell: int, limit: float, level: int) -> float:
    """The coordinate at which a cell begins."""
    return float(cell) / float(1 << level) * (limit + limit) - limit


def _centre(cell: int, limit: float) -> float:
    return min((_edge(cell, limit, _FINEST) + _edge(cell + 1, limit, _FINEST)) / 2.0, limit)


def _interleave(column: int, row: int) -> int:
    return int(_spread(column) << 1 | _spread(row))


def encode(longitude: float, latitude: float) -> int:
    column = _cell(longitude, MAX_LONGITUDE, _FINEST)
    return _interleave(column, _cell(latitude, MAX_LATITUDE, _FINEST))


def decode(score: float) -> tuple[float, float]:
    """The longitude and latitude of a score's cell. ZADD can store any score, so all decode."""
    if score >= _SCORE_LIMIT:  # As x86 converts a double to an unsigned integer.
        score = score - 2.0 * _SCORE_LIMIT if score < 2.0 * _SCORE_LIMIT else 0.0
    bits: i64 = int(max(score, -_SCORE_LIMIT))
    return _centre(_gather(bits >> 1), MAX_LONGITUDE), _centre(_gather(bits), MAX_LATITUDE)


def standard_text(score: float) -> bytes:
    """The usual base-32 geohash, whose grid, unlike ours, reaches the poles."""
    longitude, latitude = decode(score)
    bits = _interleave(_cell(longitude, MAX_LONGITUDE, _FINEST), _cell(latitude, 90.0, _FINEST))
    return bytes([_ALPHABET[bits >> shift & 31] for shift in range(47, 1, -5)]) + b"0"


def _meridian_m(latitude_a: float, latitude_b: float) -> float:
    angle = latitude_b * _RADIANS_PER_DEGREE - latitude_a * _RADIANS_PER_DEGREE
    return _EARTH_RADIUS_M * abs(angle)


def distance_m(
    longitude_a: float, latitude_a: float, longitude_b: float, latitude_b: float
) -> float:
    """The great-circle distance, by the haversine formula."""
    across = sin((longitude_b * _RADIANS_PER_DEGREE - longitude_a * _RADIANS_PER_DEGREE) / 2.0)
    if across == 0.0:
        return _meridian_m(latitude_a, latitude_b)
    angle_a = latitude_a * _RADIANS_PER_DEGREE
    angle_b = latitude_b * _RADIANS_PER_DEGREE
    along = sin((angle_b - angle_a) / 2.0)
    haversine = along * along + cos(angle_a) * cos(angle_b) * across * across
    return 2.0 * _EARTH_RADIUS_M * asin(sqrt(min(haversine, 1.0)))


@final
class Area:
    """A circle or a box around a point. A circle's half width and half height are its radius."""

    def __init__(
        self,
        longitude: float,
        latitude: float,
        half_width_m: float,
        half_height_m: float,
        is_box: bool,
    ) -> None:
        self._longitude = longitude
        self._latitude = latitude
        self._half_width_m = half_width_m
        self._half_height_m = half_height_m
        self._is_box = is_box

    def distance_inside_m(self, longitude: float, latitude: float) -> float:
        """A point's distance from the centre, or a negative number if it lies outside."""
        if self._is_box and (
            _meridian_m(latitude, self._latitude) > self._half_height_m
            or distance_m(longitude, latitude, self._longitude, latitude) > self._half_width_m
        ):
            return -1.0
        distance = distance_m(self._longitude, self._latitude, longitude, latitude)
        return distance if self._is_box or distance <= self._half_width_m else -1.0

    def score_ranges(self) -> list[tuple[int, int]]:
        """Up to nine half-open ranges of scores: the centre's cell and the neighbours needed."""
        rise = self._half_height_m / _EARTH_RADIUS_M / _RADIANS_PER_DEGREE
        south = self._latitude - rise
        north = self._latitude + rise
        spread = self._longitude_spread(south if self._latitude < 0.0 else north)
        west = self._longitude - spread
        east = self._longitude + spread

        level = self._first_level()
        columns = _Axis(self._longitude, MAX_LONGITUDE, level)
        rows = _Axis(self._latitude, MAX_LATITUDE, level)
        if level > 1 and not (columns.covers(west, east) and rows.covers(south, north)):
            level -= 1
            columns = _Axis(self._longitude, MAX_LONGITUDE, level)
            rows = _Axis(self._latitude, MAX_LATITUDE, level)

        shift = 2 * (_FINEST - level)
        ranges: list[tuple[int, int]] = []
        for eastward, northward in _NEIGHBOURS:
            if columns.needs(eastward, west, east) and rows.needs(northward, south, north):
                bits = _interleave(columns.neighbour(eastward), rows.neighbour(northward))
                scores = (bits << shift, (bits + 1) << shift)
                if scores not in ranges:
                    ranges.append(scores)
        return ranges

    def _longitude_spread(self, latitude: float) -> float:
        """How many degrees of longitude the half width spans at a latitude."""
        if abs(latitude) == inf:
            return inf
        angle = self._half_width_m / _EARTH_RADIUS_M / cos(latitude * _RADIANS_PER_DEGREE)
        return angle / _RADIANS_PER_DEGREE

    def _first_level(self) -> int:
        """A level whose cells are a little larger than the area's reach."""
        reach = self._half_width_m
        if self._is_box:
            reach = sqrt(reach * reach + self._half_height_m * self._half_height_m)
        if reach == 0.0:
            return _FINEST
        level = -1
        while reach < _HALF_EQUATOR_M:
            reach *= 2.0
            level += 1
        # Cells narrow towards the poles.
        if abs(self._latitude) > 66.0:
            level -= 2 if abs(self._latitude) > 80.0 else 1
        return max(1, min(level, _FINEST))


@final
class _Axis:
    """The column, or the row, of a point at one level of the grid. The grid wraps around."""

    def __init__(self, degrees: float, limit: float, level: int) -> None:
        self._cell = _cell(degrees, limit, level)
        self._limit = limit
        self._level = level

    def neighbour(self, step: int) -> int:
        return self._cell if step == 0 else (self._cell + step) % (1 << self._level)

    def covers(self, low: float, high: float) -> bool:
        """Whether the cell and its two neighbours span low..high."""
        return self._edge(self.neighbour(-1)) <= low and self._edge(self.neighbour(1) + 1) >= high

    def needs(self, step: int, low: float, high: float) -> bool:
        """Whether low..high may reach into a neighbour."""
        if step == 0 or self._level < 2:
            return True
        return self._edge(self._cell) >= low if step < 0 else self._edge(self._cell + 1) <= high

    def _edge(self, cell: int) -> float:
        return _edge(cell, self._limit, self._level)
