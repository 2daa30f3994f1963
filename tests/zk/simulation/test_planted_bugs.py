"""The storms can fail: each planted bug breaks a guarantee in some seed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.zk.simulation.planted import BUGS

pytestmark = pytest.mark.simulation

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("name", BUGS)
def test_planted_bug_is_caught(name, tmp_path):
    bug = BUGS[name]
    # Without compiled modules, which would be imported in place of the edited source.
    shutil.copytree(ROOT / "mini_zk", tmp_path / "mini_zk", ignore=shutil.ignore_patterns("*.so"))
    for package in ("servers", "tests", "compat_tests"):
        (tmp_path / package).symlink_to(ROOT / package)
    target = tmp_path / "mini_zk" / bug.file
    source = target.read_text()
    assert source.count(bug.right) == 1, "the code has changed, so plant this bug anew"
    target.write_text(source.replace(bug.right, bug.wrong))

    command = [sys.executable, "-m", "tests.zk.simulation.planted", str(bug.shape)]
    hunt = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    print(hunt.stdout)
    assert hunt.stdout.startswith("seed "), hunt.stderr
