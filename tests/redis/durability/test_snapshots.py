"""SAVE, BGSAVE, save points and shutdown."""

import pytest

from tests.redis.durability.kit import SNAPSHOT, contents, fill, restart, wait_for_jobs


@pytest.mark.parametrize("command", ["SAVE", "BGSAVE"])
def test_every_type_survives_a_restart(sim, machine, r, command):
    fill(r)
    before = contents(r)
    r(command)
    wait_for_jobs(sim, machine)
    assert contents(restart(sim, machine)) == before


def test_a_background_save_holds_the_data_of_its_start(sim, machine, r):
    r("CONFIG SET rdb-key-save-delay 1000000")
    r("SET k before")
    r("BGSAVE")
    r("SET k after")
    assert r.error("BGSAVE") == r.error("SAVE") == "ERR Background save already in progress"
    assert r("BGREWRITEAOF") == b"Background append only file rewriting scheduled"
    wait_for_jobs(sim, machine)
    assert r.info()["rdb_changes_since_last_save"] == "1"
    assert restart(sim, machine)("GET k") == b"before"


def test_a_save_point_needs_both_its_time_and_its_changes(sim):
    machine = sim.node(save="10 2")
    r = sim.client(machine)
    r("SET a 1")
    sim.run_for(11_000)
    assert not machine.disk.exists(SNAPSHOT)
    started_s = r("LASTSAVE")
    r("SET b 2")
    sim.run_until(lambda: machine.disk.exists(SNAPSHOT), 1000)
    assert r("LASTSAVE") == started_s + 11


def test_keys_that_expired_meanwhile_are_not_loaded(sim, machine, r):
    r("SET gone v PX 1000")
    r("SET kept v PX 100000")
    r("SAVE")
    machine.kill()
    sim.run_for(2000)
    r = restart(sim, machine)
    assert r("DBSIZE") == 1
    assert r.info()["rdb_last_load_keys_expired"] == "1"


def test_flushall_empties_the_snapshot_too(sim):
    machine = sim.node(save="3600 1")
    r = sim.client(machine)
    r("SET k v")
    r("SAVE")
    r("FLUSHALL")
    assert restart(sim, machine)("DBSIZE") == 0


def test_a_failed_save_keeps_the_old_file_and_stops_writes_until_one_works(sim):
    machine = sim.node(save="3600 1")
    r = sim.client(machine)
    r("SET k old")
    r("SAVE")
    saved = machine.disk.read(SNAPSHOT)
    machine.disk.full = True
    r("BGSAVE")
    wait_for_jobs(sim, machine)
    assert r.error("SET k new").startswith("MISCONF Redis is configured to save RDB snapshots")
    assert r("GET k") == b"old"
    assert r.error("SHUTDOWN") == "ERR Errors trying to SHUTDOWN. Check logs."
    assert machine.disk.names("/data") == ["dump.rdb"]
    assert machine.disk.read(SNAPSHOT) == saved
    machine.disk.full = False
    r("SAVE")
    assert r("SET k new") == b"OK"


def test_a_large_file_is_loaded_while_clients_hear_loading(sim, machine, r):
    r("MSET", *range(400))
    r("SAVE")
    machine.kill()
    machine.start = sim.node(boot=False, key_load_delay=1000, save="1 1").start
    machine.boot()
    r = sim.client(machine)
    assert r.error("GET 0") == "LOADING Redis is loading the dataset in memory"
    assert r.info()["loading"] == "1"
    machine.terminate()
    sim.run_until(lambda: not machine.running)
    assert restart(sim, machine)("DBSIZE") == 200


def test_debug_reload_can_merge(r):
    r("SET saved 1")
    r("SAVE")
    r("SET unsaved 2")
    assert "Error trying to load" in r.error("DEBUG RELOAD NOSAVE NOFLUSH")
    r("DEBUG RELOAD NOSAVE NOFLUSH MERGE")
    assert r("DBSIZE") == 2
    r("DEBUG RELOAD NOSAVE")
    assert r("KEYS *") == [b"saved"]
