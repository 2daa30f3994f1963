"""The message by which Sentinels find each other and spread the newest configuration."""

from typing import Final, NamedTuple

from cluster_redis.resp.reply import to_bytes, to_text
from cluster_redis.sentinel.settings import MAX_HEARD_EPOCH
from cluster_redis.text.numbers import to_int

HELLO_CHANNEL: Final = b"__sentinel__:hello"


class Hello(NamedTuple):
    host: str
    port: int
    sender_id: str
    epoch: int
    service: str
    master_host: str
    master_port: int
    config_epoch: int


def encode_hello(hello: Hello) -> bytes:
    return to_bytes(",".join([str(field) for field in hello]))


def decode_hello(message: bytes) -> Hello | None:
    fields = message.split(b",")
    if len(fields) != len(Hello._fields):
        return None
    numbers = [number for at in (1, 3, 6, 7) if (number := to_int(fields[at])) is not None]
    if len(numbers) < 4 or min(numbers) < 0 or max(numbers) > MAX_HEARD_EPOCH:
        return None
    port, epoch, master_port, config_epoch = numbers
    host, sender_id, service, master_host = [to_text(fields[at]) for at in (0, 2, 4, 5)]
    return Hello(host, port, sender_id, epoch, service, master_host, master_port, config_epoch)
