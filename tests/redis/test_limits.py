"""What one client can make a node hold or do, and what a bug in a handler costs."""

import tracemalloc
from contextlib import contextmanager

import pytest

from cluster_redis.engine.command import Command
from cluster_redis.engine.flags import WRITE
from cluster_redis.engine.keyspec import RW, key_at
from cluster_redis.resp import encode, size
from cluster_redis.resp.encode import encode_command
from cluster_redis.text.glob import glob_match
from servers.core.build import describe_build
from servers.core.host import Fatal
from tests.redis.durability.kit import FAR, contents, follow, restart, wait_level

MEGABYTE = 1 << 20


def owed(machine):
    engine = machine.node.engine
    return max(map(engine.output.pending, engine.clients.by_id.values()))


@contextmanager
def memory_below(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def listeners(sim, machine, count, *requests):
    """Clients that make their requests, and then read nothing more."""
    clients = [sim.client(machine) for _ in range(count)]
    for client in clients:
        for request in requests:
            client(request)
        client.probe.link.pause_reading()
    return clients


def test_a_slow_reader_is_served_as_fast_as_it_reads(sim, machine, r):
    r("SET", "big", bytes(MEGABYTE))
    slow = sim.client(machine)
    sim.run_until(lambda: slow.probe.opened)
    slow.probe.link.pause_reading()
    slow.probe.send(b"GET big\r\nINCR served\r\n" * 100)
    sim.run_for(2000)
    assert int(r("GET served")) <= 65
    assert owed(machine) <= 66 * MEGABYTE

    slow.probe.link.resume_reading()
    for number in range(1, 101):
        assert (len(slow.read()), slow.read()) == (MEGABYTE, number)


def test_a_stranger_that_does_not_read_is_dropped(sim):
    machine = sim.node(requirepass="secret")
    stranger = sim.client(machine)
    sim.run_until(lambda: stranger.probe.opened)
    stranger.probe.link.pause_reading()
    stranger.probe.send(b"A\n" * 100_000)
    sim.run_until(lambda: machine.node.engine.stats.client_output_buffer_limit_disconnections)


def test_a_client_that_is_still_reading_is_not_idle(sim):
    client = sim.client(sim.node())
    client("SET", "big", bytes(MEGABYTE))
    sim.set_delay(4000, 4000)
    client.send("CONFIG SET timeout 1")
    for _ in range(10):
        client.send("GET big")
        sim.run_for(400)
    assert [len(client.read()) for _ in range(11)] == [2] + [MEGABYTE] * 10
    assert not client.closed


def test_the_largest_holder_goes_when_clients_together_hold_too_much(sim):
    machine = sim.node(maxmemory_clients="1mb")
    modest, greedy = sim.client(machine), sim.client(machine)
    modest.probe.send(encode_command([b"ECHO", bytes(100_000)])[:-2])
    greedy.probe.send(b"*2000000000\r\n" + b"$0\r\n\r\n" * 20_000)
    sim.run_until(lambda: greedy.closed)
    modest.probe.send(b"\r\n")
    assert modest.read() == bytes(100_000)


def test_a_message_past_the_subscribers_limit_is_copied_for_none_of_them(sim):
    machine = sim.node(client_output_buffer_limit="pubsub 1mb 0 0")
    r = sim.client(machine)
    listeners(sim, machine, 100, "SUBSCRIBE news")
    with memory_below(20 * MEGABYTE):
        assert r("PUBLISH", "news", bytes(2 * MEGABYTE)) == 100
    assert r("PUBSUB NUMSUB news") == [b"news", 0]
    assert r.info("stats")["client_output_buffer_limit_disconnections"] == "100"


@pytest.mark.parametrize(
    ("requests", "command"),
    [
        (["SUBSCRIBE news"], ["PUBLISH", "news", bytes(MEGABYTE)]),
        (["SSUBSCRIBE news"], ["SPUBLISH", "news", bytes(MEGABYTE)]),
        (["PSUBSCRIBE __keyevent*"], ["SET", bytes(MEGABYTE), "v"]),
        (["MONITOR"], ["SET", "k", b"x" * MEGABYTE]),
        (["HELLO 3", "CLIENT TRACKING on BCAST"], ["SET", bytes(MEGABYTE), "v"]),
        (
            ["SUBSCRIBE news"],
            ["EVAL", "for _ = 1, 1000 do redis.call('PUBLISH', 'news', ARGV[1]) end", 0, "x" * 999],
        ),
    ],
    ids=["channel", "shard channel", "event", "monitor", "invalidation", "many small messages"],
)
def test_fan_out_stays_within_the_budget_of_all_clients(sim, requests, command):
    machine = sim.node(maxmemory_clients="5mb", notify_keyspace_events="EA")
    r = sim.client(machine)
    r("EVAL", "return 1", 0)
    listeners(sim, machine, 100, *requests)
    with memory_below(40 * MEGABYTE):
        r(*command)
    assert 95 <= int(r.info("stats")["evicted_clients"]) < 100


@pytest.mark.parametrize("to_itself", [False, True])
def test_many_patterns_do_not_multiply_a_message_past_the_limit(sim, to_itself):
    machine = sim.node(client_output_buffer_limit="pubsub 4mb 0 0")
    listener = sim.client(machine)
    listener("HELLO 3")
    for stars in range(1, 101):
        listener("PSUBSCRIBE", "*" * stars)
    with memory_below(20 * MEGABYTE):
        (listener if to_itself else sim.client(machine)).send("PUBLISH", "news", bytes(MEGABYTE))
        sim.run_until(lambda: listener.closed)


def test_large_messages_within_the_limit_arrive_whole(sim):
    machine = sim.node(client_output_buffer_limit="pubsub 3mb 0 0")
    other, author, message = sim.client(machine), sim.client(machine), bytes(2 * MEGABYTE)
    author("HELLO 3")
    for client in (other, author):
        client("SUBSCRIBE news")
    for _ in range(3):
        assert author("PUBLISH", "news", message) == 2
        assert list(author.read()) == other.read() == [b"message", b"news", message]


def test_a_reply_that_will_be_too_large_is_refused_before_it_is_built():
    with memory_below(64 * MEGABYTE), pytest.raises(encode.ReplyTooLarge):
        encode.encode_reply([bytes(MEGABYTE)] * 2049, 2)


@pytest.mark.parametrize("also", ["HELLO 3", "HOTKEYS START METRICS 1 NET"])
def test_a_reply_that_is_too_large_does_not_cut_its_transaction_short(sim, machine, r, also):
    r("SET", "big", bytes(MEGABYTE))
    greedy, huge = sim.client(machine), "MGET" + " big" * 3000
    for command in ("MULTI", huge, also, huge, "SET last 1"):
        greedy(command)
    assert greedy.error("EXEC").startswith("ERR the command ran, but its reply exceeds 2 GiB")
    assert r("GET last") == b"1"


@pytest.mark.skipif(describe_build() == "compiled", reason="a compiled limit cannot be lowered")
def test_a_nested_reply_is_refused_once_it_has_grown_too_large(monkeypatch):
    monkeypatch.setattr(encode, "LARGEST_REPLY", 20 * MEGABYTE)
    with pytest.raises(encode.ReplyTooLarge):
        encode.encode_reply([[bytes(MEGABYTE)]] * 30, 2)


@pytest.mark.skipif(describe_build() == "compiled", reason="a compiled limit cannot be lowered")
@pytest.mark.parametrize(
    "requests",
    [
        ["XREAD STREAMS" + " stream" * 100 + " 0" * 100],
        ["XREADGROUP GROUP g c STREAMS" + " stream" * 100 + " 0" * 100],
        ["SORT list BY nosort" + " GET *" * 100],
        ["MULTI", *["GET buffer"] * 100, "EXEC"],
        ["MULTI", *["MGET buffer"] * 100, "EXEC"],
        ["MULTI", *["XRANGE stream - +"] * 100, "EXEC"],
    ],
    ids=["XREAD", "XREADGROUP", "SORT", "queued GET", "queued MGET", "queued XRANGE"],
)
def test_copies_of_one_value_stop_at_the_limit_on_a_reply(sim, machine, r, monkeypatch, requests):
    monkeypatch.setattr(size, "LARGEST_REPLY", 5 * MEGABYTE)
    r("SETRANGE", "buffer", MEGABYTE, "x")
    r("RPUSH list buffer")
    r("XADD", "stream", "*", "field", bytes(MEGABYTE))
    r("XGROUP CREATE stream g 0")
    r("XREADGROUP GROUP g c STREAMS stream >")
    greedy = sim.client(machine)
    for request in requests[:-1]:
        greedy(request)
    with memory_below(20 * MEGABYTE):
        assert greedy.error(requests[-1]).startswith("ERR the command ran, but its reply exceeds")
    sim.run_until(lambda: greedy.closed)


def test_a_transaction_lets_go_of_its_replies_once_they_are_too_large(sim, machine, r):
    r("SETRANGE", "buffer", MEGABYTE, "x")
    greedy = sim.client(machine)
    for command in ("MULTI", "MGET" + " buffer" * 3000, *["GET buffer"] * 100):
        greedy(command)
    with memory_below(20 * MEGABYTE):
        assert greedy.error("EXEC").startswith("ERR the command ran, but its reply exceeds 2 GiB")


@pytest.mark.parametrize(
    "pattern",
    [b"*" + b"a" * 2000 + b"b", b"*[" + b"b" * 2000 + b"]", b"*" + b"?" * 2000 + b"b"],
    ids=["letters", "class", "wildcards"],
)
def test_a_glob_that_needs_quadratic_time_hurts_only_its_author(sim, machine, r, pattern):
    name = b"a" * 4000
    r("SET", name, "v")
    assert r.error("KEYS", pattern) == "ERR the pattern is too complex"
    sim.client(machine)("PSUBSCRIBE", pattern)
    assert r("PUBLISH", name, "hello") == 0


@pytest.mark.parametrize(
    "pattern", [b"[" + b"b" * 5000 + b"]", b"a" + b"*" * 5000], ids=["class", "final stars"]
)
def test_a_long_glob_is_rationed_even_if_it_never_goes_back(r, pattern):
    r("SET a v")
    assert r.error("KEYS", pattern) == "ERR the pattern is too complex"


def test_ordinary_globs_are_within_the_ration_on_long_texts():
    assert glob_match(b"*[a-zA-Z0-9_-]:user:*:x", b"a:user" * 10_000 + b":1:x")
    assert glob_match(b"*a" * 1000, b"a" * 1000)
    assert not glob_match(b"*a" * 1001, b"a" * 1001)  # As in Redis.


def test_adding_to_a_padded_sketch_does_not_copy_the_padding(r):
    r("PFADD sketch a")
    r("SETRANGE", "sketch", 8 * MEGABYTE, "x")
    with memory_below(MEGABYTE):
        assert r("PFADD sketch a a a") == 0


def add_faulty_command(machine, keys):
    def pop_and_fail(call, argv):
        call.db.for_write(b"list").pop(True)
        call.db.delete(b"string")
        raise ValueError(argv[-1])

    machine.node.engine.commands.add([Command(b"faulty", pop_and_fail, -1, WRITE, keys)])


@pytest.mark.parametrize("items", [["last"], ["a", "b"]])
def test_a_write_that_fails_half_way_costs_one_error_and_no_divergence(sim, items):
    master = sim.node(appendonly="yes")
    replica = follow(sim, master)
    add_faulty_command(master, [key_at(1, RW), key_at(2, RW)])
    r = sim.client(master)
    r("RPUSH", "list", *items)
    r("PEXPIREAT", "list", FAR)
    r("SET string v")

    assert r.error("FAULTY list string hunter2").startswith("ERR internal error (ValueError)")

    assert r("LRANGE list 0 -1") == [item.encode() for item in items[1:]]
    assert not [line for line in master.log if "hunter2" in line]
    wait_level(sim, master, replica)
    expected = contents(r)
    assert contents(sim.client(replica)) == expected
    assert contents(restart(sim, master)) == expected


def test_a_node_stops_if_it_cannot_tell_what_a_failed_write_changed(sim):
    machine = sim.node(appendonly="yes")
    add_faulty_command(machine, [])
    r = sim.client(machine)
    r("RPUSH list a b")
    r("SET string v")
    with pytest.raises(Fatal, match="faulty left data that cannot be replicated"):
        r("FAULTY")
