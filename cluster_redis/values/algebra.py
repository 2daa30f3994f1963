"""The members of intersections, unions and differences, for sets and sorted sets alike."""

from typing import Final

from cluster_redis.values.collection import Collection

_PAGE: Final = 64


def smallest_first(operands: list[Collection]) -> list[int]:
    """The positions of the operands, by size."""
    sizes = [operand.length() for operand in operands]
    return sorted(range(len(sizes)), key=sizes.__getitem__)


def intersection(operands: list[Collection]) -> list[bytes]:
    """In the order of the smallest operand."""
    smallest = _smallest(operands)
    return _in_all(smallest.members(), operands, smallest)


def count_common(operands: list[Collection], limit: int) -> int:
    """The size of the intersection. It stops on reaching `limit`, unless that is 0."""
    if limit == 0:
        return len(intersection(operands))
    smallest = _smallest(operands)
    count = cursor = 0
    while True:
        cursor, page = smallest.scan(cursor, _PAGE)
        count += len(_in_all(page, operands, smallest))
        if cursor == 0 or count >= limit:
            return min(count, limit)


def union(operands: list[Collection]) -> list[bytes]:
    members: dict[bytes, None] = {}
    for operand in operands:
        for member in operand.members():
            members[member] = None
    return list(members)


def difference(operands: list[Collection]) -> list[bytes]:
    """The members of the first operand that no other has, in its order."""
    members = operands[0].members()
    # Probing each of many small operands for every member would take their product.
    small = [operand for operand in operands[1:] if operand.length() < len(members)]
    probed = [operand for operand in operands[1:] if operand.length() >= len(members)]
    if small:
        unwanted = set(union(small))
        members = [member for member in members if member not in unwanted]
    for operand in probed:
        members = [member for member in members if not operand.has(member)]
    return members


def _smallest(operands: list[Collection]) -> Collection:
    smallest = operands[0]
    for operand in operands:
        if operand.length() < smallest.length():
            smallest = operand
    return smallest


def _in_all(members: list[bytes], operands: list[Collection], source: Collection) -> list[bytes]:
    for operand in operands:
        if operand is not source:
            members = [member for member in members if operand.has(member)]
    return members
