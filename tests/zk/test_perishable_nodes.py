"""Containers and TTL nodes."""

from compat_tests.zk import wire
from mini_zk import errors
from tests.zk.harness import World, paths_of

EVERY_SECOND = {"znode.container.checkIntervalMs": 1000}


def test_a_container_goes_once_it_has_had_children_and_has_none():
    world = World(size=3, settings=EVERY_SECOND)
    session = world.connect()
    for path in ("/unused", "/busy", "/spent"):
        session.ask(wire.container(path))
    session.ask(
        wire.multi(wire.create("/busy/a"), wire.create("/spent/a"), wire.delete("/spent/a"))
    )
    session.ask(wire.read(wire.EXISTS, "/spent", watch=True))
    world.sim.run_for(2100)
    assert session.take_events() == [(wire.DELETED, "/spent")]
    for machine in world.machines:
        assert paths_of(machine) & {"/unused", "/busy", "/spent"} == {"/unused", "/busy"}


def test_a_container_that_is_never_used_can_be_given_a_limit():
    world = World(settings=EVERY_SECOND | {"znode.container.maxNeverUsedIntervalMs": 3000})
    world.connect().ask(wire.container("/unused"))
    world.sim.run_for(2900)
    assert "/unused" in paths_of(world.machines[0])
    world.sim.run_for(1200)
    assert "/unused" not in paths_of(world.machines[0])


def test_a_ttl_runs_from_the_last_change_and_survives_a_restart():
    world = World(settings=EVERY_SECOND)
    machine, session = world.machines[0], world.connect()
    session.ask(wire.create("/t", mode=wire.TTL, ttl=5000))
    world.sim.run_for(4000)
    session.ask(wire.set_data("/t", b"renewed"))
    machine.kill()
    machine.boot()
    world.sim.run_for(4900)
    assert "/t" in paths_of(machine)
    world.sim.run_for(1200)
    assert "/t" not in paths_of(machine)


def test_advancing_the_clock_ends_ttl_nodes_at_once_and_no_session():
    world = World()
    machine, session = world.machines[0], world.connect()
    session.ask(wire.create("/t", mode=wire.TTL, ttl=3_600_000))
    machine.host.clock.data_offset_ms = 3_601_000
    world.sim.run_for(200)
    assert session.call(wire.read(wire.EXISTS, "/t")).error == errors.NO_NODE


def test_ttl_nodes_need_extended_types():
    session = World(settings={"extendedTypesEnabled": "false"}).connect()
    assert session.call(wire.create("/t", mode=wire.TTL, ttl=10)).error == errors.UNIMPLEMENTED
