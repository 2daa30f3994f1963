"""Exact replies on the wire, where other stand-ins have broken real clients."""

import time

import pytest

from compat_tests.zk import wire
from compat_tests.zk.wire import CHANGED, CHILDREN_CHANGED, CREATED, DELETED, Request, int32, string

BAD_ARGUMENTS, NO_NODE, BAD_VERSION, NODE_EXISTS, NO_WATCHER = -8, -101, -103, -110, -121


def stat(session, path):
    return session.ask(wire.read(wire.EXISTS, path))


def test_a_parent_counts_the_creation_and_deletion_of_children_only(connect):
    session = connect()
    born = session.call(wire.create("/p")).zxid
    seen, zxids = [], []
    for request in (wire.create("/p/c"), wire.set_data("/p/c", b"x"), wire.delete("/p/c")):
        zxids.append(session.call(request).zxid)
        seen.append(stat(session, "/p"))
    assert [each.cversion for each in seen] == [1, 1, 2]
    assert [each.pzxid for each in seen] == [zxids[0], zxids[0], zxids[2]]
    assert {(each.mzxid, each.version) for each in seen} == {(born, 0)}
    assert session.ask(wire.create("/p/s-", mode=wire.SEQUENTIAL)) == "/p/s-0000000001"


def test_a_session_resumes_on_any_node_until_it_is_closed(zk_ensemble, connect):
    first = connect()
    first.ask(wire.create("/e", mode=wire.EPHEMERAL))
    first.transport.close()
    again = connect(zk_ensemble.nodes[1], session=first.id, password=first.password)
    assert (again.id, again.take_events(), stat(again, "/e").owner) == (first.id, [], first.id)
    again.ask(Request(wire.CLOSE_SESSION))
    late = connect(session=first.id, password=first.password)
    assert (late.id, late.timeout_ms, late.password) == (0, 0, bytes(16))
    assert late.is_closed()


def test_the_timeout_is_kept_within_the_configured_bounds(connect):
    assert [connect(timeout_ms=asked).timeout_ms for asked in (1, 5000, 10**9)] == [
        400,
        5000,
        60000,
    ]


def test_a_client_from_the_future_is_turned_away(connect):
    with pytest.raises(ConnectionError):
        connect(zxid=1 << 60)


def test_create2_and_recursive_watches_are_framed_as_curator_expects(connect):
    session = connect()
    path, created = session.ask(wire.create("/p", b"abc", opcode=wire.CREATE2))
    assert (path, created.size, created.czxid) == ("/p", 3, created.mzxid)
    assert session.ask(wire.add_watch("/p", recursive=True)) == 0
    for request in (wire.create("/p/x"), wire.set_data("/p/x", b"1"), wire.set_data("/p/x", b"2")):
        session.ask(request)
    assert session.take_events() == [(CREATED, "/p/x"), (CHANGED, "/p/x"), (CHANGED, "/p/x")]


def test_an_ephemeral_node_shows_its_session_and_a_time_in_milliseconds(connect):
    session = connect()
    _, created = session.ask(wire.create("/e", mode=wire.EPHEMERAL, opcode=wire.CREATE2))
    assert created.owner == session.id
    assert abs(created.ctime - time.time() * 1000) < 60_000


@pytest.mark.zk_ensemble(size=1, config={"snapCount": 99_999})  # Options of its own keep it fresh.
def test_the_root_is_no_ordinary_node(connect):
    session = connect()
    root = stat(session, "/")
    assert (root.cversion, root.czxid, root.mzxid, root.pzxid) == (-1, 0, 0, 0)
    assert session.ask(wire.read(wire.GET_CHILDREN, "/")) == ["zookeeper"]
    assert session.ask(wire.read(wire.GET_CHILDREN, "/zookeeper")) == ["config", "quota"]
    assert session.call(wire.delete("/")).error == BAD_ARGUMENTS
    assert session.call(wire.create("/")).error == NODE_EXISTS


def test_a_failed_multi_reports_each_part_and_changes_nothing(connect):
    session = connect()
    session.ask(wire.create("/p"))
    results = session.ask(wire.multi(wire.create("/p/a"), wire.check("/p", 7), wire.create("/p/b")))
    assert results == [(-1, 0), (-1, BAD_VERSION), (-1, -2)]
    assert session.ask(wire.create("/p/s", mode=wire.SEQUENTIAL)) == "/p/s0000000000"
    assert session.ask(wire.read(wire.GET_CHILDREN, "/p")) == ["s0000000000"]


def test_a_multi_read_answers_each_part_on_its_own(connect):
    session = connect()
    session.ask(wire.multi(wire.create("/p"), wire.create("/p/c")))
    parts = wire.read(wire.GET_DATA, "/none"), wire.read(wire.GET_CHILDREN, "/p")
    results = session.ask(wire.multi(*parts, opcode=wire.MULTI_READ))
    assert results == [(-1, NO_NODE), (wire.GET_CHILDREN, ["c"])]


def test_an_event_comes_before_the_reply_to_the_write_that_caused_it(connect):
    session = connect()
    session.ask(wire.create("/n"))
    session.send(wire.read(wire.GET_DATA, "/n", True), wire.read(wire.GET_CHILDREN, "/n", True))
    session.send(wire.delete("/n"), wire.read(wire.EXISTS, "/n"))
    heard = [session.receive() for _ in range(5)]
    assert heard[2] == (DELETED, "/n")
    assert heard[4].error == NO_NODE


def test_restored_watches_fire_for_what_was_missed_and_wait_for_the_rest(connect):
    session = connect()
    for path in ("/same", "/changed", "/gone", "/parent"):
        zxid = session.call(wire.create(path)).zxid
    session.ask(wire.multi(wire.set_data("/changed", b"x"), wire.delete("/gone")))
    session.ask(wire.multi(wire.create("/parent/c"), wire.create("/born")))
    lists = ["/same", "/changed", "/gone"], ["/born"], ["/parent"], [], ["/parent"]
    session.ask(wire.set_watches(zxid, *lists))
    missed = [(CHANGED, "/changed"), (DELETED, "/gone"), (CREATED, "/born")]
    assert session.take_events() == [*missed, (CHILDREN_CHANGED, "/parent")]
    session.ask(wire.multi(wire.set_data("/same", b"x"), wire.delete("/parent/c")))
    assert session.take_events() == [(CHANGED, "/same"), (DELETED, "/parent/c")]


def test_a_persistent_watch_fires_until_it_is_removed(connect):
    session = connect()
    session.ask(wire.add_watch("/p", recursive=False))
    session.ask(wire.multi(wire.create("/p"), wire.create("/p/c"), wire.set_data("/p", b"x")))
    assert session.take_events() == [(CREATED, "/p"), (CHILDREN_CHANGED, "/p"), (CHANGED, "/p")]
    remove = Request(wire.REMOVE_WATCHES, string("/p") + int32(3))
    assert [session.call(remove).error for _ in range(2)] == [0, NO_WATCHER]
    session.ask(wire.set_data("/p", b"y"))
    assert session.take_events() == []


def test_a_truncated_record_is_an_error_that_keeps_the_connection(connect):
    session = connect()
    for opcode in (wire.GET_DATA, wire.CREATE, wire.MULTI):
        assert session.call(Request(opcode, int32(50))).error == -5
    assert session.ask(wire.create("/after")) == "/after"


def test_a_frame_past_jute_maxbuffer_closes_the_connection(connect):
    session = connect()
    session.ask(wire.create("/big", bytes(1_000_000)))
    session.transport.write(int32(1 << 20))
    assert session.is_closed()
    assert stat(connect(), "/big").size == 1_000_000


@pytest.mark.zk_ensemble(size=1, config={"enforceQuota": True})
def test_a_hard_quota_refuses_writes_and_usage_is_kept(connect):
    session = connect()
    quota = "/zookeeper/quota/q"
    session.ask(wire.multi(wire.create("/q", b"12"), wire.create(quota)))
    session.ask(wire.create(f"{quota}/zookeeper_limits", b"count=-1,bytes=-1=;countHardLimit=2"))
    session.ask(wire.create(f"{quota}/zookeeper_stats", b"count=0,bytes=0"))
    assert [session.call(wire.create(f"/q/{name}", b"345")).error for name in "ab"] == [0, -125]
    assert (
        session.ask(wire.read(wire.GET_DATA, f"{quota}/zookeeper_stats"))[0] == b"count=2,bytes=5"
    )
