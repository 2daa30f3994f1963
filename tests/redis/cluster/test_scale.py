"""How gossip traffic and convergence grow. It prints the figures of docs/redis-cluster.md."""

import os

import pytest

from tests.redis.cluster.harness import PORT, ClusterSim, topology

TIMEOUT_MS = 5000
SIZES = [6, 24, 50, 100] if "SEEDS" in os.environ else [12]


def messages(sim):
    return sum(sum(machine.node.cluster.bus.sent.values()) for machine in sim.running())


def time_until(sim, is_true_of, machines):
    began_ms = sim.now_ms
    while not all(is_true_of(topology(machine)) for machine in machines):
        assert sim.now_ms - began_ms < 3 * TIMEOUT_MS, sim.describe()
        sim.run_for(1)
    return sim.now_ms - began_ms


@pytest.mark.simulation
@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
@pytest.mark.parametrize("size", SIZES)
def test_a_large_cluster_hears_of_a_failover_at_once(size, sync):
    sim = ClusterSim(shards=size // 2, sync=sync, cluster_node_timeout=TIMEOUT_MS, hz=1)
    sim.run_for(2000)
    sent, carried = messages(sim), sim.bytes_carried
    sim.run_for(4000)
    sent, carried = (messages(sim) - sent) / 4 / size, (sim.bytes_carried - carried) / 4 / size

    sim.masters[0].kill()
    heir = sim.ids[sim.replicas[0][0]]
    failover_ms = (
        time_until(sim, lambda view: view.owners[0].id == heir, sim.running()) - TIMEOUT_MS
    )

    members, newcomer = sim.running(), sim.add_node()
    sim.call(newcomer, "CLUSTER", "MEET", members[0].ip, PORT)
    join_ms = time_until(sim, lambda view: view.find(sim.ids[newcomer]), members)

    print(f"{size} nodes: each sends {sent:.0f} messages and {carried / 1000:.0f} kB a second")
    print(f"all know of a failover {failover_ms} ms after the timeout, of a join in {join_ms} ms")
    assert 0 < failover_ms < 150 and join_ms < 150
    assert sent <= 110
