"""Runs many seeds of a storm, without paying for its start-up each time.

A storm is built from a shape, which is the seed modulo `SHAPES`, and then `run(seed)` does the
rest. Each seed runs in a forked copy of its shape, and so exactly as it would alone.
"""

import gc
import os
import pickle
from collections import defaultdict

SHAPES = 420


def chosen_seeds(default):
    """`SEEDS` of them from `FIRST_SEED` on, or `SEED` alone."""
    if "SEED" in os.environ:
        return [int(os.environ["SEED"])]
    first = int(os.environ.get("FIRST_SEED", 0))
    return range(first, first + int(os.environ.get("SEEDS", default)))


def sweep(build, seeds):
    """Return what each seed's run returned. If any fails, replay the first to raise its error."""
    if len(seeds) == 1:
        return [replay(build, seeds[0])]
    results = dict(outcomes(build, seeds))
    failed = sorted(seed for seed, result in results.items() if isinstance(result, Failure))
    if failed:
        print(f"{len(failed)} of {len(seeds)} seeds failed: {failed[:50]}")
        replay(build, failed[0])
        raise AssertionError(f"seed {failed[0]} does not replay: {results[failed[0]]}")
    return list(results.values())


def replay(build, seed):
    """Run one seed in this process, and print its whole trace."""
    storm = build(seed % SHAPES)
    try:
        return storm.run(seed)
    except Exception as error:
        error.add_note(f"Replay with SEED={seed}")
        raise
    finally:
        print("\n".join(storm.sim.trace))


class Failure(str):
    pass


def outcomes(build, seeds):
    """Yield each seed with its result or `Failure`."""
    by_shape = defaultdict(list)
    for seed in seeds:
        by_shape[seed % SHAPES].append(seed)
    for shape, (*others, last) in by_shape.items():
        storm = build(shape)
        for seed in others:
            yield seed, _in_a_copy(storm, seed)
        yield last, _outcome(storm, last)


def _outcome(storm, seed):
    try:
        return storm.run(seed)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}".splitlines()[0])


def _in_a_copy(storm, seed):
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            gc.disable()
            os.write(writing, pickle.dumps(_outcome(storm, seed)))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else Failure("the run ended without an outcome")
