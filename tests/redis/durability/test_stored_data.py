"""Data that a release stored must open in every later one.

Each folder of `stored/` holds one release's files, and the commands that made them.
"""

from pathlib import Path

import pytest

from cluster_redis.resp.parser import RequestParser
from tests.redis.durability.kit import contents, restart

RELEASES = sorted(path for path in Path(__file__).with_name("stored").iterdir() if path.is_dir())


@pytest.mark.parametrize("pattern", ["dump.rdb", "appendonlydir/*"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_stored_data_opens(sim, r, release, pattern):
    parser = RequestParser()
    parser.feed((release / "commands.resp").read_bytes())
    while argv := parser.next():
        r(*argv)
    machine = sim.node(save=None, boot=False)
    for path in release.glob(pattern):
        machine.disk.put(f"/data/{path.relative_to(release)}", path.read_bytes())

    assert contents(restart(sim, machine)) == contents(r)
    assert machine.node.replication.loaded.history_id
