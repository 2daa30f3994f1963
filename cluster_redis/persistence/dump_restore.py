"""DUMP and RESTORE."""

from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import (
    ACL_DANGEROUS,
    ACL_KEYSPACE,
    ASKING,
    DENY_OOM,
    READONLY,
    WRITE,
)
from cluster_redis.engine.keyspec import ACCESS, OW, RO, UPDATE, key_at
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.rdb.footer import unseal
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.payload import dump_value, load_value
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply
from cluster_redis.text.numbers import INT64_MAX, format_int, parse_int
from cluster_redis.values.base import NO_DEADLINE, Stored

_MAX_FREQUENCY: Final = 255


class _Options:
    def __init__(self, words: list[bytes]) -> None:
        self.replace = False
        self.absolute = False
        self.idle_seconds = -1
        self.frequency = -1
        at = 0
        while at < len(words):
            word = words[at].lower()
            at += 1
            if word == b"replace":
                self.replace = True
            elif word == b"absttl":
                self.absolute = True
            elif word == b"idletime" and at < len(words) and self.frequency < 0:
                self.idle_seconds = parse_int(words[at])
                at += 1
                if self.idle_seconds < 0:
                    raise CommandError("ERR Invalid IDLETIME value, must be >= 0")
            elif word == b"freq" and at < len(words) and self.idle_seconds < 0:
                self.frequency = parse_int(words[at])
                at += 1
                if not 0 <= self.frequency <= _MAX_FREQUENCY:
                    raise CommandError("ERR Invalid FREQ value, must be >= 0 and <= 255")
            else:
                raise syntax_error()


class DumpCommands:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def commands(self) -> list[Command]:
        dump = Command(
            b"dump",
            self._dump,
            2,
            READONLY,
            [key_at(1, RO | ACCESS)],
            "Gives a key's value in the form that RESTORE takes.",
            acl=ACL_KEYSPACE,
            tips="nondeterministic_output",
            group="generic",
        )
        return [
            dump,
            self._declare_restore(b"restore", 0, "generic", "Creates a key from DUMP's output."),
            self._declare_restore(
                b"restore-asking", ASKING, "server", "RESTORE for a slot that is being imported."
            ),
        ]

    def _declare_restore(self, name: bytes, flags: int, group: str, summary: str) -> Command:
        return Command(
            name,
            self._restore,
            -4,
            WRITE | DENY_OOM | flags,
            [key_at(1, OW | UPDATE)],
            summary,
            acl=ACL_KEYSPACE | ACL_DANGEROUS,
            group=group,
        )

    def _dump(self, call: Call, argv: list[bytes]) -> Reply:
        value = call.db.read(argv[1])
        return None if value is None else dump_value(value, call.config)

    def _restore(self, call: Call, argv: list[bytes]) -> Reply:
        key, db = argv[1], call.db
        options = _Options(argv[4:])
        old = db.peek(key)
        if old is not None and not options.replace:
            raise CommandError("BUSYKEY Target key name already exists.")
        ttl_ms = parse_int(argv[2])
        if ttl_ms < 0:
            raise CommandError("ERR Invalid TTL value, must be >= 0")
        value = self._decode(call, argv[3])

        deadline_ms = NO_DEADLINE
        if ttl_ms:
            deadline_ms = ttl_ms if options.absolute else min(call.now_ms + ttl_ms, INT64_MAX)
            if db.view.is_already_due(deadline_ms):
                if db.delete(key):
                    call.replicate_as([b"DEL", key])
                return OK
            if not options.absolute:
                call.replicate_as(argv[:2] + [format_int(deadline_ms)] + argv[3:] + [b"ABSTTL"])
        db.discard(key)
        at = db.add(key, value)
        db.store.set_deadline(at, deadline_ms)
        db.store.table.set_stamp(
            at, db.view.restored_stamp(options.idle_seconds, options.frequency)
        )
        db.changed_generic(key, b"restore")
        if old is not None:
            db.notify_overwritten(key, old, value)
        return OK

    def _decode(self, call: Call, payload: bytes) -> Stored:
        body = unseal(payload, self._dataset.verifies_checksums)
        if body is None:
            raise CommandError("ERR DUMP payload version or checksum are wrong")
        try:
            return load_value(body, call.config)
        except CorruptData:
            raise CommandError("ERR Bad data format") from None
