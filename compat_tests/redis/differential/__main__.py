"""Send seeded random commands to our server and to real Redis, and report every difference."""

import argparse
import itertools
import sys

from compat_tests.redis.differential.sequences import make_steps
from compat_tests.redis.differential.templates import FAMILIES
from compat_tests.redis.differential.trial import explain, first_difference
from servers import RedisServer


def main():
    parser = argparse.ArgumentParser("python -m compat_tests.redis.differential", None, __doc__)
    parser.add_argument("--commands", type=int, default=1_000_000, help="how many to send")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only these")
    options = parser.parse_args()

    sent = differing = 0
    config = {"save": ""}
    with RedisServer(config=config) as ours, RedisServer(config=config, real=True) as real:
        for seed in itertools.count(options.seed):
            steps = make_steps(seed, families=options.family)
            if first_difference(ours.port, real.port, seed, steps):
                differing += 1
                print(explain(ours.port, real.port, seed, steps), end="\n\n", flush=True)
            sent += sum(map(len, steps))
            if sent >= options.commands:
                break
    print(f"{sent} commands, seeds {options.seed} to {seed}: {differing} sequences differ")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
