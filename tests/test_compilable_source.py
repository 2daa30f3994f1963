"""Code that works interpreted, and that mypyc compiles into something else."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def names_caught_as_two_types(source):
    """mypyc gives the name the first type, so the second clause raises `TypeError`."""
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef):
            types = defaultdict(set)
            for clause in ast.walk(function):
                if isinstance(clause, ast.ExceptHandler) and clause.name:
                    types[clause.name].add(ast.unparse(clause.type))
            yield from (f"{function.name}: {name}" for name in types if len(types[name]) > 1)


def test_the_search_finds_a_reused_name():
    source = "def f():\n try: pass\n except KeyError as e: pass\n except OSError as e: pass"
    assert list(names_caught_as_two_types(source)) == ["f: e"]


@pytest.mark.parametrize("package", ["servers", "cluster_redis", "mini_zk"])
def test_no_function_catches_two_types_under_one_name(package):
    found = [
        f"{path}, {place}"
        for path in (ROOT / package).rglob("*.py")
        for place in names_caught_as_two_types(path.read_bytes())
    ]
    assert found == []
