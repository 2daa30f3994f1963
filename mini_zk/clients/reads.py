"""Answers the requests that need only this node's copy of the tree."""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from mini_zk import errors, multi
from mini_zk import opcodes as op
from mini_zk.auth.acl import ADMIN, READ, encode_entries
from mini_zk.auth.guard import Guard
from mini_zk.clients import watch_requests
from mini_zk.clients.client import Client
from mini_zk.jute import JuteError, Reader, write_buffer, write_int, write_string, write_strings
from mini_zk.state import paths
from mini_zk.state.database import Database
from mini_zk.state.tree import descendants
from mini_zk.state.watches import ONCE
from mini_zk.state.znode import Znode

_PING_XID: Final = -2
# A short request could otherwise name one large znode until memory runs out.
_MAX_MULTI_READ_BYTES: Final = 64 << 20


class Reads:
    """Each handler writes a reply's body to `client.out` and returns the error code."""

    def __init__(self, database: Database, guard: Guard) -> None:
        self._db = database
        self._guard = guard

    def answer(self, client: Client, xid: i64, opcode: i64, body: Reader, received_ms: i64) -> None:
        out = client.out
        start = len(out)
        if opcode == op.PING:
            xid = _PING_XID
        try:
            if opcode in (op.SET_WATCHES, op.SET_WATCHES2):
                # The events that it finds overdue go ahead of the reply.
                watch_requests.restore(self._db, client, body, opcode == op.SET_WATCHES2)
                start = len(out)
            mark = client.begin_reply(xid, self._db.zxid, errors.OK)
            code = self._run(client, opcode, body)
        except JuteError:
            code = errors.MARSHALLING_ERROR
        if code != errors.OK:
            out.truncate(start)
            mark = client.begin_reply(xid, self._db.zxid, code)
        client.end_reply(mark, opcode, received_ms)

    def _run(self, client: Client, opcode: i64, body: Reader) -> i64:
        if opcode in (op.GET_DATA, op.GET_CHILDREN, op.GET_CHILDREN2):
            path = body.string()
            return self._get(client, opcode, path, body.boolean())
        if opcode == op.EXISTS:
            path = body.string()
            return self._exists(client, path, body.boolean())
        if opcode in (op.PING, op.SET_WATCHES, op.SET_WATCHES2):
            return errors.OK
        if opcode == op.MULTI_READ:
            return self._multi_read(client, body)
        if opcode == op.WHO_AM_I:
            return _who_am_i(client)
        path = body.string()
        if opcode == op.GET_ACL:
            return self._get_acl(client, path)
        if opcode == op.GET_ALL_CHILDREN_NUMBER:
            return self._count_descendants(client, path)
        if opcode == op.GET_EPHEMERALS:
            return self._get_ephemerals(client, path)
        if opcode == op.SYNC:
            write_string(client.out, path)
            return errors.OK
        return watch_requests.manage(self._db.watches, client, opcode, path, body.int32())

    def _get(self, client: Client, opcode: i64, path: bytes, watch: bool) -> i64:
        node = self._db.tree.nodes.get(path)
        if node is None:
            return errors.NO_NODE
        if not self._guard.permits(node.acl, READ, client.who):
            return errors.NO_AUTH
        if opcode == op.GET_DATA:
            write_buffer(client.out, node.data)
            if watch:
                self._db.watches.data.add(path, client, ONCE)
        else:
            _write_children(client.out, path, node)
            if watch:
                self._db.watches.children.add(path, client, ONCE)
        if opcode != op.GET_CHILDREN:
            node.write_stat(client.out)
        return errors.OK

    def _exists(self, client: Client, path: bytes, watch: bool) -> i64:
        node = self._db.tree.nodes.get(path)
        if node is None and paths.has_null(path):
            return errors.BAD_ARGUMENTS
        if watch:
            self._db.watches.data.add(path, client, ONCE)
        if node is None:
            return errors.NO_NODE
        node.write_stat(client.out)
        return errors.OK

    def _multi_read(self, client: Client, body: Reader) -> i64:
        out = client.out
        limit = len(out) + _MAX_MULTI_READ_BYTES
        while (opcode := multi.next_part(body)) is not None:
            if opcode not in (op.GET_DATA, op.GET_CHILDREN) or len(out) > limit:
                return errors.MARSHALLING_ERROR
            path = body.string()
            body.skip(1)  # ZooKeeper ignores the watch flag here.
            start = len(out)
            multi.begin_result(out, opcode)
            code = self._get(client, opcode, path, False)
            if code != errors.OK:
                out.truncate(start)
                multi.write_failure(out, code)
        multi.end_results(out)
        return errors.OK

    def _get_acl(self, client: Client, path: bytes) -> i64:
        node = self._db.tree.nodes.get(path)
        if node is None:
            return errors.NO_NODE
        if self._guard.permits(node.acl, ADMIN, client.who):
            client.out.write(node.acl.encoded)
        elif self._guard.permits(node.acl, READ, client.who):
            masked = [
                (granted, scheme, name.partition(":")[0] + ":x" if scheme == "digest" else name)
                for granted, scheme, name in node.acl.entries
            ]
            client.out.write(encode_entries(masked))
        else:
            return errors.NO_AUTH
        node.write_stat(client.out)
        return errors.OK

    def _count_descendants(self, client: Client, path: bytes) -> i64:
        nodes = self._db.tree.nodes
        node = nodes.get(path)
        if node is None:
            return errors.NO_NODE
        if not self._guard.permits(node.acl, READ, client.who):
            return errors.NO_AUTH
        write_int(client.out, len(nodes) - 2 if path == paths.ROOT else len(descendants(node)))
        return errors.OK

    def _get_ephemerals(self, client: Client, prefix: bytes) -> i64:
        owned = self._db.tree.owned_by(client.session)
        if prefix.strip() not in (b"", paths.ROOT):
            owned = [path for path in owned if path.startswith(prefix)]
        write_strings(client.out, owned)
        return errors.OK


def _write_children(out: BytesWriter, path: bytes, node: Znode) -> None:
    children = node.children
    if children is None:
        write_int(out, 0)
    else:
        out.write(children.encoded_names(len(path) + 1 if len(path) > 1 else 1))


def _who_am_i(client: Client) -> i64:
    write_int(client.out, len(client.who))
    for scheme, name in client.who:
        user = name.partition(":")[0] if scheme == "digest" else "" if scheme == "super" else name
        write_string(client.out, scheme.encode())
        write_string(client.out, user.encode())
    return errors.OK
