"""The commands that a replica sends its master: REPLCONF, PSYNC and SYNC."""

from typing import Final

from cluster_redis.config.words import split_words
from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_MASTER, CLIENT_OBEYED, CLIENT_REPLICA
from cluster_redis.engine.parts import Engine
from cluster_redis.replication.failover import NO_FAILOVER, Failover
from cluster_redis.replication.hooks import SyncRequest
from cluster_redis.replication.replica import Replica
from cluster_redis.replication.replication import Replication
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import NO_REPLY, OK, Reply, to_text
from cluster_redis.text.numbers import parse_int, parse_int_between, to_int

_LONGEST_NAME: Final = 255
_HOST_NAME_MARKS: Final = b".:-_%"


class SyncCommands:
    def __init__(self, engine: Engine, replication: Replication, failover: Failover) -> None:
        self._engine = engine
        self._replication = replication
        self._serving = replication.serving
        self._failover = failover

    def replconf(self, call: Call, argv: list[bytes]) -> Reply:
        if len(argv) % 2 == 0:
            raise syntax_error()
        flags = call.client.flags
        for at in range(1, len(argv), 2):
            option = argv[at].lower()
            if option == b"ack":
                if flags & CLIENT_REPLICA:
                    self._on_ack(self._serving.of(call.client), argv[at + 1 :])
                return NO_REPLY
            if option == b"getack":
                self._replication.follower.ack_is_due = True
                return NO_REPLY
            if not flags & CLIENT_OBEYED:
                _set_option(self._serving.of(call.client), option, argv[at + 1])
        return OK

    def _on_ack(self, replica: Replica, words: list[bytes]) -> None:
        offset = to_int(words[0])
        synced = to_int(words[2]) if len(words) > 2 and words[1].lower() == b"fack" else -1
        if offset is not None and synced is not None:
            self._serving.on_ack(replica, offset, synced)

    def sync(self, call: Call, argv: list[bytes]) -> Reply:
        """PSYNC as well."""
        if call.client.flags & (CLIENT_REPLICA | CLIENT_MASTER) or call.client.link is None:
            return NO_REPLY
        if len(argv) > 3 and argv[3].lower() == b"failover":
            self._take_over(argv[1])
        replica = self._serving.of(call.client)
        self._check_state(replica)
        replica.speaks_psync = len(argv) > 1
        self._serving.flush()
        history_id, offset = _asked_position(argv)
        request = SyncRequest(replica.node_id, replica.ip, replica.port, history_id, offset)
        refusal = self._replication.hooks.refuse_sync(request)
        if refusal is not None:
            raise CommandError(refusal)
        if not self._engine.output.hand_over(call.client):
            raise CommandError("ERR SYNC and PSYNC are invalid with pending output")
        if self._replication.history.can_continue(history_id, offset):
            self._serving.resume(replica, offset)
        else:
            self._serving.counts.partial_refused += int(history_id != b"?")
            self._serving.start_afresh(replica)
        return NO_REPLY

    def _take_over(self, history_id: bytes) -> None:
        if self._engine.config.cluster_enabled:
            raise CommandError("ERR PSYNC FAILOVER is not allowed in cluster mode.")
        if self._replication.master is None:
            raise CommandError("ERR PSYNC FAILOVER can't be sent to a master.")
        if history_id.lower() != self._replication.history.id:
            raise CommandError("ERR PSYNC FAILOVER replid must match my replid.")
        self._replication.promote()
        self._engine.host.report("promoted", "MASTER MODE enabled (failover request)")

    def _check_state(self, replica: Replica) -> None:
        if self._failover.state != NO_FAILOVER:
            raise CommandError("NOMASTERLINK Can't SYNC while failing over")
        if self._replication.master is not None and not self._replication.link_up:
            raise CommandError("NOMASTERLINK Can't SYNC while not connected with my master")
        if not (replica.wants_keys or replica.takes_end_mark):
            raise CommandError("ERR Filtered replica requires EOF capability")


def _asked_position(argv: list[bytes]) -> tuple[bytes, int]:
    """PSYNC names the first byte that the replica lacks, counting from 1."""
    if len(argv) == 1:
        return b"?", 0
    history_id, offset = argv[1].lower(), parse_int(argv[2]) - 1
    return history_id, 0 if history_id == b"?" else max(offset, -1)


def _set_option(replica: Replica, option: bytes, value: bytes) -> None:
    if option == b"listening-port":
        replica.port = parse_int(value)
    elif option == b"ip-address":
        replica.ip = to_text(_plain_name(option, value))
    elif option == b"node-id":
        replica.node_id = value[:_LONGEST_NAME]
    elif option == b"capa":
        replica.takes_end_mark |= value.lower() == b"eof"
        replica.takes_new_id |= value.lower() == b"psync2"
    elif option == b"rdb-only":
        replica.wants_stream = parse_int_between(value, 0, 1) == 0
    elif option == b"rdb-filter-only":
        _set_filter(replica, value)
    else:
        raise CommandError(b"ERR Unrecognized REPLCONF option: " + option[:_LONGEST_NAME])


def _plain_name(option: bytes, value: bytes) -> bytes:
    """It goes into INFO, whose lines and commas Sentinel trusts."""
    if len(value) > _LONGEST_NAME:
        raise CommandError(
            b"ERR REPLCONF %b provided by replica instance is too long: %d bytes"
            % (option, len(value))
        )
    if not value.translate(None, _HOST_NAME_MARKS).isalnum():
        raise CommandError(b"ERR REPLCONF %b is not an address or a host name" % option)
    return value


def _set_filter(replica: Replica, value: bytes) -> None:
    names = split_words(value)
    if names is None:
        raise CommandError("ERR Missing rdb-filter-only values")
    for name in names:
        if name.lower() != b"functions":
            raise CommandError(b"ERR Unsupported rdb-filter-only option: " + name[:_LONGEST_NAME])
    replica.wants_keys = False
    replica.wants_functions = len(names) > 0
