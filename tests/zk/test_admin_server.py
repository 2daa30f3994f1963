"""The HTTP ports."""

import json

import pytest

from compat_tests.zk import wire
from mini_zk.admin.commands import COMMANDS
from tests.zk.harness import World

ADMIN = {"admin.enableServer": "true", "admin.serverAddress": "0.0.0.0"}


def get(world, target, machine=None, port=8080):
    response = world.exchange(f"GET {target} HTTP/1.1\r\nHost: zk\r\n\r\n".encode(), machine, port)
    head, _, body = response.partition("\r\n\r\n")
    return int(head.split()[1]), body


def command(world, name, machine=None):
    return json.loads(get(world, f"/commands/{name}", machine)[1])


def test_every_listed_command_answers_on_every_role():
    world = World(size=3, settings=ADMIN)
    index = get(world, "/commands")[1]
    for name in (each.names[0] for each in COMMANDS):
        assert f'href="/commands/{name}"' in index
        for machine in (world.settle(), world.followers()[0]):
            report = command(world, f"{name}?traceMask=306", machine)
            assert (report["command"], report["error"]) == (name, None)


def test_commands_report_what_the_four_letter_words_do():
    world = World(size=3, settings=ADMIN)
    leader = world.settle()
    session = world.connect(leader)
    session.ask(wire.create("/e", mode=wire.EPHEMERAL))
    session.ask(wire.read(wire.GET_DATA, "/e", watch=True))
    monitor = command(world, "mntr", leader)
    assert (monitor["server_state"], monitor["synced_followers"]) == ("leader", 2)
    assert f"zk_znode_count\t{monitor['znode_count']}\n" in world.exchange(b"mntr", leader)
    assert command(world, "wchp", leader)["path_to_session_ids"] == {"/e": [session.id]}
    owned = command(world, "dump", leader)["session_id_to_ephemeral_paths"]
    assert owned == {str(session.id): ["/e"]}
    assert command(world, "leader", world.followers()[0])["leader_ip"] == leader.ip


def test_a_node_without_a_quorum_says_so():
    world = World(size=3, settings=ADMIN)
    for machine in world.machines[1:]:
        machine.kill()
    world.sim.run_for(2000)
    assert "not currently serving" in command(world, "stats")["error"]
    assert "not currently serving" in world.exchange(b"srvr")
    assert world.exchange(b"ruok") == "imok"


def test_secrets_in_the_settings_are_not_shown():
    secrets = {
        "DigestAuthenticationProvider.superDigest": "s:hush",
        "ssl.keyStore.password": "hush",
    }
    world = World(settings=ADMIN | secrets)
    for name in ("initial_configuration", "system_properties"):
        body = get(world, f"/commands/{name}")[1]
        assert "superDigest" in body
        assert "hush" not in body


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"nonsense\r\n\r\n", 400),
        (b"TRACE /commands HTTP/1.0\r\n\r\n", 405),
        (b"GET /" * 20_000, 431),
    ],
    ids=["garbage", "method", "endless"],
)
def test_a_bad_request_gets_an_http_error(request_bytes, status):
    assert World(settings=ADMIN).exchange(request_bytes, port=8080).split()[1] == str(status)


def test_the_admin_server_is_off_unless_it_is_asked_for():
    assert World().exchange(b"GET /commands HTTP/1.0\r\n\r\n", port=8080) == ""


def test_a_watched_path_cannot_forge_lines_in_a_report():
    world = World()
    world.connect().call(wire.read(wire.EXISTS, "/a\n0xforged", watch=True))
    assert world.exchange(b"wchp").startswith("/a\\n0xforged\n")


def test_the_prometheus_provider_serves_metrics():
    provider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
    settings = {"metricsProvider.className": provider, "metricsProvider.httpHost": "0.0.0.0"}
    assert "\nznode_count 5\n" in get(World(settings=settings), "/metrics", port=7000)[1]
