"""Time our servers beside the real ones, which `make peers` installs.

Each row is the median of some rounds in which the two take turns, with the lowest and highest ratio
in brackets. Run it with nothing else on the machine.
"""

import argparse
import json
import logging
import os
import platform
from dataclasses import asdict
from pathlib import Path

import recovery
import redis_scale
import redis_suites
import zk_suites
from comparison import Comparison

from servers import LabError
from servers.core.build import describe_build

SUITES = {
    "redis": redis_suites.set_and_get,
    "redis-core": redis_suites.core_commands,
    "redis-families": redis_suites.families,
    "redis-bulk": redis_suites.bulk,
    "redis-shapes": redis_suites.shapes,
    "redis-deployments": redis_suites.deployments,
    "redis-patterns": redis_suites.patterns,
    "redis-million": redis_scale.a_million_keys,
    "redis-flat": redis_scale.flat_cost,
    "redis-pauses": redis_scale.pauses,
    "zk": zk_suites.three_nodes,
    "zk-standalone": zk_suites.standalone,
    "zk-variety": zk_suites.variety,
    "zk-million": zk_suites.a_million_znodes,
    "failover": recovery.failover,
    "start-up": recovery.start_up,
}
HEADLINES = ["redis", "zk", "failover", "start-up"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = f"`all`, or any of {', '.join(SUITES)} (default: {' '.join(HEADLINES)})"
    parser.add_argument("suites", nargs="*", default=HEADLINES, help=choices)
    parser.add_argument("--rows", default="", help="only rows whose name has this text")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.7, help="of one measurement of a rate")
    parser.add_argument("--json", type=Path, help="also write every measurement here")
    options = parser.parse_args()
    names = list(SUITES) if options.suites == ["all"] else options.suites
    for unknown in set(names) - SUITES.keys():
        parser.error(f"there is no suite called {unknown}")

    logging.getLogger("kazoo").setLevel(logging.CRITICAL)
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"The {describe_build()} build, on {machine}")
    bench = Comparison(options.rounds, options.seconds, options.rows)
    try:
        for name in names:
            bench.run(name, SUITES[name])
    except LabError as error:
        raise SystemExit(error) from None
    finally:
        if options.json:
            options.json.write_text(json.dumps([asdict(row) for row in bench.rows], indent=1))


if __name__ == "__main__":
    main()
