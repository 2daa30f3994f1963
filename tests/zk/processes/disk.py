"""Makes the disk of a real process fail."""

import os
import resource

import pytest

from tests.failing_disk import FAILING_SYNC

needs_linux = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
_SWITCH = "fsync-fails"


def allow_sync_failures(folder, monkeypatch):
    """For the nodes that are started afterwards, each of which runs in a folder of its own."""
    (folder / "sitecustomize.py").write_text(FAILING_SYNC.format(switch=_SWITCH))
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def fail_syncs(node):
    (node.folder / _SWITCH).touch()


def fill_disk(node, room=0):
    """No file of this process can be written beyond `room` bytes."""
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))


def mend_and_restart(node):
    (node.folder / _SWITCH).unlink(missing_ok=True)
    node.restart()


def newest(node, kind):
    files = node.data_folder.glob(f"version-2/{kind}.*")
    return max(files, key=lambda path: int(path.suffix[1:], 16))


def flip_a_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
