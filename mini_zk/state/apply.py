"""Decodes committed transactions, carries them out, and words the reply for the one who asked."""

from librt.strings import BytesWriter
from mypy_extensions import i32, i64

from mini_zk import errors, multi
from mini_zk import opcodes as op
from mini_zk.auth.acl import AclCache, take_acl
from mini_zk.jute import Reader, write_buffer, write_string
from mini_zk.state.database import Database
from mini_zk.state.znode import CONTAINER_OWNER, Znode, ttl_owner
from mini_zk.storage.zxid import CXID_AT, SESSION_AT, TIME_AT


class Applier:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._acls = AclCache()
        self._reader = Reader(b"")
        self._session: i64 = 0
        self._time: i64 = 0

    def apply(self, zxid: i64, txn: bytes, reply: BytesWriter | None) -> int:
        """Return the error code for the client. A digest after the record is left unread."""
        reader = self._reader
        reader.reset(txn, SESSION_AT, len(txn))
        self._session = reader.int64()
        reader.skip(TIME_AT - CXID_AT)
        self._time = reader.int64()
        kind = reader.int32()
        self._db.zxid = zxid
        if kind == op.ERROR:
            return reader.int32()
        if kind == op.MULTI:
            return self._multi(reader, reply)
        if kind == op.CREATE_SESSION:
            self._db.sessions[self._session] = reader.int32()
        elif kind == op.CLOSE_SESSION:
            listed = reader.strings() if reader.remaining() else []
            self._db.close_session(self._session, listed, zxid)
        else:
            self._change(kind, reader, reply)
        return errors.OK

    def _change(self, kind: i64, reader: Reader, reply: BytesWriter | None) -> None:
        db = self._db
        path = reader.string()
        node: Znode | None = None
        if kind in (op.SET_DATA, op.RECONFIG):
            data = reader.buffer()
            node = db.set_data(path, data, reader.int32(), db.zxid, self._time)
            if reply is not None and kind == op.RECONFIG:
                write_buffer(reply, data)
        elif op.is_create(kind):
            created = self._create(kind, path, reader)
            if reply is not None:
                write_string(reply, path)
            node = None if kind == op.CREATE else created
        elif kind in (op.DELETE, op.DELETE_CONTAINER):
            db.delete(path, db.zxid)
        elif kind == op.SET_ACL:
            node = db.tree.nodes.get(path)
            if node is not None:
                node.acl = self._acls.decode(take_acl(reader))
                node.aversion = i32(reader.int32())
        elif kind != op.CHECK:
            raise ValueError(f"unknown transaction type {kind}")
        if reply is not None and node is not None:
            node.write_stat(reply)

    def _create(self, kind: i64, path: bytes, reader: Reader) -> Znode:
        data = reader.buffer()
        acl = self._acls.decode(take_acl(reader))
        owner: i64 = 0
        if kind == op.CREATE_CONTAINER:
            owner = CONTAINER_OWNER
        elif kind != op.CREATE_TTL and reader.boolean():
            owner = self._session
        parent_creations = reader.int32()
        if kind == op.CREATE_TTL:
            owner = ttl_owner(reader.int64())
        node = Znode(data, acl, self._db.zxid, self._time, owner)
        self._db.create(path, node, parent_creations)
        return node

    def _multi(self, reader: Reader, reply: BytesWriter | None) -> int:
        parts = [(int(reader.int32()), Reader(reader.string())) for _ in range(reader.count())]
        if any(kind == op.ERROR for kind, _ in parts):
            codes = [int(part.int32()) if kind == op.ERROR else errors.OK for kind, part in parts]
            if errors.SESSION_MOVED in codes:
                return errors.SESSION_MOVED
            if reply is not None:
                for code in codes:
                    multi.write_failure(reply, code)
        else:
            for kind, part in parts:
                if reply is not None:
                    with_stat = kind != op.CREATE and op.is_create(kind)
                    multi.begin_result(reply, op.CREATE2 if with_stat else kind)
                self._change(kind, part, reply)
        if reply is not None:
            multi.end_results(reply)
        return errors.OK
