"""`logs`: it reads the files, so it also works when nothing is up."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Final

from servers.lab.errors import LabError
from servers.lab.layout import read_layout

_FOLLOW_INTERVAL_S: Final = 0.1


def _log_paths(folder: Path, wanted: list[str]) -> dict[str, Path]:
    paths, names = {}, {}
    for part in (folder / "redis", folder / "zookeeper"):
        layout = read_layout(part)
        for name, ports in (layout.nodes if layout else {}).items():
            paths[name] = part / name / "server.log"
            names[name] = names[str(ports[0])] = name
    if not paths:
        raise LabError(f"{folder} holds no nodes; run `miniservers up`")
    for unknown in set(wanted) - names.keys():
        raise LabError(f"no node is called {unknown}; there are {', '.join(paths)}")
    return {names[name]: paths[names[name]] for name in wanted} or paths


def print_logs(folder: Path, nodes: list[str], last: int | None, follow: bool) -> None:
    # A start that failed may not have come to every node.
    paths = {name: path for name, path in _log_paths(folder, nodes).items() if path.exists()}
    with ExitStack() as stack:
        files = {name: stack.enter_context(p.open(errors="replace")) for name, p in paths.items()}
        while True:
            for name, file in files.items():
                lines = file.readlines()
                prefix = f"{name:<10} " if len(files) > 1 else ""
                for line in lines if last is None else lines[max(0, len(lines) - last) :]:
                    print(prefix + line, end="", flush=follow)
            if not follow:
                return
            last = None
            time.sleep(_FOLLOW_INTERVAL_S)
