"""The commands by which a client changes how its own requests are routed."""

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_ASKING, CLIENT_READONLY
from cluster_redis.engine.command import Handler
from cluster_redis.resp.reply import OK, Reply


def connection_handlers() -> dict[bytes, Handler]:
    return {b"asking": _asking, b"readonly": _read_only, b"readwrite": _read_write}


def _asking(call: Call, argv: list[bytes]) -> Reply:
    call.client.flags |= CLIENT_ASKING
    return OK


def _read_only(call: Call, argv: list[bytes]) -> Reply:
    call.client.flags |= CLIENT_READONLY
    return OK


def _read_write(call: Call, argv: list[bytes]) -> Reply:
    call.client.flags &= ~CLIENT_READONLY
    return OK
