"""Runs one sequence on two servers, and finds where they first differ."""

import random
from itertools import chain, zip_longest
from typing import NamedTuple

from compat_tests.redis.differential.allowances import are_alike
from compat_tests.redis.differential.dataset import (
    data_differences,
    layout_differences,
)
from compat_tests.redis.differential.scripts import RELAYS
from compat_tests.redis.differential.wire import Connection, Reply

# Small limits let a few members outgrow the packed encodings.
LIMITS = {
    "hash-max-listpack-entries": [512, 4],
    "hash-max-listpack-value": [64, 10],
    "list-max-listpack-size": [-2, 6],
    "set-max-intset-entries": [512, 5],
    "set-max-listpack-entries": [128, 4],
    "set-max-listpack-value": [64, 10],
    "zset-max-listpack-entries": [128, 4],
    "hll-sparse-max-bytes": [3000, 60],
    "stream-node-max-entries": [100, 3],
}
QUEUED = Reply("+", b"QUEUED")


class Difference(NamedTuple):
    command: list
    ours: object
    real: object

    def __str__(self):
        return f"{as_text(self.command)}\n  ours: {self.ours}\n  real: {self.real}"


def as_text(command):
    return " ".join(word.decode() if word.isalnum() else repr(word)[1:] for word in command)


def lowers_limits(seed):
    return seed % 3 > 0


def opening(seed):
    """Commands that empty a server and give it the settings for this seed."""
    rng = random.Random(seed)
    settings = {
        name: rng.choice([usual, small]) if lowers_limits(seed) else usual
        for name, (usual, small) in LIMITS.items()
    }
    # Otherwise a union's encoding depends on the random order of a hash table's members.
    settings["set-max-intset-entries"] = max(
        settings["set-max-intset-entries"], settings["set-max-listpack-entries"]
    )
    settings |= {"notify-keyspace-events": "AEnoc", "hz": 500}
    words = [str(word).encode() for pair in settings.items() for word in pair]
    flushes = [[b"FLUSHALL"], [b"SCRIPT", b"FLUSH"], [b"FUNCTION", b"FLUSH"]]
    return [*flushes, [b"CONFIG", b"SET", *words]]


def relayed(command):
    """The command whose reply this one gives."""
    return command[3:] if command[0] == b"EVAL" and command[1] in RELAYS else command


def reply_differences(commands, our_replies, real_replies):
    queued = []
    for command, ours, real in zip(commands, our_replies, real_replies, strict=True):
        ran = command[0] == b"EXEC" and ours.is_aggregate and real.is_aggregate
        if ran and len(ours.body) == len(real.body) == len(queued):
            yield from reply_differences(queued, ours.body, real.body)
        elif not are_alike(relayed(command), ours, real):
            yield command, ours, real
        if real == QUEUED:
            queued.append(command)
        elif command[0] in (b"EXEC", b"DISCARD"):
            queued = []


def events_heard(listener):
    listener.send([[b"PING"]])
    events = []
    while (message := listener.read().body)[0].body != b"pong":
        events.append((message[2].body, message[3].body))
    return events


def event_differences(our_listener, real_listener):
    for ours, real in zip_longest(events_heard(our_listener), events_heard(real_listener)):
        if ours != real:
            yield [b"PSUBSCRIBE"], ours, real


def first_difference(our_port, real_port, seed, steps):
    """In replies, keyspace events, final data or encodings. Odd seeds speak RESP3."""
    commands = list(chain.from_iterable(steps))
    with (
        Connection(our_port, 2 + seed % 2) as ours,
        Connection(real_port, 2 + seed % 2) as real,
        Connection(our_port) as our_listener,
        Connection(real_port) as real_listener,
    ):
        for connection, listener in ((ours, our_listener), (real, real_listener)):
            assert {reply.body for reply in connection.call_all(opening(seed))} == {b"OK"}
            listener.call(b"PSUBSCRIBE", b"__keyevent*")
            connection.send(commands)
        our_replies, real_replies = ([side.read() for _ in commands] for side in (ours, real))

        def differences():
            yield from reply_differences(commands, our_replies, real_replies)
            yield from event_differences(our_listener, real_listener)
            # A packed set that was made from a hash table inherits its random order.
            yield from layout_differences(ours, real, with_order=not lowers_limits(seed))
            yield from data_differences(ours, real)

        found = next(differences(), None)
        return found and Difference(*found)


def explain(our_port, real_port, seed, steps):
    """The fewest steps found that still show a difference, as a report."""
    steps = shortened(steps, lambda fewer: first_difference(our_port, real_port, seed, fewer))
    lines = [as_text(command) for command in chain(opening(seed), *steps)]
    difference = first_difference(our_port, real_port, seed, steps)
    return "\n".join([f"Seed {seed}, in RESP{2 + seed % 2}:", *lines, f"Differs: {difference}"])


def shortened(steps, still_differs):
    """Drop runs of steps, ever shorter ones, for as long as a difference remains."""
    width = len(steps) // 2
    while width > 0:
        for at in reversed(range(0, len(steps), width)):
            if still_differs(fewer := steps[:at] + steps[at + width :]):
                steps = fewer
        width //= 2
    return steps
