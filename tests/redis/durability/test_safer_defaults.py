"""The log is on unless told otherwise, and the newer of log and snapshot is never ignored."""

import subprocess

import pytest

from servers import RedisServer
from servers.lab.programs import node_environment, our_server
from tests.redis.durability.kit import FOLDER, MANIFEST, SNAPSHOT, restart
from tests.redis.durability.test_rdb_format import rdb

DEFAULTS = {"save": None}
OTHER_SETTINGS = [DEFAULTS, {"appendonly": "yes"}, {"appendonly": "no"}, {"save": "60 1"}]


@pytest.fixture
def machine(sim):
    return sim.node(**DEFAULTS)


def test_by_default_a_kill_loses_nothing_and_save_points_stay_on(sim, machine, r):
    r("SET k v")
    r = restart(sim, machine)
    assert r("GET k") == b"v"
    assert r("CONFIG GET save") == [b"save", b"3600 1 300 100 60 10000"]


@pytest.mark.parametrize("settings", [{"save": ""}, {"save": "60 1"}, {"appendonly": "no"}])
def test_no_log_is_kept_if_either_setting_is_given(sim, settings):
    machine = sim.node(**DEFAULTS | settings)
    sim.client(machine)("SET k v")
    assert machine.disk.names("/data") == []


@pytest.mark.parametrize("settings", OTHER_SETTINGS)
def test_a_log_newer_than_the_snapshot_is_loaded(sim, machine, r, settings):
    r("SET k old")
    r("SAVE")
    r("SET k new")
    assert restart(sim, machine, **settings)("GET k") == b"new"


@pytest.mark.parametrize("settings", OTHER_SETTINGS)
def test_a_snapshot_newer_than_the_log_is_loaded_and_the_log_kept(sim, machine, r, settings):
    r("SET k old")
    r = restart(sim, machine, appendonly="no")
    r("SET k new")
    r("SAVE")
    assert restart(sim, machine, **settings)("GET k") == b"new"
    assert restart(sim, machine, **DEFAULTS)("GET k") == b"new"
    assert b"old" in machine.disk.read(f"{FOLDER}/appendonly.aof.1.incr.aof")


def test_writes_during_a_background_save_are_not_lost_to_its_later_file(sim, machine, r):
    r("CONFIG SET rdb-key-save-delay 1000000")
    r("SET k old")
    r("BGSAVE")
    r("SET k new")
    sim.run_until(lambda: machine.disk.exists(SNAPSHOT))
    assert restart(sim, machine)("GET k") == b"new"


def test_a_snapshot_that_is_copied_in_is_loaded(sim, machine, r):
    r("SET k old")
    machine.kill()
    machine.disk.put(SNAPSHOT, rdb(9, b"\x00\x01k\x06backup"))
    assert restart(sim, machine)("APPEND k !") == 7
    machine.disk.remove(SNAPSHOT)
    assert restart(sim, machine)("GET k") == b"backup!"


def test_between_files_of_redis_the_given_setting_decides_and_nothing_is_destroyed(sim, machine, r):
    r("SET k log")
    machine.kill()
    machine.disk.put(MANIFEST, b"file appendonly.aof.1.incr.aof seq 1 type i\n")
    machine.disk.put(SNAPSHOT, rdb(14, b"\x00\x01k\x08snapshot"))
    assert restart(sim, machine, appendonly="no")("GET k") == b"snapshot"
    assert any(f"{FOLDER} is not loaded" in line for line in machine.log)
    assert restart(sim, machine, appendonly="yes")("GET k") == b"log"
    assert any(name.startswith("dump.rdb.unloaded-") for name in machine.disk.names("/data"))


def test_a_log_that_was_switched_off_does_not_come_back(sim, machine, r):
    r("SET k v")
    r("CONFIG SET appendonly no")
    r("DEL k")
    assert restart(sim, machine, appendonly="no")("DBSIZE") == 0


def test_a_second_node_cannot_open_the_same_log():
    with RedisServer(config={"appendonly": "yes"}) as first:
        second = subprocess.run(
            [*our_server("cluster_redis"), "--port", "0", "--unixsocket", "s"],
            cwd=first.master.data_folder,
            env=node_environment(),
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert second.returncode == 1
    assert "appendonlydir is in use by another node" in second.stdout + second.stderr
