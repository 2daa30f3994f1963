"""The record of a topology's nodes, by which a later one resumes its data."""

import json
import os
from pathlib import Path
from typing import Any, Final, NamedTuple

from servers.lab.errors import LabError

_FILE_NAME: Final = "layout.json"


class Layout(NamedTuple):
    shape: dict[str, Any]  # The class and the arguments that it was made with.
    nodes: dict[str, list[int]]  # Each one's ports, by name.
    unfinished: list[str] | None = None  # Until a first start succeeds: the folders that it made.


def read_layout(folder: Path) -> Layout | None:
    path = folder / _FILE_NAME
    try:
        return Layout(**json.loads(path.read_text()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise LabError(f"{path} is damaged: {error}") from None


def write_layout(folder: Path, layout: Layout) -> None:
    draft = folder / f"{_FILE_NAME}.tmp"
    with draft.open("w") as file:
        json.dump(layout._asdict(), file, indent=2)
        file.flush()
        os.fsync(file)
    draft.replace(folder / _FILE_NAME)
