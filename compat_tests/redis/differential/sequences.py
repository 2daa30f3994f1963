"""Turns a seed into steps. A step is a few commands that only make sense together."""

import random
import re

from compat_tests.redis.differential.exclusions import is_excluded
from compat_tests.redis.differential.scripts import RELAYS
from compat_tests.redis.differential.templates import FAMILIES
from compat_tests.redis.differential.words import JUNK, WORDS

CLOSERS = {"[": "]", "{": "}", "(": ")", "<": ">"}
BLOCKING = re.compile(rb"B[LRZ]|XREAD")


class Dice(random.Random):
    """Also counts, so that a sequence's stream ids can rise."""

    steps = 0

    def next_step(self):
        self.steps += 1
        return self.steps


def parse(tokens, closer=None):
    """The alternatives up to `closer`: lists of words and of (bracket, alternatives)."""
    alternatives = [[]]
    for token in tokens:
        if token == closer:
            break
        if token == "|":
            alternatives.append([])
        else:
            nested = token in CLOSERS
            alternatives[-1].append((token, parse(tokens, CLOSERS[token])) if nested else token)
    return alternatives


def expand(alternatives, rng):
    words = []
    for item in rng.choice(alternatives):
        if isinstance(item, str):
            word = str(WORDS[item](rng)) if item in WORDS else item.removeprefix("'")
            words.append(None if item == ";" else word.encode("latin-1"))
            continue
        bracket, inner = item
        times = {"[": rng.randint(0, 1), "{": 1}.get(bracket, rng.randint(1, 4))
        if bracket == "<":
            words.append(b"%d" % times)
        for _ in range(times):
            words += expand(inner, rng)
    return words


class Template:
    def __init__(self, line):
        weight, fixed, body = re.fullmatch(r"\s*(?:(\d)x )?(! )?(.*)", line).groups()
        self.weight = int(weight or 1)
        self.fixed = bool(fixed)
        self._tree = parse(iter(re.findall(r"[\[\]{}]|[^\s\[\]{}]+", body)))

    def commands(self, rng):
        commands = [[]]
        for word in expand(self._tree, rng):
            if word is None:
                commands.append([])
            else:
                commands[-1].append(word)
        return commands


TEMPLATES = {
    family: [Template(line) for line in lines.strip().splitlines()]
    for family, lines in FAMILIES.items()
}


def damage(command, rng):
    """Make one of the mistakes that a caller could."""
    junk = rng.choice(JUNK).encode()
    at = rng.randint(1, len(command))
    before, after = command[:at], command[at:]
    return rng.choice(
        [
            before,
            before + after[1:],
            [*before, junk, *after],
            [*before, junk, *after[1:]],
            [*before, junk, *after[1:]],
            before + after[:2] + after,
            [word.lower() if word.isalpha() else word for word in command],
        ]
    )


def transaction(commands):
    return [[b"MULTI"], *commands, [b"EXEC"]]


def make_step(templates, rng):
    [template] = rng.choices(templates, [template.weight for template in templates])
    commands = template.commands(rng)
    if template.fixed:
        return commands
    [command] = commands
    if is_excluded(command):
        return make_step(templates, rng)
    damaged = damage(command, rng)
    if rng.random() < 0.2 and not is_excluded(damaged):
        command = damaged
    if BLOCKING.match(command[0].upper()):
        # Damage may have left a long timeout; a transaction never waits.
        return transaction([command]) if command is damaged or rng.random() < 0.8 else [command]
    roll = rng.random()
    if roll < 0.05:
        return [[b"EVAL", rng.choice(RELAYS), b"0", *command]]
    if roll < 0.1:
        others = [template for template in templates if not template.fixed]
        [other] = rng.choice(others).commands(rng)
        return transaction([command] if is_excluded(other) else [command, other])
    return [command]


def make_steps(seed, count=250, families=None):
    """Steps from a few families at a time, so that each key lives long enough to grow."""
    rng = Dice(seed)
    chosen = families or rng.sample(sorted(FAMILIES), rng.choice([1, 2, 3, len(FAMILIES)]))
    templates = [template for family in chosen for template in TEMPLATES[family]]
    return [
        make_step(TEMPLATES["keys"] if rng.random() < 0.1 else templates, rng) for _ in range(count)
    ]
