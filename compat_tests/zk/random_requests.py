"""Seeded requests over a small tree, so that they often meet each other and every error."""

from kazoo.security import make_digest_acl_credential

from compat_tests.zk import wire
from compat_tests.zk.wire import Request, int32, string

USERS = ["ann:one", "bob:two"]
_DIGESTS = [make_digest_acl_credential(*user.split(":")) for user in USERS]
_ODD_ENDINGS = ["/", "//x", "/.", "/..", "/...", "/.a", "/\0", "/\x7f", "/é", "/\uf8ff", "/😀", " "]
_ODD_PATHS = ["", "/", "relative", "/zookeeper", "/zookeeper/quota"]
_IDS = [
    *[("world", "anyone")] * 6,
    *[("digest", digest) for digest in _DIGESTS] * 2,
    *[("ip", "127.0.0.0/8"), ("ip", "10.0.0.1"), ("ip", "127.0.0.1/33"), ("ip", "localhost")],
    *[("auth", ""), ("auth", ""), ("digest", "no-colon"), ("world", "x"), ("sasl", "ann")],
]


class RandomRequests:
    def __init__(self, rng, root):
        self._rng = rng
        self._root = root
        self.created = []  # The caller adds sequential names, which cannot be guessed.

    def next(self):
        makers = {
            self._create: 8,
            self._delete: 5,
            self._set_data: 4,
            self._set_acl: 1,
            self._multi: 3,
            self._read: 10,
            self._multi_read: 1,
            self._watch_request: 2,
            self._query: 2,
        }
        return self._rng.choices(list(makers), list(makers.values()))[0]()

    def _path(self, odd=True):
        rng = self._rng
        if self.created and rng.random() < 0.25:
            return rng.choice(self.created[-10:])
        path = "/".join([self._root, *rng.choices("abc", k=rng.choice([1, 1, 2, 2, 3]))])
        return path + rng.choice(_ODD_ENDINGS) if odd and rng.random() < 0.04 else path

    def _data(self):
        return self._rng.choice([None, b"", self._rng.randbytes(self._rng.randrange(40))])

    def _version(self):
        return self._rng.choice([-1, -1, -1, 0, 0, 1, 2])

    def _acl(self):
        rng = self._rng
        if rng.random() < 0.85:
            return wire.OPEN
        count = rng.choice([0, 1, 2, 2, 3])
        return [(rng.choice([31, 31, rng.randrange(32)]), *rng.choice(_IDS)) for _ in range(count)]

    def _create(self):
        rng = self._rng
        mode = rng.choice([0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 9])
        opcode = wire.CREATE_CONTAINER if mode == 4 else rng.choice([wire.CREATE, wire.CREATE2])
        ttl = rng.choice([10**9, 10**9, 0, 1 << 40]) if mode in (5, 6) else None
        return wire.create(self._path(), self._data(), mode, self._acl(), opcode, ttl)

    def _delete(self):
        path = self._rng.choice(_ODD_PATHS) if self._rng.random() < 0.02 else self._path()
        return wire.delete(path, self._version())

    def _set_data(self):
        return wire.set_data(self._path(), self._data(), self._version())

    def _set_acl(self):
        return wire.set_acl(self._path(), self._acl(), self._version())

    def _check(self):
        return wire.check(self._path(), self._version())

    def _multi(self):
        makers = [self._create, self._create, self._delete, self._set_data, self._check]
        return wire.multi(*(make() for make in self._rng.choices(makers, k=self._rng.randrange(4))))

    def _read(self):
        opcode = self._rng.choice(
            [wire.EXISTS, wire.GET_DATA, wire.GET_CHILDREN, wire.GET_CHILDREN2]
        )
        return wire.read(opcode, self._path(), self._rng.random() < 0.4)

    def _multi_read(self):
        opcodes = self._rng.choices([wire.GET_DATA, wire.GET_CHILDREN], k=self._rng.randrange(4))
        parts = [wire.read(each, self._path(), self._rng.random() < 0.5) for each in opcodes]
        return wire.multi(*parts, opcode=wire.MULTI_READ)

    def _watch_request(self):
        rng = self._rng
        path = rng.choice([self._root, self._path(odd=False), self._path(odd=False)])
        if rng.random() < 0.3:
            return wire.add_watch(path, rng.random() < 0.5)
        opcode = rng.choice([wire.CHECK_WATCHES, wire.REMOVE_WATCHES, wire.REMOVE_WATCHES])
        return Request(opcode, string(path) + int32(rng.choice([1, 2, 3, 3, 4])))

    def _query(self):
        opcodes = [wire.GET_ACL, wire.COUNT_DESCENDANTS, wire.GET_EPHEMERALS, wire.SYNC]
        opcode = self._rng.choice([*opcodes, wire.WHO_AM_I])
        # ZooKeeper echoes a sync's path unchecked, and garbles characters beyond U+FFFF in it.
        path = self._path(odd=opcode != wire.SYNC)
        return Request(opcode, b"" if opcode == wire.WHO_AM_I else string(path))
