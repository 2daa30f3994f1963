"""A session's end reaches every server, whenever one of them fails."""

import pytest

from tests.zk.simulation.world import World


def ephemerals(machine):
    return [path for path, node in machine.node.service.database.tree.nodes.items() if node.owner]


@pytest.mark.parametrize("kept", [0, 500], ids=["SNAP", "DIFF"])
@pytest.mark.parametrize("delay_ms", range(0, 16, 2))
def test_follower_that_drops_out_during_a_close_does_not_keep_the_ephemeral(delay_ms, kept):
    world = World(2, commitLogCount=kept)
    leader, follower = world.settle(), world.followers()[0]
    client = world.client(leader)
    client.call(client.create, b"/e", b"e", ephemeral=True)
    client.close_session()
    world.sim.run_for(delay_ms)

    follower.power_cut()
    world.sim.run_for(100)
    follower.boot()
    world.settle()

    assert ephemerals(follower) == []
