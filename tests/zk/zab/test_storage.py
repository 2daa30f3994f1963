"""The data directory through crashes, damage and a failing disk."""

from itertools import count

import pytest

from mini_zk.storage.folder import Damaged
from servers.core.host import Fatal
from servers.sim import Simulation
from tests.zk.zab.kit import (
    FOLDER,
    add_peer,
    ensemble,
    files,
    in_turn,
    settled_leader,
    standalone,
    txn,
    write,
)

HEADER_SIZE = 16
ENTRY_SIZE = 13 + len(txn(0))


def stopped_with(txns, **overrides):
    sim, machine = standalone(**overrides)
    for _ in range(txns):
        write(sim, machine)
        sim.run_for(40)
    machine.kill()
    return sim, machine


def edit(machine, path, change):
    machine.disk.put(path, change(machine.disk.read(path)))


def flip(offset, mask=0x10):
    return lambda data: data[:offset] + bytes([data[offset] ^ mask]) + data[offset + 1 :]


@pytest.mark.parametrize("seed", range(4))
def test_power_cut_at_any_disk_step_keeps_every_applied_write(seed):
    for step in count(1):
        sim = Simulation(seed)
        machine = add_peer(sim, snap_count=4, data_log_dir="/log")
        machine.power_cut_at_disk_step(step)
        node = machine.boot().node
        for _ in range(8):
            if machine.running:
                machine.host.clock.call_later(0, node.write)
                sim.run_for(15)
        if machine.running:
            break
        applied = node.zxids if node else []

        machine.boot()
        assert machine.node.zxids[: len(applied)] == applied
        write(sim, machine)
        machine.kill()
        held = machine.boot().node.zxids
        assert held == list(range(1, len(held) + 1)) and len(held) > len(applied)
    assert step > 30


def test_writes_of_one_turn_share_one_write_and_one_fsync():
    sim, machine = standalone()
    write(sim, machine)
    machine.power_cut_at_disk_step(4)  # Reserving, writing and syncing make three.

    write(sim, machine, 1000)

    assert machine.running


@pytest.mark.parametrize("padding", [0, 300])
def test_torn_tail_is_dropped_wherever_it_ends(padding):
    for kept in range(HEADER_SIZE + 3 * ENTRY_SIZE):
        sim, machine = stopped_with(3)
        (log,) = files(machine, "log")
        machine.disk.put(log, machine.disk.read(log)[:kept] + bytes(padding))
        whole = max(kept - HEADER_SIZE, 0) // ENTRY_SIZE

        assert len(machine.boot().node.txns) == whole
        write(sim, machine)
        machine.kill()
        assert machine.boot().node.zxids == list(range(1, whole + 2))


@pytest.mark.parametrize("mask", [0x01, 0x80])
def test_any_flipped_bit_in_a_log_entry_stops_start_up_with_file_and_offset(mask):
    _, machine = stopped_with(3)
    (log,) = files(machine, "log")
    intact = machine.disk.read(log)
    for offset in range(HEADER_SIZE, HEADER_SIZE + 3 * ENTRY_SIZE):
        machine.disk.put(log, flip(offset, mask)(intact))
        entry = offset - (offset - HEADER_SIZE) % ENTRY_SIZE

        with pytest.raises(Damaged, match=f"{log} is damaged at offset {entry}:"):
            machine.boot()


def test_zeroed_entry_amid_others_is_damage_not_the_end():
    _, machine = stopped_with(3)
    (log,) = files(machine, "log")
    start = HEADER_SIZE + ENTRY_SIZE
    edit(machine, log, lambda data: data[:start] + bytes(ENTRY_SIZE) + data[start + ENTRY_SIZE :])

    with pytest.raises(Damaged, match=f"offset {start}:"):
        machine.boot()


def test_missing_log_stops_start_up():
    sim, machine = stopped_with(2)
    for _ in range(2):
        write(sim, machine.boot())
        machine.kill()
    machine.disk.remove(files(machine, "log")[1])

    with pytest.raises(Damaged, match=r"log\.4 .* between 0x2 and 0x4 are missing"):
        machine.boot()


def test_logs_without_a_snapshot_are_trusted_only_when_told():
    sim, machine = stopped_with(2)
    machine.disk.remove(f"{FOLDER}/snapshot.0")
    with pytest.raises(Fatal, match=r"snapshot\.trust\.empty"):
        machine.boot()

    trusting = add_peer(sim, 2, trust_empty_snapshot=True)
    trusting.disk.put(f"{FOLDER}/log.1", machine.disk.read(f"{FOLDER}/log.1"))
    assert trusting.boot().node.zxids == [1, 2]


def test_damaged_snapshot_stops_start_up():
    _, machine = stopped_with(6, snap_count=4)
    newest = files(machine, "snapshot")[-1]
    edit(machine, newest, flip(HEADER_SIZE + 38))

    with pytest.raises(Damaged, match=f"{newest} is damaged at offset"):
        machine.boot()


def test_unfinished_snapshot_is_passed_over_only_if_the_logs_cover_it():
    _, machine = stopped_with(9, snap_count=4)
    newest = files(machine, "snapshot")[-1]
    edit(machine, newest, lambda data: data[:-20])
    assert machine.boot().node.zxids == list(range(1, 10))

    machine.kill()
    for log in files(machine, "log"):
        machine.disk.remove(log)
    with pytest.raises(Damaged, match=newest):
        machine.boot()


def test_compressed_snapshot_is_refused_by_name():
    _, machine = stopped_with(1)
    machine.disk.put(f"{FOLDER}/snapshot.9.snappy", b"?")

    with pytest.raises(Fatal, match=r"snapshot\.compression\.method"):
        machine.boot()


@pytest.mark.parametrize("fault", ["full", "failing_syncs"])
def test_write_that_cannot_be_stored_is_never_applied(fault):
    sim, machine = standalone()
    write(sim, machine)
    node = machine.node
    setattr(machine.disk, fault, True)

    with pytest.raises(Fatal, match="cannot store the transaction log"):
        in_turn(machine, node.write)
        sim.run_for(100)

    assert node.zxids == [1]
    setattr(machine.disk, fault, False)
    assert machine.boot().node.zxids[0] == 1


def test_snapshots_follow_the_size_limit_too():
    sim, machine = standalone(snap_size_limit_bytes=2000)
    write(sim, machine, body=bytes(2000))

    sim.run_until(lambda: len(files(machine, "snapshot")) == 2, 100)


def test_logs_go_to_the_log_directory_and_a_mix_up_is_named():
    _, machine = stopped_with(5, snap_count=4, data_log_dir="/log")
    assert not files(machine, "log") and not files(machine, "snapshot", "/log/version-2")
    assert len(machine.boot().node.txns) == 5

    machine.kill()
    machine.disk.rename("/log/version-2/log.1", f"{FOLDER}/log.1")
    with pytest.raises(Fatal, match=r"log\.1 is in the wrong folder"):
        machine.boot()


def test_autopurge_keeps_enough_to_recover_from_each_retained_snapshot():
    sim, machine = standalone(snap_count=4, purge_interval_hours=1)
    for _ in range(30):
        write(sim, machine)
        sim.run_for(40)
    logs_before = len(files(machine, "log"))
    sim.run_for(3_600_000)
    snapshots = files(machine, "snapshot")
    assert len(snapshots) == 3 and len(files(machine, "log")) <= 4 < logs_before

    for snapshot in reversed(snapshots):
        machine.kill()
        assert machine.boot().node.zxids == list(range(1, 31))
        machine.disk.remove(snapshot)


@pytest.mark.parametrize(
    "contents",
    [
        {"currentEpoch": None},
        {"acceptedEpoch": None},
        {"currentEpoch": b"0", "acceptedEpoch": b"0"},
    ],
)
def test_epoch_files_that_lag_behind_the_log_are_brought_level(contents):
    sim, machines = ensemble()
    write(sim, settled_leader(sim, machines))
    sim.run_for(20)
    machine = machines[0]
    machine.kill()
    for name, content in contents.items():
        machine.disk.remove(f"{FOLDER}/{name}")
        if content:
            machine.disk.put(f"{FOLDER}/{name}", content)

    machine.boot()

    assert machine.disk.read(f"{FOLDER}/currentEpoch") == b"1"
    assert machine.disk.read(f"{FOLDER}/acceptedEpoch") == b"1"


def test_garbled_epoch_file_is_named():
    _, (machine, *_) = ensemble()
    machine.kill()
    machine.disk.put(f"{FOLDER}/currentEpoch", b"1x")

    with pytest.raises(Damaged, match="currentEpoch"):
        machine.boot()


def test_member_whose_data_was_removed_does_not_win_on_its_old_epoch():
    sim, (first, second, third) = ensemble()
    written = write(sim, settled_leader(sim, [first, second, third]))
    sim.run_for(20)
    first.kill()
    second.kill()
    settled_leader(sim, [second.boot(), third])
    second.kill()
    third.kill()
    for path in files(third, "log") + files(third, "snapshot"):
        third.disk.remove(path)

    assert settled_leader(sim, [first.boot(), third.boot()]).node.zxids == written
