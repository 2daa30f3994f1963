"""Subscribing, publishing and PUBSUB."""

from functools import partial
from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import CLIENT_REPLY_OFF, CLIENT_REPLY_SKIP, Client
from cluster_redis.engine.clients import ClientObserver
from cluster_redis.engine.command import Command, family
from cluster_redis.engine.containers import ANY_TIME, FOR_CLIENTS, Subcommand, container
from cluster_redis.engine.flags import (
    DENY_OOM,
    FAST,
    MAY_REPLICATE,
    PUBSUB,
    SENTINEL,
    WHILE_SUBSCRIBED,
)
from cluster_redis.engine.keyspec import NOT_KEY, key_at, key_range
from cluster_redis.keyspace.propagation import TO_REPLICAS
from cluster_redis.pubsub.broker import Broker, Subscriptions
from cluster_redis.resp.errors import CommandError, bad_subcommand
from cluster_redis.resp.reply import NO_REPLY, Push, Reply, Several
from cluster_redis.text.glob import glob_match

_LEAVE: Final = PUBSUB | FOR_CLIENTS | WHILE_SUBSCRIBED
_JOIN: Final = _LEAVE | DENY_OOM
_ASK: Final = PUBSUB | ANY_TIME
_SEND: Final = _ASK | FAST | MAY_REPLICATE


class PubSubCommands(ClientObserver):
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def on_reset(self, client: Client) -> None:
        self._broker.forget(client)

    def on_close(self, client: Client) -> None:
        self._broker.forget(client)

    def subscribe(self, kind: Subscriptions, call: Call, argv: list[bytes]) -> Reply:
        if kind is self._broker.shard_channels and not call.may_block:
            raise CommandError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
        client = call.client
        return _confirm(client, [self._broker.subscribe(client, kind, name) for name in argv[1:]])

    def unsubscribe(self, kind: Subscriptions, call: Call, argv: list[bytes]) -> Reply:
        client, broker = call.client, self._broker
        names = argv[1:] or kind.names_of(client)
        confirmations = [broker.unsubscribe(client, kind, name) for name in names]
        return _confirm(client, confirmations or [broker.unsubscribe(client, kind, None)])

    def publish(self, call: Call, argv: list[bytes]) -> Reply:
        self._pass_on(call, argv, False)
        return self._broker.publish(argv[1], argv[2])

    def spublish(self, call: Call, argv: list[bytes]) -> Reply:
        self._pass_on(call, argv, True)
        return self._broker.publish_to_shard(argv[1], argv[2])

    def _pass_on(self, call: Call, argv: list[bytes], sharded: bool) -> None:
        forward = self._broker.forward
        if forward is None:
            call.replicate_as(argv, TO_REPLICAS)
        elif not call.from_primary:
            forward(argv[1], argv[2], sharded)

    def numpat(self, call: Call, argv: list[bytes]) -> Reply:
        return len(self._broker.patterns.by_name)

    def commands(self) -> list[Command]:
        broker = self._broker
        channels, patterns, shard = broker.channels, broker.patterns, broker.shard_channels
        join, leave = self.subscribe, self.unsubscribe
        routed = [key_range(1, -1, NOT_KEY)]
        questions = [
            Subcommand(
                "CHANNELS [<pattern>]",
                partial(_names, channels),
                -2,
                _ASK,
                "Lists the channels that have subscribers.",
            ),
            Subcommand("NUMPAT", self.numpat, 2, _ASK, "Counts the distinct patterns."),
            Subcommand(
                "NUMSUB [<channel> ...]",
                partial(_counts, channels),
                -2,
                _ASK,
                "Counts each channel's subscribers.",
            ),
            Subcommand(
                "SHARDCHANNELS [<pattern>]",
                partial(_names, shard),
                -2,
                _ASK,
                "Lists the shard channels that have subscribers.",
            ),
            Subcommand(
                "SHARDNUMSUB [<channel> ...]",
                partial(_counts, shard),
                -2,
                _ASK,
                "Counts each shard channel's subscribers.",
            ),
        ]
        commands = [
            Command(
                b"subscribe",
                partial(join, channels),
                -2,
                _JOIN | SENTINEL,
                (),
                "Listens to channels.",
            ),
            Command(
                b"psubscribe",
                partial(join, patterns),
                -2,
                _JOIN | SENTINEL,
                (),
                "Listens to the channels that match patterns.",
            ),
            Command(
                b"ssubscribe", partial(join, shard), -2, _JOIN, routed, "Listens to shard channels."
            ),
            Command(
                b"unsubscribe",
                partial(leave, channels),
                -1,
                _LEAVE | SENTINEL,
                (),
                "Stops listening to channels.",
            ),
            Command(
                b"punsubscribe",
                partial(leave, patterns),
                -1,
                _LEAVE | SENTINEL,
                (),
                "Stops listening to patterns.",
            ),
            Command(
                b"sunsubscribe",
                partial(leave, shard),
                -1,
                _LEAVE,
                routed,
                "Stops listening to shard channels.",
            ),
            Command(b"publish", self.publish, 3, _SEND, (), "Sends a message to a channel."),
            Command(
                b"spublish",
                self.spublish,
                3,
                _SEND,
                [key_at(1, NOT_KEY)],
                "Sends a message to a shard channel.",
            ),
            container(b"pubsub", "Reports on channels and subscribers.", questions),
        ]
        return family("pubsub", 0, commands)


def _confirm(client: Client, confirmations: list[Push]) -> Reply:
    if not client.flags & (CLIENT_REPLY_OFF | CLIENT_REPLY_SKIP):
        return Several(confirmations)
    # CLIENT REPLY silences replies, and these count as messages.
    for confirmation in confirmations:
        client.push(confirmation)
    return NO_REPLY


def _names(kind: Subscriptions, call: Call, argv: list[bytes]) -> Reply:
    if len(argv) > 3:
        raise bad_subcommand(argv)
    return [name for name in kind.by_name if len(argv) == 2 or glob_match(argv[2], name)]


def _counts(kind: Subscriptions, call: Call, argv: list[bytes]) -> Reply:
    counts: list[Reply] = []
    for name in argv[2:]:
        counts += [name, len(kind.by_name.get(name, ()))]
    return counts
