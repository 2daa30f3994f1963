"""Clients as the lines of CLIENT LIST."""

from typing import Final

from cluster_redis.engine import client as states
from cluster_redis.engine.client import CLIENT_MULTI, CLIENT_UNIX_SOCKET, Client
from cluster_redis.engine.output import Output
from cluster_redis.pubsub.broker import Broker
from cluster_redis.pubsub.tracking import Tracking
from cluster_redis.resp.reply import to_bytes, to_text
from servers.core.clock import Clock

_LETTERS_BEFORE_TRACKING: Final = {
    "O": states.CLIENT_MONITOR,
    "S": states.CLIENT_REPLICA,
    "M": states.CLIENT_MASTER,
    "P": states.CLIENT_SUBSCRIBED,
    "x": states.CLIENT_MULTI,
    "b": states.CLIENT_BLOCKED | states.CLIENT_POSTPONED,
    "t": states.CLIENT_TRACKING,
}
_LETTERS_AFTER_TRACKING: Final = {
    "d": states.CLIENT_WATCH_BROKEN,
    "c": states.CLIENT_CLOSING,
    "U": states.CLIENT_UNIX_SOCKET,
    "r": states.CLIENT_READONLY,
    "e": states.CLIENT_NO_EVICT,
    "T": states.CLIENT_NO_TOUCH,
}


def peer_address(client: Client) -> str:
    if client.link is None:
        return ""
    if client.flags & CLIENT_UNIX_SOCKET:
        return local_address(client)
    return str(client.link.peer)


def local_address(client: Client) -> str:
    return "" if client.link is None else str(client.link.local)


class ClientLines:
    def __init__(self, clock: Clock, output: Output, broker: Broker, tracking: Tracking) -> None:
        self._clock = clock
        self._output = output
        self._broker = broker
        self._tracking = tracking

    def describe(self, client: Client) -> bytes:
        """Buffers are exactly as large as their content, so none has free space to report."""
        now_ms = self._clock.monotonic_ms()
        broker = self._broker
        pending = self._output.pending(client)
        tracker = self._tracking.trackers.get(client.id)
        command = client.last_command
        return to_bytes(
            f"id={client.id} addr={peer_address(client)} laddr={local_address(client)} "
            f"fd={-1 if client.link is None else client.link.descriptor} "
            f"name={to_text(client.name)} age={(now_ms - client.created_ms) // 1000} "
            f"idle={(now_ms - client.active_ms) // 1000} flags={self._letters(client)} "
            f"db={client.db.index} sub={broker.channels.count_of(client)} "
            f"psub={broker.patterns.count_of(client)} "
            f"ssub={broker.shard_channels.count_of(client)} "
            f"multi={len(client.queued) if client.flags & CLIENT_MULTI else -1} "
            f"watch={len(client.watched)} qbuf={client.unparsed_bytes} qbuf-free=0 argv-mem=0 "
            f"multi-mem={client.queued_bytes} rbs=0 rbp=0 obl=0 oll={min(pending, 1)} "
            f"omem={pending} omem-shared=0 omem-unshared={pending} "
            f"tot-mem={client.unparsed_bytes + client.queued_bytes + pending} "
            f"events={'rw' if client.link is not None and client.link.unsent() else 'r'} "
            f"cmd={'NULL' if command is None else to_text(command.full_name)} "
            f"user={'(superuser)' if client.kind() == 'master' else to_text(client.user_name)} "
            f"redir={-1 if tracker is None else tracker.redirect_id} resp={client.protocol} "
            f"lib-name={to_text(client.lib_name)} lib-ver={to_text(client.lib_version)} "
            f"io-thread=0 tot-net-in={client.bytes_in} tot-net-out={client.bytes_out} "
            f"tot-cmds={client.commands_run}"
        )

    def _letters(self, client: Client) -> str:
        letters = [letter for letter, bit in _LETTERS_BEFORE_TRACKING.items() if client.flags & bit]
        tracker = self._tracking.trackers.get(client.id)
        if tracker is not None:
            letters += ["R" * tracker.redirect_broken, "B" * tracker.broadcasts]
        letters += [letter for letter, bit in _LETTERS_AFTER_TRACKING.items() if client.flags & bit]
        return "".join(letters) or "N"
