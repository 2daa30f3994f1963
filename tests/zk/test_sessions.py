"""Sessions through expiry, moves between servers, and changes of leader."""

import pytest

from compat_tests.zk import wire
from compat_tests.zk.wire import Request
from mini_zk import errors
from mini_zk.sessions import SessionIds, password_of
from tests.zk.harness import SEEDS, World, paths_of

LOCAL = {"localSessionsEnabled": "true"}


def test_passwords_are_those_that_zookeeper_derives():
    # Seen in a connect response of ZooKeeper 3.8.0.
    assert password_of(0x1000006BB350001).hex() == "141a015f9a680f363c016541a79f28b4"


def test_ids_are_not_reused_when_the_clock_goes_back():
    earlier = SessionIds(200, wall_ms=5_000_000).take()
    ids = SessionIds(200, wall_ms=1_000)
    ids.skip_past([earlier])
    assert ids.take() == earlier + 1 < 0


@pytest.mark.parametrize("size", [1, 3])
def test_a_silent_session_expires_within_a_tick_of_its_timeout_and_never_before(size):
    world = World(size=size)
    session = world.connect(timeout_ms=1000)
    session.ask(wire.create("/e", mode=wire.EPHEMERAL))
    for _ in range(8):
        world.sim.run_for(600)
        session.ask(Request(wire.PING))
    world.sim.run_for(980)
    assert "/e" in paths_of(world.machines[0])
    world.sim.run_for(280)
    assert "/e" not in paths_of(world.machines[0])
    assert session.is_closed()
    assert world.resume(session).id == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_no_ephemeral_node_is_created_behind_the_close_of_its_session(seed):
    world = World(seed, size=3)
    machine = world.sim.rng.choice(world.machines)
    session = world.connect(machine)
    creates = [wire.create("/e-", mode=wire.EPHEMERAL_SEQUENTIAL)] * 20
    session.send(*creates)
    world.sim.run_for(world.sim.rng.randrange(8))
    world.settle().control("expire_session", str(session.id))
    session.send(*creates, wire.multi(*creates))
    world.sim.run_for(500)
    for each in world.machines:
        assert not [path for path in paths_of(each) if path.startswith("/e-")]


def test_a_server_refuses_a_client_that_has_seen_more_than_it_has():
    world = World(size=3)
    leader, (lagging, _) = world.settle(), world.followers()
    session = world.connect(leader)
    world.sim.partition(leader, lagging, one_way=True)
    zxid = session.call(wire.create("/new")).zxid
    with pytest.raises(ConnectionError):
        world.resume(session, lagging, zxid=zxid)
    world.sim.heal()
    world.sim.run_until(lambda: "/new" in paths_of(lagging))
    assert world.resume(session, lagging, zxid=zxid).id == session.id


@pytest.mark.parametrize("seed", SEEDS)
def test_a_new_leader_gives_every_session_its_whole_timeout(seed):
    world = World(seed, size=3)
    leader = world.settle()
    session = world.connect(leader, timeout_ms=3000)
    session.ask(wire.create("/e", mode=wire.EPHEMERAL))
    world.sim.run_for(2900)
    leader.kill()
    successor = world.settle()
    world.sim.run_for(2800)
    assert world.resume(session, successor).ask(wire.read(wire.EXISTS, "/e")).owner == session.id


@pytest.mark.parametrize("write", [wire.create("/late"), wire.multi(wire.create("/late"))])
@pytest.mark.parametrize("from_leader", [False, True])
def test_the_former_server_of_a_session_cannot_write_for_it(write, from_leader):
    world = World(size=3)
    first, second = world.followers()
    former = world.connect(world.settle() if from_leader else first)
    current = world.resume(former, second)
    with pytest.raises(ConnectionError):
        former.call(write)
    assert current.call(wire.read(wire.EXISTS, "/late")).error == errors.NO_NODE
    assert current.ask(wire.create("/mine")) == "/mine"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_write_from_an_earlier_connection_does_not_answer_a_new_request(seed):
    world = World(seed, size=3)
    leader, followers = world.settle(), world.followers()
    old = world.connect(leader)
    world.sim.partition(followers, leader, one_way=True)
    old.send(wire.create("/old"))
    world.sim.run_for(20)
    new = world.resume(old, leader)
    new.send(wire.create("/new"))
    world.sim.run_for(20)
    world.sim.heal()
    assert new.reply().value == "/new"


def test_a_wrong_password_neither_resumes_a_session_nor_disturbs_it():
    world = World()
    session = world.connect()
    assert world.connect(session=session.id, password=b"x" * 16).id == 0
    assert session.ask(wire.create("/alive")) == "/alive"


def test_a_client_that_connects_during_an_election_is_served_when_it_ends():
    world = World(size=3)
    leader, (follower, _) = world.settle(), world.followers()
    session = world.connect(follower)
    leader.kill()
    assert session.is_closed()
    assert world.resume(session, follower).id == session.id


def test_a_local_session_writes_but_owns_no_ephemeral_node_and_stays_on_its_server():
    world = World(size=3, settings=LOCAL)
    home, other = world.followers()
    session = world.connect(home)
    assert world.settle().control("sessions") == []
    session.ask(wire.create("/plain"))
    refused = session.call(wire.create("/e", mode=wire.EPHEMERAL))
    assert refused.error == errors.EPHEMERAL_ON_LOCAL_SESSION
    assert world.resume(session, other).id == 0
    resumed = world.resume(session, home)
    resumed.ask(Request(wire.CLOSE_SESSION))
    assert world.resume(session, home).id == 0


def test_an_ephemeral_node_upgrades_a_local_session():
    world = World(size=3, settings=LOCAL | {"localSessionsUpgradingEnabled": "true"})
    home, other = world.followers()
    session = world.connect(home, timeout_ms=1000)
    session.ask(wire.multi(wire.create("/e", mode=wire.EPHEMERAL)))
    assert world.resume(session, other).id == session.id
    world.sim.run_until(lambda: "/e" not in paths_of(home), within_ms=2000)


def test_without_a_quorum_only_read_only_clients_are_served_until_it_returns():
    world = World(size=3, settings={"readonlymode.enabled": "true"})
    alone, *others = world.machines
    world.connect(alone).ask(wire.create("/known", b"value"))
    for machine in others:
        machine.kill()
    world.sim.run_for(3500)
    assert world.exchange(b"isro", alone) == "ro"
    with pytest.raises(ConnectionError):
        world.connect(alone)
    session = world.connect(alone, read_only=True)
    assert session.read_only
    assert session.ask(wire.read(wire.GET_DATA, "/known"))[0] == b"value"
    assert session.call(wire.delete("/known")).error == errors.NOT_READ_ONLY
    others[0].boot()
    assert session.is_closed()
    world.settle()
    assert not world.connect(alone, read_only=True).read_only
