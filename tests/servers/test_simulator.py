"""The simulator keeps the promises of `servers.core`, and breaks only what real faults break."""

import pytest

from servers.core.host import Fatal
from servers.core.links import Address, LinkHandler
from servers.sim import Simulation

ECHO = Address("10.0.0.1", 7)


class Echo(LinkHandler):
    def __init__(self, link):
        self.link = link

    def on_data(self, data):
        self.link.send(data)

    def on_close(self, reason):
        pass


def echo_world(seed=0):
    sim = Simulation(seed)
    server = sim.machine(ECHO.host, lambda host: host.network.listen(ECHO, Echo)).boot()
    client = sim.machine("10.0.0.2", lambda host: None).boot()
    probe = sim.dial(ECHO, client)
    sim.run_until(lambda: probe.opened)
    return sim, server, client, probe


def test_bytes_keep_their_order_and_a_seed_replays():
    def arrival_times(seed):
        sim, _, _, probe = echo_world(seed)
        times = []
        probe.on_change = lambda: times.append(sim.now_ms)
        for number in range(200):
            probe.send(b"%03d" % number)
            sim.run_for(1)
        sim.run_until(lambda: len(probe.received) == 600)
        assert probe.received == b"".join(b"%03d" % number for number in range(200))
        return times

    assert arrival_times(1) == arrival_times(1) != arrival_times(2)


def test_a_partition_holds_bytes_until_it_heals():
    sim, server, client, probe = echo_world()
    sim.partition(server, client, one_way=True)
    probe.send(b"late")
    sim.run_for(10_000)
    assert not probe.received
    sim.heal()
    sim.run_until(lambda: probe.received == b"late")


def test_a_paused_node_answers_when_it_resumes():
    sim, server, _, probe = echo_world()
    server.pause()
    probe.send(b"wait")
    sim.run_for(1000)
    assert not probe.received
    server.resume()
    sim.run_until(lambda: probe.received == b"wait")


def test_a_kill_closes_links_and_refuses_dials():
    sim, server, _, probe = echo_world()
    server.kill()
    late = sim.dial(ECHO)
    sim.run_until(lambda: probe.closed and late.closed)
    assert not late.opened


def test_a_power_cut_is_silent_until_the_machine_is_back():
    sim, server, _, probe = echo_world()
    server.power_cut()
    probe.send(b"anyone?")
    sim.run_for(10_000)
    assert not probe.closed
    server.boot()
    sim.run_until(lambda: probe.closed)


def test_a_power_cut_keeps_synced_bytes_and_some_prefix_of_the_rest():
    survivors = set()
    for seed in range(60):
        machine = Simulation(seed).machine("10.0.0.1", lambda host: None).boot()
        file = machine.disk.create("log")
        file.write(b"safe")
        file.sync_now()
        file.write(b"12")
        file.write(b"34")
        machine.power_cut()
        survivors.add(machine.disk.read("log"))
    assert survivors == {b"safe", b"safe1", b"safe12", b"safe123", b"safe1234"}


def test_power_can_fail_between_two_steps_of_one_callback():
    def start(host):
        host.disk.replace("first", b"1")
        host.disk.replace("second", b"2")

    machine = Simulation(0).machine("10.0.0.1", start)
    machine.power_cut_at_disk_step(2)
    machine.boot()
    assert not machine.running
    assert machine.disk.names("/") == ["first"]


def test_a_failure_names_its_seed():
    def fail():
        raise Fatal("no good")

    sim = Simulation(42)
    machine = sim.machine("10.0.0.1", lambda host: host.clock.call_later(5, fail)).boot()
    with pytest.raises(Fatal, match="Seed 42"):
        sim.run_for(10)
    assert machine.exit_status == 1
