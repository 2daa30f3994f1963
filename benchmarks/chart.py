"""Draw what `run.py all --json FILE` measured. It needs the `chart` extra."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from comparison import Row
from matplotlib import pyplot

# A bar's label, and the suite and the end of the names of the rows whose mean it shows.
REDIS = [
    ("Core commands", "redis-core", "depth 1"),
    ("Core commands, pipelined", "redis-core", "depth 16"),
    ("Other commands, pipelined", "redis-families", ""),
    ("Memory, a million keys", "redis-million", "memory, filled"),
    ("Failover", "failover", "timeout 1 s"),
    ("Starting a cluster", "start-up", "RedisCluster"),
]
ZOOKEEPER = [
    ("Three nodes", "zk", "depth 1"),
    ("Three nodes, pipelined", "zk", "depth 16"),
    ("Standalone", "zk-standalone", "depth 1"),
    ("Standalone, pipelined", "zk-standalone", "depth 16"),
    ("Memory, a million znodes", "zk-million", "memory, filled"),
    ("Failover", "failover", "leader"),
    ("Starting an ensemble", "start-up", "ZooKeeperEnsemble"),
]
_TICKS = [0.5, 1, 2, 5, 10, 20, 50]


def advantage(rows, suite, ending):
    chosen = [row for row in rows if row.suite == suite and row.name.endswith(ending)]
    return geometric_mean(row.ratio if row.unit == "/s" else 1 / row.ratio for row in chosen)


def draw(axes, title, bars, rows):
    values = [advantage(rows, suite, ending) for _, suite, ending in bars]
    colours = ["#0b8573" if value >= 1 else "#c2571a" for value in values]
    widths = [value - 1 for value in values]
    drawn = axes.barh([label for label, _, _ in bars], widths, left=1, color=colours)
    axes.bar_label(drawn, [f"{value:.2f}x" for value in values], padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.33, 80))
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set_xticks(_TICKS, [f"{tick}x" for tick in _TICKS])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path, nargs="+")
    parser.add_argument("--output", default="docs/images/performance.png")
    options = parser.parse_args()
    rows = [Row(**row) for path in options.measurements for row in json.loads(path.read_text())]
    figure, (upper, lower) = pyplot.subplots(2, sharex=True, figsize=(8, 5.5), layout="tight")
    draw(upper, "Beside Redis 8.8", REDIS, rows)
    draw(lower, "Beside ZooKeeper 3.8", ZOOKEEPER, rows)
    lower.set_xlabel("How many times faster or smaller miniservers is")
    figure.savefig(options.output, dpi=110)


if __name__ == "__main__":
    main()
