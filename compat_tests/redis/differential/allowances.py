"""Every way in which two replies may differ and still count as the same.

Replies are otherwise compared byte for byte, type markers included.
"""

from compat_tests.redis.differential.wire import Reply

CLOCK_SLACK_S = 30
TIME_FIELDS = {b"idle", b"inactive", b"seen-time", b"active-time"}
TREE_FIELDS = {b"radix-tree-keys", b"radix-tree-nodes"}
ANYTHING = Reply("?", None)


def exactly(first, second):
    return first == second


def alike_after(normalize):
    """Errors and null replies are never normalized."""

    def alike(first, second):
        if first.kind == "-" or first.kind != second.kind or None in (first.body, second.body):
            return first == second
        return normalize(first) == normalize(second)

    return alike


def chunks(reply, width):
    items = reply.body
    return [items[at : at + width] for at in range(0, len(items), width)]


def in_any_order(width):
    """Hash tables have no order. The final data shows the order of packed collections."""
    return alike_after(lambda reply: sorted(chunks(reply, width), key=repr))


def page_in_any_order(width):
    return alike_after(
        lambda reply: (reply.body[0], sorted(chunks(reply.body[1], width), key=repr))
    )


def scanned_hash(command):
    return page_in_any_order(1 if b"NOVALUES" in [word.upper() for word in command[3:]] else 2)


def shape_of(reply):
    if reply.is_aggregate:
        return reply.kind, [shape_of(item) for item in reply.body]
    return reply.kind, reply.body is None


# What is picked at random, or named by the clock, has only its shape in common.
same_shape = alike_after(shape_of)


def within(slack):
    """Each server reads its own clock."""

    def alike(first, second):
        if first.is_aggregate and second.is_aggregate and len(first.body) == len(second.body):
            return all(map(alike, first.body, second.body))
        if first.kind == second.kind == ":" and min(int(first.body), int(second.body)) > 0:
            return abs(int(first.body) - int(second.body)) <= slack
        return first == second

    return alike


def without_times(reply):
    """A stream's reports hold times of delivery, and the shape of a tree that we do not have."""
    if not reply.is_aggregate:
        return reply
    items = [without_times(item) for item in reply.body]
    for at, item in enumerate(reply.body[:-1]):
        if item.kind == "$" and item.body in TIME_FIELDS | TREE_FIELDS:
            never = items[at + 1].body == b"-1"
            items[at + 1] = items[at + 1] if never else ANYTHING
    if is_pending_entry(items):
        items[-2] = ANYTHING
    return Reply(reply.kind, tuple(items))


def is_pending_entry(items):
    """An id first, and at the end a time and a delivery count."""
    kinds = "".join(item.kind for item in items)
    return kinds in ("$::", "$$::", "$*::") and b"-" in items[0].body


def same_encoding(first, second):
    """We name a string's encoding by its content, and Redis by the command that made it."""
    return {first.body, second.body} <= {b"int", b"embstr", b"raw"} or packs_sooner(first, second)


def packs_sooner(ours, real):
    """Redis repacks a shrunken list only if it is in one node, and restores a hash as it was."""
    return ours.body == b"listpack" and real.body in (b"quicklist", b"listpackex")


def by_name(names, alike):
    return dict.fromkeys(names.encode().split(), lambda command: alike)


ALLOWANCES = {
    **by_name("KEYS HKEYS HVALS SMEMBERS SINTER SUNION SDIFF", in_any_order(1)),
    **by_name("HGETALL", in_any_order(2)),
    **by_name("SCAN SSCAN", page_in_any_order(1)),
    **by_name("ZSCAN", page_in_any_order(2)),
    b"HSCAN": scanned_hash,
    **by_name("RANDOMKEY HRANDFIELD SRANDMEMBER SPOP ZRANDMEMBER", same_shape),
    **by_name("OBJECT", same_encoding),
    b"XADD": lambda command: same_shape if b"*" in command else exactly,
    **by_name("TTL EXPIRETIME HTTL HEXPIRETIME", within(CLOCK_SLACK_S)),
    **by_name("PTTL PEXPIRETIME HPTTL HPEXPIRETIME", within(CLOCK_SLACK_S * 1000)),
    **by_name("XINFO XPENDING XREADGROUP", alike_after(without_times)),
}


def are_alike(command, first, second):
    if first == second:
        return True
    allowance = ALLOWANCES.get(command[0].upper())
    return allowance is not None and allowance(command)(first, second)
