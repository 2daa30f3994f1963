"""Order, limits and back-pressure on client connections."""

from random import Random

import pytest

from compat_tests.zk import wire
from compat_tests.zk.random_requests import RandomRequests
from compat_tests.zk.wire import Request, int32, string
from mini_zk import errors
from tests.zk.harness import SEEDS, World, paths_of


def without_times(value):
    if isinstance(value, wire.Stat):
        return value._replace(ctime=0, mtime=0, owner=bool(value.owner))
    return [without_times(item) for item in value] if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("seed", SEEDS)
def test_pipelined_requests_are_answered_as_if_each_had_waited_for_the_last(seed):
    source = RandomRequests(Random(seed), "/r")
    requests = [wire.create("/r")] + [source.next() for _ in range(400)]
    one_by_one, pipelined = (
        world.connect(world.followers()[0]) for world in (World(seed, 3), World(seed, 3))
    )
    expected = [one_by_one.call(request) for request in requests]
    pipelined.send(*requests)
    assert without_times([pipelined.reply() for _ in requests]) == without_times(expected)
    assert pipelined.events == one_by_one.events


def test_a_long_pipeline_outlasts_the_limits_on_what_is_in_flight():
    session = World().connect()
    session.ask(wire.create("/n"))
    pairs = [(wire.set_data("/n", b"%d" % n), wire.read(wire.GET_DATA, "/n")) for n in range(2500)]
    session.send(*(request for pair in pairs for request in pair))
    for number in range(2500):
        session.reply()
        assert session.reply().value[0] == b"%d" % number


def test_frames_may_arrive_a_byte_at_a_time():
    world = World()
    pipe = world.dial()
    for byte in wire.connect_frame() + wire.create("/slow").frame(1):
        pipe.write(bytes([byte]))
        world.sim.run_for(10)
    world.sim.run_until(lambda: "/slow" in paths_of(world.machines[0]), within_ms=100)


@pytest.mark.parametrize("frame", [int32(-1), int32(1 << 20), int32(0), string(b"short"), b"ruok"])
def test_a_malformed_frame_closes_its_own_connection_only(frame):
    world = World()
    offender, bystander = world.connect(), world.connect()
    offender.transport.write(frame)
    assert offender.is_closed()
    assert bystander.ask(wire.create("/fine")) == "/fine"


@pytest.mark.parametrize("opcode", [0, 10, wire.CHECK, wire.DELETE_CONTAINER, -10, 257, 1 << 30])
def test_an_opcode_that_is_not_for_clients_is_refused(opcode):
    session = World().connect()
    assert session.call(Request(opcode, string("/") + int32(0))).error == errors.UNIMPLEMENTED
    assert session.is_closed()


def test_a_client_that_does_not_read_costs_little_memory_and_loses_nothing():
    world = World()
    slow, other = world.connect(), world.connect()
    slow.ask(wire.create("/big", bytes(200_000)))
    slow.transport.probe.link.pause_reading()
    slow.send(*[wire.read(wire.GET_DATA, "/big")] * 100)
    world.sim.run_for(1000)
    assert other.ask(wire.read(wire.EXISTS, "/big")).size == 200_000
    assert world.machines[0].node.service.roster.by_session[slow.id].link.unsent() < 2_000_000
    slow.transport.probe.link.resume_reading()
    assert [slow.reply().value[1].size for _ in range(100)] == [200_000] * 100


@pytest.mark.parametrize("limit", ["maxClientCnxns", "maxCnxns"])
def test_connections_past_a_limit_are_closed_until_one_ends(limit):
    world = World(settings={limit: 2})
    first, _ = world.connect(), world.connect()
    with pytest.raises(ConnectionError):
        world.connect()
    first.ask(Request(wire.CLOSE_SESSION))
    assert world.connect().id != 0


def test_a_connection_that_opens_no_session_is_closed():
    world = World()
    started_ms = world.sim.now_ms
    assert world.dial().read(1) == b""
    assert 10_000 <= world.sim.now_ms - started_ms < 10_200


def test_jute_maxbuffer_is_the_largest_frame():
    session = World(settings={"jute.maxbuffer": 2000}).connect()
    room = 2000 + 4 - len(wire.create("/a").frame(1))
    session.ask(wire.create("/a", bytes(room)))
    with pytest.raises(ConnectionError):
        session.call(wire.create("/b", bytes(room + 1)))


def test_a_leader_can_be_kept_from_serving_clients():
    world = World(size=3, settings={"leaderServes": "no"})
    with pytest.raises(ConnectionError):
        world.connect(world.settle())
    assert world.connect(world.followers()[0]).ask(wire.create("/a")) == "/a"


def test_the_lab_can_fail_and_stall_requests_by_name():
    world = World()
    machine, session = world.machines[0], world.connect()
    machine.control("fail_command", "create", "NoAuth")
    machine.control("stall_command", "exists", "700")
    assert session.call(wire.create("/a", opcode=wire.CREATE2)).error == errors.NO_AUTH
    started_ms = world.sim.now_ms
    assert session.call(wire.read(wire.EXISTS, "/a")).error == errors.NO_NODE
    assert world.sim.now_ms - started_ms >= 700
    machine.control("clear_command_faults")
    assert session.ask(wire.create("/a")) == "/a"
    with pytest.raises(ValueError, match="unknown request 'make'"):
        machine.control("fail_command", "make", "NoAuth")
