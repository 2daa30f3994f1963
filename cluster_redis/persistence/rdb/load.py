"""Reads an RDB file into stores of its own, a few keys at a time."""

from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.keyspace import Keyspace
from cluster_redis.persistence.rdb.format import (
    FIRST_CHECKSUMMED_VERSION,
    NEWEST_VERSION,
    OP_AUX,
    OP_EOF,
    OP_EXPIRE_MS,
    OP_EXPIRE_SECONDS,
    OP_FREQUENCY,
    OP_FUNCTION,
    OP_IDLE,
    OP_KEY_META,
    OP_MODULE_AUX,
    OP_RESIZE_DB,
    OP_SELECT_DB,
    OP_SLOT_INFO,
    CorruptData,
)
from cluster_redis.persistence.rdb.reader import RdbReader
from cluster_redis.persistence.rdb.value_codec import module_refusal, read_value
from cluster_redis.values.base import NO_DEADLINE

SIGNATURE: Final = b"REDIS"


class RdbLoader:
    """Nothing that clients see changes until `stores` and `libraries` are installed.

    Keys whose deadline is before `expire_before_ms` are left out, and listed in `expired`.
    """

    def __init__(
        self, reader: RdbReader, keyspace: Keyspace, config: Config, expire_before_ms: int = 0
    ) -> None:
        self.reader = reader
        self.stores = [keyspace.new_store() for _ in keyspace.dbs]
        self.libraries: list[bytes] = []
        self.fields: dict[bytes, bytes] = {}
        self.expired: list[tuple[int, bytes]] = []
        self.verifies = config.rdbchecksum
        self._view = keyspace.view
        self._config = config
        self._expire_before_ms = expire_before_ms
        self._version = 0
        self._db_index = 0
        self._deadline_ms = NO_DEADLINE
        self._idle_seconds = -1
        self._frequency = -1

    def step(self, budget_bytes: int) -> bool:
        """Read at least one key, and about so many bytes. True once the whole file is read."""
        reader = self.reader
        if not self._version:
            self._read_header()
        stop = reader.position() + budget_bytes
        while True:
            code = reader.read_byte()
            if code < OP_KEY_META:
                self._read_key(code)
                if reader.position() >= stop:
                    return False
            elif code == OP_EOF:
                self._verify()
                return True
            else:
                self._read_record(code)

    def _read_header(self) -> None:
        header = self.reader.read_raw(9)
        if not header.startswith(SIGNATURE) or not header[5:].isdigit():
            raise CorruptData("this is not an RDB file of Redis")
        self._version = int(header[5:])
        if not 1 <= self._version <= NEWEST_VERSION:
            raise CorruptData(f"RDB version {self._version} is not one of 1 to {NEWEST_VERSION}")

    def _read_key(self, value_type: int) -> None:
        key = self.reader.read_string()
        value = read_value(self.reader, value_type, self._config)
        if 0 <= self._deadline_ms < self._expire_before_ms:
            self.expired.append((self._db_index, key))
        elif value is not None:
            stamp = self._view.restored_stamp(self._idle_seconds, self._frequency)
            if not self.stores[self._db_index].load(key, value, self._deadline_ms, stamp):
                raise CorruptData("a key is stored twice")
        self._deadline_ms = NO_DEADLINE
        self._idle_seconds = self._frequency = -1

    def _read_record(self, code: int) -> None:
        reader = self.reader
        if code == OP_EXPIRE_MS:
            self._deadline_ms = max(reader.read_i64(), 0)
        elif code == OP_EXPIRE_SECONDS:
            self._deadline_ms = reader.read_u32() * 1000
        elif code == OP_IDLE:
            self._idle_seconds = reader.read_length()
        elif code == OP_FREQUENCY:
            self._frequency = reader.read_byte()
        elif code == OP_SELECT_DB:
            self._select(reader.read_length())
        elif code == OP_AUX:
            name = reader.read_string()
            self.fields[name] = reader.read_string()
        elif code == OP_FUNCTION:
            self.libraries.append(reader.read_string())
        elif code in (OP_RESIZE_DB, OP_SLOT_INFO):
            # Size hints, which nothing here trusts.
            for _ in range(2 if code == OP_RESIZE_DB else 3):
                reader.read_length()
        elif code == OP_MODULE_AUX:
            raise module_refusal(reader.read_length())
        elif code == OP_KEY_META:
            raise CorruptData("a key has metadata of a module, and modules are not supported")
        else:
            raise CorruptData("a function is in the format of Redis 7.0's release candidates")

    def _select(self, index: int) -> None:
        if index >= len(self.stores):
            raise CorruptData(
                f"database {index} is in use, but only {len(self.stores)} are configured"
            )
        self._db_index = index

    def _verify(self) -> None:
        if self._version < FIRST_CHECKSUMMED_VERSION:
            return
        if self.verifies:
            self.reader.verify_checksum()
        else:
            self.reader.read_u64()
