"""Measuring ours and the real server in turn, and reporting the ratio."""

import statistics
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Row:
    suite: str
    name: str
    unit: str
    ours: list[float]
    real: list[float]

    @property
    def ratios(self):
        return [ours / real for ours, real in zip(self.ours, self.real, strict=True)]

    @property
    def ratio(self):
        return statistics.median(self.ratios)

    def __str__(self):
        ours, real = (_figure(statistics.median(values)) for values in (self.ours, self.real))
        spread = f"({min(self.ratios):.2f}-{max(self.ratios):.2f})"
        return f"{self.name:<46}{ours:>10}{real:>10} {self.unit:<4}{self.ratio:>6.2f}x {spread}"


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@contextmanager
def both(topology, *arguments, **options):
    """Ours and the real one, with the same settings."""
    with (
        topology(*arguments, **options) as ours,
        topology(*arguments, **options, real=True) as real,
    ):
        yield ours, real


class Comparison:
    def __init__(self, rounds, seconds, name_filter):
        self.rounds = rounds
        self.seconds = seconds  # Of one measurement of a rate.
        self.rows = []
        self._name_filter = name_filter
        self._suite = ""

    def run(self, name, suite):
        self._suite = name
        print(f"\n{name}: {suite.__doc__}\n{'':<46}{'ours':>10}{'real':>10}{'ours/real':>14}")
        suite(self)

    def wants(self, name):
        return self._name_filter.lower() in name.lower()

    def compare(self, name, unit, pair, measure, rounds=None):
        """`measure` takes one of the pair and returns a figure."""
        self.compare_many({name: unit}, pair, lambda subject: [measure(subject)], rounds)

    def compare_many(self, units_by_name, pair, measure, rounds=None):
        """`measure` returns a figure for each name. The two take turns at going first."""
        if not any(map(self.wants, units_by_name)):
            return
        results = ([], [])
        for number in range(rounds or self.rounds):
            for side in (number % 2, 1 - number % 2):
                results[side].append(measure(pair[side]))
        for column, (name, unit) in enumerate(units_by_name.items()):
            ours, real = ([figures[column] for figures in side] for side in results)
            self.rows.append(Row(self._suite, name, unit, ours, real))
            print(self.rows[-1], flush=True)

    @contextmanager
    def summarised(self, title):
        first = len(self.rows)
        yield
        ratios = [row.ratio for row in self.rows[first:]]
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"  {title}: geometric mean {mean:.2f}x, lowest {min(ratios):.2f}x", flush=True)
