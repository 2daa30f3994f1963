"""Changing the membership of a running ensemble."""

import pytest

from mini_zk import errors
from mini_zk.zab.interface import FOLLOWING, OBSERVING
from tests.zk.simulation.world import CONFIG_PATH, World, id_of, server_line


def reconfigurable():
    world = World(0, reconfigEnabled="true")
    return world, world.client(world.followers()[0])


def voters(machine):
    return machine.node.service.ensemble.membership().voters


def test_added_servers_count_in_the_quorum_and_survive_a_restart_of_all():
    world, client = reconfigurable()
    world.add_server()
    world.add_server()
    world.settle()
    assert client.call(client.reconfig, f"{server_line(4)},{server_line(5)}").code == errors.OK
    world.sim.run_for(30)

    for machine in world.servers:
        machine.power_cut()
    for machine in world.servers[2:]:
        machine.boot()

    assert voters(world.settle()) == [1, 2, 3, 4, 5]


def test_removed_leader_answers_and_hands_over():
    world, _ = reconfigurable()
    old = world.settle()
    client = world.client(old)

    assert client.call(client.reconfig, leaving=str(id_of(old))).code == errors.OK
    world.sim.run_for(5)
    new = world.settle(within_ms=100)

    assert new is not old and id_of(old) not in voters(new)
    assert old.node.service.ensemble.status().role == FOLLOWING


def test_follower_becomes_an_observer_and_back():
    world, _ = reconfigurable()
    client, changing = world.client(world.settle()), world.followers()[0]
    for observer, role in ((True, OBSERVING), (False, FOLLOWING)):
        assert client.call(client.reconfig, server_line(id_of(changing), observer)).code == 0
        world.sim.run_for(100)

        assert changing in world.serving() and changing.node.service.ensemble.status().role == role


def test_promotion_that_was_cut_short_completes_with_the_unknowing_observer():
    world = World(0, voters=3, observers=1, reconfigEnabled="true")
    leader = world.settle()
    kept, other = world.followers()[:2]
    world.sim.partition(leader, world.servers[3], one_way=True)
    world.client(leader).reconfig(server_line(4))
    world.sim.run_until(lambda: kept.node.service.ensemble.configuration.proposed)

    leader.kill()
    world.sim.heal()

    assert voters(world.settle()) == voters(other) == [1, 2, 3, 4]


def test_server_outside_the_membership_restarts_and_knows_that_it_is_outside():
    world, _ = reconfigurable()
    removed, joining = world.followers()[0], world.add_server()
    client = world.client(world.settle())
    assert client.call(client.reconfig, leaving=str(id_of(removed))).code == errors.OK
    world.sim.run_for(50)

    for machine in (removed, joining):
        machine.kill()
        machine.boot()
        assert id_of(machine) not in voters(machine)
        world.settle()
        world.client(machine)

    assert client.call(client.reconfig, server_line(4)).code == errors.OK
    world.sim.run_for(50)
    assert b"nonMember" not in joining.disk.read(CONFIG_PATH)


def test_proposed_voter_with_the_longest_log_does_not_block_every_election():
    world = World(0, voters=2, reconfigEnabled="true")
    leader, (follower,) = world.settle(), world.followers()
    world.add_server()
    world.settle()
    client = world.client(leader)
    for machine in (leader, follower):
        machine.disk.sync_delay_ms = (200, 200)
    for path in (b"/a", b"/b", b"/c"):
        client.create(path, path)
        world.sim.run_for(20)
    client.reconfig(members=f"{server_line(id_of(leader))},{server_line(3)}")
    world.sim.run_until(lambda: leader.node.service.ensemble.configuration.proposed)

    for machine in (leader, follower):
        machine.power_cut()
        machine.boot()

    assert voters(world.settle()) == [id_of(leader), 3]


def test_new_quorum_commits_nothing_on_its_own_until_it_knows_that_it_is_in_force():
    world = World(0, voters=2, reconfigEnabled="true")
    leader = world.settle()
    newcomers = [world.add_server(), world.add_server()]
    world.settle()
    client, answers = world.client(leader), []
    world.followers()[0].disk.sync_delay_ms = (100, 100)
    client.reconfig(members=",".join(map(server_line, (id_of(leader), 3, 4))), done=answers.append)
    world.sim.run_for(20)
    client.create(b"/later", b"later", done=answers.append)
    world.sim.run_for(30)

    world.sim.partition(leader, newcomers, one_way=True)
    world.sim.run_for(150)
    assert [answer.code for answer in answers] == [errors.OK]

    world.sim.heal()
    world.sim.run_for(30)
    assert [answer.code for answer in answers] == [errors.OK, errors.OK]


def test_server_moves_to_other_ports():
    world, _ = reconfigurable()
    leader = world.settle()
    client = world.client(leader)
    moved = server_line(id_of(leader)).replace("2888:3888", "2999:3999")
    assert client.call(client.reconfig, moved).code == errors.OK
    world.sim.run_for(50)
    next(each for each in world.servers if each is not leader).kill()
    world.sim.run_for(10)

    client = world.client(world.settle())
    assert b":2999:3999:" in client.call(client.get, b"/zookeeper/config").body


@pytest.mark.parametrize(
    ("request_fields", "code"),
    [
        ({"leaving": "1,2"}, errors.BAD_ARGUMENTS),
        ({"leaving": "one"}, errors.BAD_ARGUMENTS),
        ({"joining": "server.4=10.0.0.4:2888:3888"}, errors.BAD_ARGUMENTS),
        ({"joining": "server.4=10.0.0.1:2888:3999;2181"}, errors.BAD_ARGUMENTS),
        ({"joining": "server.4=h\ndataDir=/x:1:2;3"}, errors.BAD_ARGUMENTS),
        ({"members": f"{server_line(1)}\ndataDir=/x"}, errors.BAD_ARGUMENTS),
        ({"members": ",".join(map(server_line, (1, 4, 5)))}, -13),
        ({"leaving": "1", "version": 5}, errors.BAD_VERSION),
    ],
)
def test_refused_reconfig_changes_nothing(request_fields, code):
    world, client = reconfigurable()

    assert client.call(client.reconfig, **request_fields).code == code
    assert voters(world.settle()) == [1, 2, 3]


def test_second_reconfig_is_refused_while_the_first_is_under_way():
    _, client = reconfigurable()
    client.reconfig(server_line(4, observer=True))

    assert client.call(client.reconfig, server_line(5, observer=True)).code == -14


def test_saved_config_keeps_comments_and_a_bare_client_port():
    world = World(0, reconfigEnabled="true")
    machine = world.servers[0]
    machine.kill()
    bare = machine.disk.read(CONFIG_PATH).replace(b";10.0.0.1:2181", b";2181")
    for each in world.servers:
        each.kill()
        each.disk.put(CONFIG_PATH, "# naïve comment\r\n".encode() + bare)
        each.boot()
    world.settle()

    static = machine.disk.read(CONFIG_PATH).decode()
    assert static.startswith("# naïve comment\r\n") and "server." not in static
    assert static.endswith("dynamicConfigFile=/etc/zoo.cfg.dynamic.100000000\n")
    assert b":participant;2181\n" in machine.disk.read("/etc/zoo.cfg.dynamic.100000000")
