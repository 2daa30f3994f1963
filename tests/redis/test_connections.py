"""Limits on clients, the reply gate, shutdown and the launcher's command faults."""

import pytest

from cluster_redis.engine.output import Gate


def test_a_protocol_error_closes_that_connection_alone(sim, machine, r):
    broken = sim.client(machine)
    broken.probe.send(b"INCR n\r\n*1\r\n:1\r\nINCR n\r\n")
    sim.run_until(lambda: broken.closed)
    assert broken.probe.take() == b":1\r\n-ERR Protocol error: expected '$', got ':'\r\n"
    assert r("GET n") == b"1"


def test_a_posted_web_form_runs_nothing(sim, machine, r):
    browser = sim.client(machine)
    browser.probe.send(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n")
    sim.run_until(lambda: browser.closed)
    assert r("EXISTS k") == 0


def test_protected_mode_turns_away_other_machines(sim):
    client = sim.client(sim.node(protected_mode="yes"))
    assert client.error("GET k").startswith("DENIED Redis is running in protected mode")


def test_maxclients(sim):
    machine = sim.node(maxclients=1)
    assert sim.client(machine)("DBSIZE") == 0
    assert sim.client(machine).error("DBSIZE") == "ERR max number of clients reached"


def test_idle_clients_time_out_unless_they_are_blocked(sim):
    machine = sim.node(timeout=2)
    idle, blocked = sim.client(machine), sim.client(machine)
    blocked.send("BLPOP q 0")
    sim.run_for(1900)
    assert not idle.closed
    sim.run_for(2000)
    assert (idle.closed, blocked.closed) == (True, False)


@pytest.mark.parametrize("setting", ["client_query_buffer_limit", "maxmemory_clients"])
def test_an_endless_request_is_cut_off(sim, setting):
    machine = sim.node(**{setting: "1mb"})
    other, client = sim.client(machine), sim.client(machine)
    client.probe.send(b"*2\r\n$3\r\nGET\r\n$9000000\r\n" + bytes(1_200_000))
    sim.run_until(lambda: client.closed)
    assert other("DBSIZE") == 0


def test_a_client_that_asks_for_too_much_output_is_dropped(sim):
    client = sim.client(sim.node(client_output_buffer_limit="normal 100kb 0 0"))
    client("SET", "k", bytes(60_000))
    assert len(client("GET k")) == 60_000
    with pytest.raises(ConnectionError):
        client("MGET k k")


def test_short_replies_pass_any_output_limit(sim):
    assert sim.client(sim.node(client_output_buffer_limit="normal 10 0 0"))("ECHO", bytes(999))


def test_renamed_commands(sim):
    client = sim.client(sim.node("--rename-command", "get", "fetch"))
    assert client("FETCH k") is None
    assert client.error("GET k") == "ERR unknown command 'GET', with args beginning with: 'k' "


class ManualGate(Gate):
    end = reached = 0

    def written(self):
        return self.end

    def safe(self):
        return self.reached


@pytest.fixture
def gate(machine):
    gate = ManualGate()
    gate.end = 1
    machine.node.engine.output.add_gate(gate)
    return gate


def test_a_gate_holds_replies_that_show_data_and_those_behind_them(sim, machine, r, gate):
    r.send("SET k v")
    sim.run_for(50)
    r.send("SELECT 0")
    assert sim.client(machine)("SELECT 1") == b"OK"
    sim.run_for(500)
    assert not r.has_reply()
    gate.end, gate.reached = 2, 1
    assert [r.read(), r.read()] == [b"OK", b"OK"]


def test_aborting_a_gate_sends_none_of_what_it_held(sim, machine, r, gate):
    r.send("SET k v")
    sim.run_for(50)
    sim.call_later(0, machine.node.engine.output.abort_held)
    with pytest.raises(ConnectionError):
        r.read()


def test_shutdown_closes_without_a_reply(machine, r):
    assert r.error("SHUTDOWN SAVE NOSAVE") == "ERR syntax error"
    with pytest.raises(ConnectionError):
        r("SHUTDOWN NOSAVE")
    assert machine.exit_status == 0


def test_command_faults(sim, machine, r):
    machine.control("fail_command", "GET", "LOADING try later")
    machine.control("stall_command", "set", "300")
    assert r.error("GET k") == "LOADING try later"
    started_ms = sim.now_ms
    assert r("SET k v") == b"OK"
    assert sim.now_ms - started_ms >= 300
    machine.control("clear_command_faults")
    assert r("GET k") == b"v"
