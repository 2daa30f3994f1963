"""One znode, and what its owner field means."""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i32, i64, mypyc_attr

from mini_zk.auth.acl import Acl
from mini_zk.jute import wrap32, write_int, write_long, write_string

# The owner is zero, a session id, this mark, or the TTL mark above a 40-bit time to live.
CONTAINER_OWNER: Final = -(1 << 63)
MAX_TTL_MS: Final = (1 << 40) - 1
_TTL_MARK: Final = -(1 << 16)
_CONTAINER_MARK: Final = -(1 << 23)


def ttl_owner(ttl_ms: i64) -> i64:
    return (i64(_TTL_MARK) << 40) | ttl_ms


def has_ttl(owner: i64) -> bool:
    return owner >> 40 == _TTL_MARK


def is_container(owner: i64) -> bool:
    return owner >> 40 == _CONTAINER_MARK and owner & MAX_TTL_MS == 0


def is_session(owner: i64) -> bool:
    return owner != 0 and not has_ttl(owner) and not is_container(owner)


@mypyc_attr(acyclic=True)
class Children:
    """Keyed by whole path, which shares the tree's key and so costs no second string."""

    __slots__ = ("_encoded", "nodes")

    def __init__(self) -> None:
        self.nodes: dict[bytes, Znode] = {}
        self._encoded: bytes | None = None

    def add(self, path: bytes, node: "Znode") -> None:
        self.nodes[path] = node
        self._encoded = None

    def remove(self, path: bytes) -> None:
        del self.nodes[path]
        self._encoded = None

    def encoded_names(self, name_start: i64) -> bytes:
        encoded = self._encoded
        if encoded is None:
            out = BytesWriter()
            write_int(out, len(self.nodes))
            for path in self.nodes:
                write_string(out, path[name_start:])
            encoded = self._encoded = out.getvalue()
        return encoded


@mypyc_attr(acyclic=True)
class Znode:
    __slots__ = (
        "acl",
        "aversion",
        "children",
        "creations",
        "ctime",
        "czxid",
        "data",
        "mtime",
        "mzxid",
        "owner",
        "pzxid",
        "version",
    )

    def __init__(self, data: bytes | None, acl: Acl, zxid: i64, time: i64, owner: i64) -> None:
        self.data = data
        self.acl = acl
        self.children: Children | None = None
        self.czxid = zxid
        self.mzxid = zxid
        self.pzxid = zxid
        self.ctime = time
        self.mtime = time
        self.owner = owner
        self.version: i32 = 0
        self.aversion: i32 = 0
        self.creations: i32 = 0  # The stored cversion: how many children were ever created.

    def size(self) -> i64:
        data = self.data
        return 0 if data is None else len(data)

    def child_count(self) -> i64:
        children = self.children
        return 0 if children is None else len(children.nodes)

    def write_stat(self, out: BytesWriter) -> None:
        count = self.child_count()
        write_long(out, self.czxid)
        write_long(out, self.mzxid)
        write_long(out, self.ctime)
        write_long(out, self.mtime)
        write_int(out, i64(self.version))
        # The cversion that clients see counts deletions too.
        write_int(out, wrap32(i64(self.creations) * 2 - count))
        write_int(out, i64(self.aversion))
        write_long(out, self.owner if is_session(self.owner) else 0)
        write_int(out, self.size())
        write_int(out, count)
        write_long(out, self.pzxid)
