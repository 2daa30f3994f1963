"""Every release must open these data directories, each left by a killed node of the one named."""

from pathlib import Path

import pytest

from tests.zk.simulation.world import World

RELEASES = sorted(folder.parent for folder in Path(__file__).parent.glob("*/version-2"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_data_directory_of_a_release_opens_and_is_passed_on(release):
    world = World(0, refereed=False)
    keeper, empty, _ = world.servers
    for machine in world.servers:
        machine.kill()
    for file in (release / "version-2").iterdir():
        keeper.disk.put(f"/data/version-2/{file.name}", file.read_bytes())
    keeper.boot()
    empty.boot()

    assert world.settle() is keeper
    assert keeper.node.service.ensemble.status().epoch == 3
    for machine in (keeper, empty):
        database = machine.node.service.database
        for top in (b"/snapshotted", b"/logged"):
            node = {
                path[len(top) :]: each
                for path, each in database.tree.nodes.items()
                if path.startswith(top)
            }
            assert {path: each.data for path, each in node.items()} == {
                b"": b"changed",
                "/zoë".encode(): None,
                b"/job-0000000001": b"first",
                b"/lock": b"held",
                b"/private": b"secret",
            }
            assert (node[b""].version, node[b""].creations) == (1, 5)
            assert node[b"/lock"].owner in database.sessions
            assert b"owner:" in node[b"/private"].acl.encoded
