"""The record of a topology's nodes, by which a later one resumes its data."""

import json
import os
from pathlib import Path
from typing import Any, Final, NamedTuple

_FILE_NAME: Final = "layout.json"


class Layout(NamedTuple):
    shape: dict[str, Any]  # The class and the arguments that it was made with.
    nodes: dict[str, list[int]]  # Each one's ports, by name.


def read_layout(folder: Path) -> Layout | None:
    path = folder / _FILE_NAME
    return Layout(**json.loads(path.read_text())) if path.exists() else None


def write_layout(folder: Path, layout: Layout) -> None:
    draft = folder / f"{_FILE_NAME}.tmp"
    with draft.open("w") as file:
        json.dump(layout._asdict(), file, indent=2)
        file.flush()
        os.fsync(file)
    draft.replace(folder / _FILE_NAME)
