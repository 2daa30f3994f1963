"""Small measurements that both servers' suites use."""

import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor


def seconds_taken(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def resident_mb(node):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(node.pid)])) / 1024


def longest_waits(probe, work):
    """The 99th percentile and the longest of `probe`'s times while `work` runs, in ms."""
    waits = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done() or len(waits) < 2:
            waits.append(1000 * seconds_taken(probe))
            time.sleep(0.001)
        working.result()
    return statistics.quantiles(waits, n=100, method="inclusive")[-1], max(waits)


def repeat_for(seconds, step):
    """Steps a second."""
    started, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        step()
        steps += 1
    return steps / elapsed
