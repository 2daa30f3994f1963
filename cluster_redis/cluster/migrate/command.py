"""Declares MIGRATE, and holds its client until the transfer is over."""

from typing import Final

from cluster_redis.cluster.migrate.request import KEY_FLAGS, Request, find_keys
from cluster_redis.cluster.migrate.safeguards import Safeguards
from cluster_redis.cluster.migrate.target_links import TargetLinks
from cluster_redis.cluster.migrate.transfer import Transfer
from cluster_redis.engine.block import Block, Wait
from cluster_redis.engine.call import Call
from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import ACL_DANGEROUS, ACL_KEYSPACE, WRITE
from cluster_redis.engine.keyspec import INCOMPLETE, key_at, keys_after
from cluster_redis.engine.parts import Engine
from cluster_redis.resp.reply import Reply, Status

_NO_KEY: Final = Status(b"NOKEY")


class Migrate:
    def __init__(self, engine: Engine, safeguards: Safeguards) -> None:
        self._engine = engine
        self._safeguards = safeguards
        self._links = TargetLinks(engine.host, engine.config)
        engine.reports.add_info("stats", lambda: {"migrate_cached_sockets": self._links.count()})
        command = Command(
            b"migrate",
            self._migrate,
            -6,
            WRITE,
            [key_at(3, KEY_FLAGS), keys_after(b"KEYS", -2, KEY_FLAGS | INCOMPLETE, last=-1)],
            "Move keys to another server.",
            acl=ACL_KEYSPACE | ACL_DANGEROUS,
            tips="nondeterministic_output",
            group="generic",
            find_keys=find_keys,
        )
        engine.commands.add([command])

    def _migrate(self, call: Call, argv: list[bytes]) -> Reply | Block:
        engine = self._engine
        request = Request(argv)
        call.replicate_nothing()
        transfer = Transfer(engine, self._links, self._safeguards, call, request)
        if not transfer.keys():
            return _NO_KEY
        transfer.start()
        # Inside a transaction or script, everything waits, as it does in Redis.
        while transfer.reply is None and not call.may_block:
            engine.host.serve_links(10)
            transfer.check_timeout()
        return (
            Wait(0, lambda: None, interruptible=False) if transfer.reply is None else transfer.reply
        )
