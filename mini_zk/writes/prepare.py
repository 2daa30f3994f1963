"""Decides each operation against the tree and pending changes, and writes its transaction record.

The checks come in ZooKeeper's order, which settles the error when several apply. An operation
changes nothing until all of its checks have passed.
"""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.auth import acl as may
from mini_zk.auth.guard import Guard
from mini_zk.config.settings import Config
from mini_zk.errors import Refused
from mini_zk.jute import wrap32, write_bool, write_buffer, write_int, write_long, write_string
from mini_zk.state import paths
from mini_zk.state.database import Database
from mini_zk.state.znode import CONTAINER_OWNER, MAX_TTL_MS, is_session, ttl_owner
from mini_zk.writes.operation import PERSISTENT, TTL_SEQUENTIAL, Operation
from mini_zk.writes.pending import Draft, Pending
from mini_zk.zab.interface import Identities
from servers.core.host import Host

_QUOTA_WARNING_GAP_MS: Final = 15_000


class Preparer:
    def __init__(self, host: Host, config: Config, database: Database, guard: Guard) -> None:
        self.pending = Pending(database)
        self._host = host
        self._db = database
        self._guard = guard
        self._ttl_enabled = config.extended_types
        self._enforce_quota = config.enforce_quota
        self._quota_warned_ms = 0

    def prepare(
        self, operation: Operation, session: int, who: Identities, zxid: i64, out: BytesWriter
    ) -> None:
        """Write the record to `out`, or raise `Refused`."""
        opcode = operation.opcode
        if opcode == op.SET_DATA:
            self._set_data(operation, who, zxid, out)
        elif opcode == op.DELETE:
            self._delete(operation, who, zxid, out)
        elif opcode == op.SET_ACL:
            self._set_acl(operation, who, zxid, out)
        elif opcode == op.CHECK:
            self._check(operation, who, out)
        else:
            self._create(operation, session, who, zxid, out)

    def remove(self, path: bytes, zxid: i64) -> None:
        """Note the deletion of a childless znode."""
        parent_path = paths.parent_of(path)
        parent, node = self._existing(parent_path), self._existing(path)
        self.pending.change(parent_path, parent, zxid)
        parent.child_count -= 1
        self.pending.change(path, node, zxid)
        node.exists = False

    def reconfigure(self, data: bytes, who: Identities, zxid: i64, out: BytesWriter) -> None:
        node = self._existing(paths.CONFIG)
        self._guard.require(node.acl, may.WRITE, who)
        self._store(paths.CONFIG, node, data, -1, zxid, out)

    def _create(
        self, create: Operation, session: int, who: Identities, zxid: i64, out: BytesWriter
    ) -> None:
        owner = self._owner_for(create, session)
        path = create.path
        parent_path = _parent_for_write(path)
        acl = self._guard.resolve(create.acl, who)
        parent = self._existing(parent_path)
        self._guard.require(parent.acl, may.CREATE, who)
        if create.is_sequential():
            path += b"%010d" % parent.creations
        _require_valid(path)
        if self.pending.find(path) is not None:
            raise Refused(errors.NODE_EXISTS)
        if is_session(parent.owner):
            raise Refused(errors.NO_CHILDREN_FOR_EPHEMERALS)
        self._check_quota(path, 1, create.size())

        self.pending.change(parent_path, parent, zxid)
        parent.creations = wrap32(parent.creations + 1)
        parent.child_count += 1
        self.pending.change(path, Draft(acl, owner, create.size()), zxid)
        if is_session(owner):
            self.pending.note_ephemeral(session, path)

        write_string(out, path)
        write_buffer(out, create.data)
        out.write(acl.encoded)
        if create.opcode in (op.CREATE, op.CREATE2):
            write_bool(out, owner != 0)
        write_int(out, parent.creations)
        if create.opcode == op.CREATE_TTL:
            write_long(out, create.ttl_ms)

    def _owner_for(self, create: Operation, session: int) -> i64:
        if not PERSISTENT <= create.mode <= TTL_SEQUENTIAL:
            raise Refused(errors.BAD_ARGUMENTS)
        if create.has_ttl() and not self._ttl_enabled:
            raise Refused(errors.UNIMPLEMENTED)
        if create.has_ttl() or create.opcode == op.CREATE_TTL:
            if not create.has_ttl() or not 0 < create.ttl_ms <= MAX_TTL_MS:
                raise Refused(errors.BAD_ARGUMENTS)
            return ttl_owner(create.ttl_ms)
        if create.opcode == op.CREATE_CONTAINER:
            return CONTAINER_OWNER
        return session if create.is_ephemeral() else 0

    def _delete(self, delete: Operation, who: Identities, zxid: i64, out: BytesWriter) -> None:
        path = delete.path
        if paths.is_built_in(path):
            raise Refused(errors.BAD_ARGUMENTS)
        self._guard.require(self._existing(_parent_for_write(path)).acl, may.DELETE, who)
        node = self._existing(path)
        _next_version(node.version, delete.version)
        if node.child_count > 0:
            raise Refused(errors.NOT_EMPTY)
        self.remove(path, zxid)
        write_string(out, path)

    def _set_data(self, update: Operation, who: Identities, zxid: i64, out: BytesWriter) -> None:
        node = self._existing_valid(update.path)
        self._guard.require(node.acl, may.WRITE, who)
        self._check_quota(update.path, 0, update.size() - node.size)
        version = _next_version(node.version, update.version)
        self._store(update.path, node, update.data, version, zxid, out)

    def _store(
        self,
        path: bytes,
        node: Draft,
        data: bytes | None,
        version: i64,
        zxid: i64,
        out: BytesWriter,
    ) -> None:
        self.pending.change(path, node, zxid)
        node.version = version
        node.size = 0 if data is None else len(data)
        write_string(out, path)
        write_buffer(out, data)
        write_int(out, version)

    def _set_acl(self, update: Operation, who: Identities, zxid: i64, out: BytesWriter) -> None:
        _require_valid(update.path)
        acl = self._guard.resolve(update.acl, who)
        node = self._existing(update.path)
        self._guard.require(node.acl, may.ADMIN, who)
        version = _next_version(node.aversion, update.version)
        self.pending.change(update.path, node, zxid)
        node.acl = acl
        node.aversion = version
        write_string(out, update.path)
        out.write(acl.encoded)
        write_int(out, version)

    def _check(self, check: Operation, who: Identities, out: BytesWriter) -> None:
        node = self._existing_valid(check.path)
        self._guard.require(node.acl, may.READ, who)
        version = _next_version(node.version, check.version)
        write_string(out, check.path)
        write_int(out, version)

    def _existing(self, path: bytes) -> Draft:
        draft = self.pending.find(path)
        if draft is None:
            raise Refused(errors.NO_NODE)
        return draft

    def _existing_valid(self, path: bytes) -> Draft:
        # A path that names a znode was found valid when that was created.
        draft = self.pending.find(path) if path else None
        if draft is None:
            _require_valid(path)
            raise Refused(errors.NO_NODE)
        return draft

    def _check_quota(self, path: bytes, count: int, size: int) -> None:
        excess = self._db.quotas.excess(path, count, size)
        if excess is None:
            return
        now_ms = self._host.clock.monotonic_ms()
        if now_ms - self._quota_warned_ms > _QUOTA_WARNING_GAP_MS:
            self._quota_warned_ms = now_ms
            self._host.log.warning(excess[1])
        if excess[0] and self._enforce_quota:
            raise Refused(errors.QUOTA_EXCEEDED)


def _parent_for_write(path: bytes) -> bytes:
    if paths.last_slash(path) < 0 or paths.has_null(path):
        raise Refused(errors.BAD_ARGUMENTS)
    return paths.parent_of(path)


def _require_valid(path: bytes) -> None:
    if not paths.is_valid(path):
        raise Refused(errors.BAD_ARGUMENTS)


def _next_version(current: i64, expected: i64) -> i64:
    if expected != -1 and expected != current:
        raise Refused(errors.BAD_VERSION)
    return wrap32(current + 1)
