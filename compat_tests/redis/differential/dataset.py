"""Everything that a server holds, read through ordinary commands."""

from compat_tests.redis.differential.allowances import are_alike, packs_sooner

DATABASES = [b"0", b"1"]
# Their contents come from a server's own dice or clock.
PRIVATE_KEYS = {b"POPPED", b"CLOCKED"}
PACKED = {b"listpack", b"listpackex", b"intset"}

READERS = {
    b"string": ["GET key"],
    b"list": ["LRANGE key 0 -1"],
    b"set": ["SMEMBERS key"],
    b"hash": ["HGETALL key"],
    b"zset": ["ZRANGE key 0 -1 WITHSCORES"],
    b"stream": ["XINFO STREAM key FULL COUNT 0"],
    b"array": ["ARSCAN key 0 18446744073709551614", "ARLEN key", "ARNEXT key"],
}


def questions_about(connection, key):
    kind = connection.call(b"TYPE", key).body
    questions = [
        [key if word == "key" else word.encode() for word in reader.split()]
        for reader in ["TYPE key", "PEXPIRETIME key", *READERS[kind]]
    ]
    if kind == b"hash":
        fields = [field.body for field in connection.call(b"HKEYS", key).body]
        questions.append([b"HPEXPIRETIME", key, b"FIELDS", b"%d" % len(fields), *fields])
    return questions


def all_questions(connection, skipped=()):
    """Commands whose replies describe the data that this server has."""
    questions = []
    for number in DATABASES:
        connection.call(b"SELECT", number)
        questions += [[b"SELECT", number], [b"KEYS", b"*"]]
        for key in sorted(reply.body for reply in connection.call(b"KEYS", b"*").body):
            if key not in skipped:
                questions += questions_about(connection, key)
    return questions


def data_differences(first, second):
    """Yield (command, first reply, second reply) wherever the two servers' data differs."""
    questions = all_questions(second, PRIVATE_KEYS)
    replies = zip(questions, first.call_all(questions), second.call_all(questions), strict=True)
    return (found for found in replies if not are_alike(*found))


def copy_differences(questions, original_replies, copy):
    """The same for a copy, which must also agree on every deadline to the millisecond."""
    for question, original, copied in zip(
        questions, original_replies, copy.call_all(questions), strict=True
    ):
        is_deadline = question[0].endswith(b"EXPIRETIME")
        if original != copied and (is_deadline or not are_alike(question, original, copied)):
            yield question, original, copied


def layout_differences(first, second, with_order):
    """The same for encodings, and for the order inside packed collections, in one database."""
    for key in sorted({reply.body for reply in second.call(b"KEYS", b"*").body} - PRIVATE_KEYS):
        kind = second.call(b"TYPE", key).body
        if kind == b"string":
            continue
        questions = [[b"OBJECT", b"ENCODING", key]]
        if with_order and kind in (b"set", b"hash") and second.call(*questions[0]).body in PACKED:
            questions.append([b"SMEMBERS" if kind == b"set" else b"HKEYS", key])
        replies = zip(questions, first.call_all(questions), second.call_all(questions), strict=True)
        for question, ours, real in replies:
            if ours != real and not packs_sooner(ours, real):
                yield question, ours, real
