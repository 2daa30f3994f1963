"""A launcher's state, for a terminal."""

from typing import Any, Final

from rich import box
from rich.console import Console
from rich.table import Table

_STATE_STYLES: Final = {"running": "green", "paused": "yellow"}


def print_addresses(state: dict[str, Any]) -> None:
    for topology in state["topologies"]:
        ports = " ".join(str(node["port"]) for node in topology["nodes"])
        print(f"{topology['title']} is serving on {ports}\n    {topology['connect']}")
    print(f"Dashboard: {state['dashboard']}", flush=True)


def print_status(state: dict[str, Any]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # A pipe should get whole cells.
    for topology in state["topologies"]:
        console.print(_table(topology))
        for link in topology["links"]:
            effect = "cut" if link["delay"] is None else f"delayed by {link['delay']:g} s"
            print(f"{link['source']} to {link['target']}: {effect}")
        print()
    print(f"Dashboard: {state['dashboard']}")


def _table(topology: dict[str, Any]) -> Table:
    is_redis = topology["server"] == "redis"
    table = Table(
        title=topology["title"],
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    figures = ["offset", "lag", "keys", "slots"] if is_redis else ["zxid", "lag", "znodes"]
    for heading in ["node", "port", "state", "role", "epoch", *figures]:
        table.add_column(heading, overflow="fold")
    for node in topology["nodes"]:
        position = node["position"]
        cells = [
            node["name"],
            node["port"],
            f"[{_STATE_STYLES.get(node['state'], 'red')}]{node['state']}",
            f"{node['role']} of {node['follows']}" if node["follows"] else node["role"],
            node["epoch"],
            position if is_redis or position is None else hex(position),
            node["lag"],
            node["entries"],
        ]
        if is_redis:
            cells.append(" ".join(f"{first}-{last}" for first, last in node["slots"]))
        table.add_row(*("" if cell is None else str(cell) for cell in cells))
    return table
