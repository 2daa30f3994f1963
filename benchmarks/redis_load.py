"""Driving a Redis topology with redis-benchmark."""

import csv
import subprocess
from typing import NamedTuple

from redis_workloads import RANDOM_RANGE, words

from servers import RedisCluster
from servers.lab.programs import redis_tool

NO_DISK = {"save": "", "appendonly": False}
_PILOT_REQUESTS_PER_CLIENT = 400
# With --cluster, redis-benchmark notices the end of a run only four times a second.
_CLUSTER_SECONDS = 4


class Load(NamedTuple):
    per_second: float
    p99_ms: float
    max_ms: float


def command_line(topology, command, requests, *options, clients=50, depth=1, spread=RANDOM_RANGE):
    arguments = ["-p", topology.nodes[0].port, "-n", requests, "-c", clients, "-P", depth]
    if isinstance(topology, RedisCluster):
        arguments.append("--cluster")
        command = command.replace("k:", "k:{tag}:")
    arguments += ["-r", spread, "--csv", *options, *words(command)]
    return [redis_tool("redis-benchmark"), *map(str, arguments)]


def parse_load(output):
    figures = [*csv.reader(output.splitlines())][-1]
    return Load(float(figures[1]), float(figures[-2]), float(figures[-1]))


def run_load(*arguments, **options):
    line = command_line(*arguments, **options)
    return parse_load(subprocess.run(line, capture_output=True, text=True, check=True).stdout)


def throughput(topology, workload, seconds, *options, clients=50, depth=1):
    """Requests a second, on fresh data, over about `seconds`."""

    def run(requests):
        if workload.refill:
            run_load(topology, workload.refill, requests, depth=64)
        load = run_load(
            topology, workload.command, requests, *options, clients=clients, depth=depth
        )
        return load.per_second

    for node in topology.nodes:
        if node.call("ROLE")[0] == b"master":
            node.call("FLUSHALL")
    for command in workload.setup:
        run_load(topology, command, 3 * RANDOM_RANGE if "#" in command else 64, depth=64)
    least = 4 * clients * depth
    rate = run(max(least, _PILOT_REQUESTS_PER_CLIENT * min(clients, 50)))
    if isinstance(topology, RedisCluster):
        seconds = max(seconds, _CLUSTER_SECONDS)
        rate = run(int(rate * seconds))
    return run(max(least, int(rate * seconds)))


def fill(node, count, *more):
    """Store `count` small keys, each with a value of its own."""
    for start in range(0, count, 10_000):
        numbers = range(start, min(count, start + 10_000))
        node.call_all([("SET", f"key:{n:09}", f"value-{n:09}", *more) for n in numbers])
