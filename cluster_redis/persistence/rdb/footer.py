"""The version and checksum that end a DUMP or FUNCTION DUMP payload."""

from typing import Final

from cluster_redis.persistence.rdb.format import NEWEST_VERSION, PORTABLE_VERSION, checksum

_FOOTER_BYTES: Final = 10
_CHECKSUM_BYTES: Final = 8


def seal(body: bytes, version: int = PORTABLE_VERSION) -> bytes:
    versioned = body + version.to_bytes(2, "little")
    return versioned + checksum(versioned).to_bytes(_CHECKSUM_BYTES, "little")


def unseal(payload: bytes, verify: bool = True) -> bytes | None:
    """The body, or None if the version or checksum is wrong. A zero checksum means "none"."""
    if len(payload) < _FOOTER_BYTES:
        return None
    if int.from_bytes(payload[-_FOOTER_BYTES:-_CHECKSUM_BYTES], "little") > NEWEST_VERSION:
        return None
    stored = int.from_bytes(payload[-_CHECKSUM_BYTES:], "little")
    if verify and stored and stored != checksum(payload[:-_CHECKSUM_BYTES]):
        return None
    return payload[:-_FOOTER_BYTES]
