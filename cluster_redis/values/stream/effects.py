"""Commands that bring another copy of a consumer group to the same state."""

from cluster_redis.text.numbers import format_int
from cluster_redis.values.stream.groups import Consumer, Group, Pending
from cluster_redis.values.stream.ids import format_id


def claim_command(key: bytes, group: Group, owner: Consumer, pending: Pending) -> list[bytes]:
    return [
        *(b"XCLAIM", key, group.name, owner.name, b"0", format_id(pending.id)),
        *(b"TIME", format_int(pending.delivered_ms), b"RETRYCOUNT", format_int(pending.deliveries)),
        *(b"FORCE", b"JUSTID", b"LASTID", format_id(group.last_id)),
    ]


def position_command(subcommand: bytes, key: bytes, group: Group) -> list[bytes]:
    position = [format_id(group.last_id), b"ENTRIESREAD", format_int(group.entries_read)]
    return [b"XGROUP", subcommand, key, group.name] + position


def consumer_command(key: bytes, group: Group, consumer: Consumer) -> list[bytes]:
    return [b"XGROUP", b"CREATECONSUMER", key, group.name, consumer.name]
