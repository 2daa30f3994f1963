"""The generated parts of the compatibility page."""

import runpy
from pathlib import Path


def test_the_page_matches_the_command_table_and_the_settings():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/compatibility_page.py"))
    assert tool["PAGE"].read_text() == tool["current_page"](), (
        "run python tools/compatibility_page.py --write"
    )
