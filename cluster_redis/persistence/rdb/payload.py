"""One value as DUMP gives it and RESTORE takes it."""

from cluster_redis.config.settings import Config
from cluster_redis.persistence.rdb.footer import seal
from cluster_redis.persistence.rdb.format import CorruptData, version_needed
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.value_codec import read_value, type_of, write_value
from cluster_redis.persistence.rdb.writer import RdbWriter
from cluster_redis.values.base import Stored


def dump_value(value: Stored, config: Config) -> bytes:
    writer = RdbWriter(config.rdbcompression)
    value_type = type_of(value)
    writer.write_byte(value_type)
    write_value(writer, value)
    return seal(writer.take(), version_needed(value_type))


def load_value(body: bytes, config: Config) -> Stored:
    """From a payload whose footer is checked and gone. Raises `CorruptData`."""
    reader = RdbReader(body)
    value = read_value(reader, reader.read_byte(), config)
    if value is None:
        raise CorruptData("the value is empty")
    return value
