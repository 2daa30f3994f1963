"""The examples, and the Python in the README and the manual, run as written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SNIPPETS = {
    f"{page.name}-{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(SNIPPET.findall(page.read_text()), 1)
    # Those on the ports of `miniservers up` are run by the command line's tests.
    if "127.0.0.1:2181" not in code
}


def run(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(path, tmp_path):
    run(tmp_path, path)


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet(name, tmp_path):
    path = tmp_path / "test_snippet.py"
    path.write_text(SNIPPETS[name])
    run(tmp_path, *(["-m", "pytest"] if "def test_" in SNIPPETS[name] else []), path)
