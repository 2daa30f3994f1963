"""Damaged logs and snapshots are named, or yield only what was written."""

from random import Random

import pytest

from compat_tests.zk import wire
from mini_zk.state.database import Database
from mini_zk.state.snapshot import Loader
from mini_zk.storage.folder import Damaged, DataFile
from mini_zk.storage.log_reader import LogReader
from mini_zk.storage.snapshot_file import SnapshotWriter, read_snapshot
from tests.fuzzing import cases
from tests.zk.fuzz.damage import LIVE_CASES, mangle
from tests.zk.harness import World, snapshot_of
from tests.zk.zab.kit import FOLDER, files, standalone, write

pytestmark = pytest.mark.fuzz


@pytest.fixture
def machine():
    world = World()
    session = world.connect()
    session.ask(wire.create("/a", b"B\0\0\0\0", acl=[(31, "ip", "10.0.0.0/8")]))
    session.ask(wire.create("/a/e", None, wire.EPHEMERAL))
    return world.machines[0]


def test_log(machine):
    rng, disk, log = Random(0), machine.disk, DataFile(1, f"{FOLDER}/log.1")
    intact = disk.read(log.path).rstrip(b"\0") + bytes(20)
    written = list(iter(LogReader(disk, log).read, None))
    assert len(written) == 3
    for _ in cases():
        disk.put(log.path, mangle(rng, intact))
        try:
            assert set(iter(LogReader(disk, log).read, None)) <= set(written)
        except Damaged as error:
            assert str(error).startswith(f"{log.path} is damaged at offset ")


def test_snapshot(machine):
    """Its records are parsed before the checksum that follows them is."""
    rng, disk = Random(1), machine.disk
    writer = SnapshotWriter(disk, "/snapshot")
    writer.write(snapshot_of(machine))
    writer.seal()
    intact, database = disk.read("/snapshot"), Database()
    for _ in cases():
        disk.put("/snapshot", mangle(rng, intact))
        loader = Loader(database, 3)
        try:
            read_snapshot(disk, "/snapshot", lambda data, to=loader: (to.feed(data, 0), to.done))
        except Damaged as error:
            assert str(error).startswith("/snapshot is damaged at offset ")
        else:
            assert database.tree.nodes.keys() == machine.node.service.database.tree.nodes.keys()


@pytest.mark.parametrize("kind", ["log", "snapshot"])
def test_start_up(kind):
    rng = Random(3)
    sim, machine = standalone(snap_count=8)
    while len(files(machine, "snapshot")) < 2:
        write(sim, machine, body=rng.randbytes(rng.randrange(30)))
        sim.run_for(40)
    write(sim, machine, 3)
    written = machine.node.txns
    target = files(machine, kind)[-1]
    intact = {path: machine.disk.read(path).rstrip(b"\0") for path in files(machine, "log")}
    intact |= {path: machine.disk.read(path) for path in files(machine, "snapshot")}
    for _ in cases(LIVE_CASES):
        machine.kill()
        sim.trace.clear()
        machine.log.clear()
        for path, data in intact.items():
            machine.disk.put(path, mangle(rng, data) if path == target else data)
        try:
            loaded = machine.boot().node.txns
        except Damaged as error:
            assert target in str(error)
        else:
            assert loaded == written[: len(loaded)]
            assert len(loaded) >= len(written) - (3 if kind == "log" else 0)
