"""Finding a stream or a group, and journalling a change that leaves the entries alone."""

from cluster_redis.engine.call import Call
from cluster_redis.keyspace.events import EVENT_STREAM
from cluster_redis.resp.errors import CommandError, no_such_key, wrong_type
from cluster_redis.values.base import Stored
from cluster_redis.values.stream.groups import Group
from cluster_redis.values.stream.stream import Stream


def as_stream(value: Stored | None) -> Stream | None:
    if value is None or isinstance(value, Stream):
        return value
    raise wrong_type()


def existing_stream(value: Stored | None) -> Stream:
    stream = as_stream(value)
    if stream is None:
        raise no_such_key()
    return stream


def stream_and_group(
    value: Stored | None, key: bytes, name: bytes, context: bytes = b""
) -> tuple[Stream, Group]:
    stream = as_stream(value)
    group = None if stream is None else stream.groups.get(name)
    if stream is None or group is None:
        raise CommandError(
            b"NOGROUP No such key '%b' or consumer group '%b'%b" % (key, name, context)
        )
    return stream, group


def existing_group(stream: Stream, key: bytes, name: bytes) -> Group:
    group = stream.groups.get(name)
    if group is None:
        raise CommandError(b"NOGROUP No such consumer group '%b' for key name '%b'" % (name, key))
    return group


def changed_metadata(call: Call, key: bytes, stream: Stream, event: bytes) -> None:
    call.db.changed_quietly(key, stream)
    call.db.notify(EVENT_STREAM, event, key)
