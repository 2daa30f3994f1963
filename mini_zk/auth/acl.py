"""Access control lists, kept in their wire form so that znodes can share them."""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from mini_zk.auth import names
from mini_zk.jute import Reader, write_int, write_string

READ: Final = 1
WRITE: Final = 2
CREATE: Final = 4
DELETE: Final = 8
ADMIN: Final = 16
ALL: Final = 31

_CACHED_LISTS: Final = 4096
_CACHED_BYTES: Final = 4096

# Permissions, scheme and id.
Entry = tuple[int, str, str]


class Acl:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.encoded = encode_entries(entries)
        grants: dict[tuple[str, str], int] = {}
        for permissions, scheme, name in entries:
            network = names.ip_network(name) if scheme == "ip" else None
            identity = (scheme, network or name)
            grants[identity] = grants.get(identity, 0) | permissions
        self.grants = grants
        # What needs no identity: nearly every check ends here.
        self.anyone: i64 = grants.get(("world", "anyone"), 0) if entries else ALL


class AclCache:
    """Maps wire forms to shared lists. It forgets them all when full, so nothing counts users."""

    def __init__(self) -> None:
        self._known: dict[bytes, Acl] = {}

    def get(self, encoded: bytes) -> Acl | None:
        return self._known.get(encoded)

    def put(self, encoded: bytes, acl: Acl) -> None:
        if len(self._known) >= _CACHED_LISTS:
            self._known.clear()
        if len(encoded) <= _CACHED_BYTES:
            self._known[encoded] = acl

    def decode(self, encoded: bytes) -> Acl:
        acl = self.get(encoded)
        if acl is None:
            acl = Acl(decode_entries(encoded))
            self.put(encoded, acl)
        return acl


def take_acl(reader: Reader) -> bytes:
    """The wire form of the list at the cursor."""
    start = reader.position
    for _ in range(reader.count()):
        reader.skip(4)
        reader.skip_string()
        reader.skip_string()
    return reader.data[start : reader.position]


def decode_entries(encoded: bytes) -> list[Entry]:
    reader = Reader(encoded)
    return [(int(reader.int32()), reader.text(), reader.text()) for _ in range(reader.count())]


def encode_entries(entries: list[Entry]) -> bytes:
    out = BytesWriter()
    write_int(out, len(entries))
    for permissions, scheme, name in entries:
        write_int(out, permissions)
        write_string(out, scheme.encode())
        write_string(out, name.encode())
    return out.getvalue()


OPEN: Final = Acl([(ALL, "world", "anyone")])
READ_ONLY: Final = Acl([(READ, "world", "anyone")])
