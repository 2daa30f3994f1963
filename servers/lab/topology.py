"""What every topology has: a life cycle, network faults and a clock."""

import os
import shutil
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Generic, Self, TypeAlias, TypeVar

from servers.core.faults import CUT
from servers.lab.arguments import milliseconds, require_at_least
from servers.lab.errors import LabError, expect
from servers.lab.layout import Layout, read_layout, write_layout
from servers.lab.node import Node
from servers.lab.site import Site
from servers.lab.status import NodeStatus
from servers.lab.timeline import Event, Timeline
from servers.lab.waiting import DEFAULT_TIMEOUT, wait_for
from servers.lab.wiring import CLIENTS, Outside

N = TypeVar("N", bound=Node)
Side: TypeAlias = Node | Outside | Iterable[Node | Outside]
Settings: TypeAlias = Mapping[str, object]
# A node's name, its ports' distances from its first, and that first port unless any will do.
Seat: TypeAlias = tuple[str, Sequence[int], int | None]


def _members(side: Side) -> list[Node | Outside]:
    return [side] if isinstance(side, Node | Outside) else list(side)


def _name(member: Node | Outside) -> str:
    return member.name if isinstance(member, Node) else member.value


class Topology(ABC, Generic[N]):
    """Nodes that start and stop together. Use it in a `with`, or call `start` and `stop`.

    With a `folder`, data outlives the topology and the next one resumes it. `real` runs the real
    servers: all of them, or one flag for each node.
    """

    def __init__(
        self,
        shape: Mapping[str, object],
        config: Settings | None,
        port: int | None,
        folder: str | os.PathLike[str] | None,
        real: bool | Sequence[bool],
    ) -> None:
        if port is not None:
            require_at_least(1, port=port)
        self.nodes: list[N] = []
        self.config = dict(config or {})
        self._shape: dict[str, object] = {"topology": type(self).__name__, **shape, "port": port}
        self._first_port = port
        self._kept_folder = None if folder is None else Path(folder).resolve()
        self._real = real
        self._timeline = Timeline()
        self._running_site: Site | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._running_site is not None

    def start(self) -> Self:
        """Start every node, and return once the topology is healthy."""
        if self._running_site is not None:
            raise LabError("this topology is already running")
        self._running_site = Site(self._kept_folder, self._timeline)
        self.nodes = []
        try:
            resumed = self._place_nodes()
            self._boot(resumed)
        except BaseException:
            self._shut_down(signal.SIGKILL)
            raise
        return self

    def stop(self) -> None:
        """End every process. Without a `folder`, delete the data too."""
        self._shut_down(signal.SIGKILL if self._kept_folder is None else signal.SIGTERM)

    def reset(self) -> None:
        """Return to a healthy, empty topology on the same ports, and close clients made here."""
        site = self._site
        self.set_aside()
        if site.clock_offset_ms:
            self._set_clock_offset(0)
        if site.disturbed or not all(node.awake for node in self.nodes) or not self._empty():
            self._start_afresh()
        self._timeline.clear()

    def set_aside(self) -> None:
        """Close the clients made here, at once. The topology is of no use until `reset`."""
        if self._holds_up_clients():
            self._end_nodes(signal.SIGKILL)
        self.close_clients()

    def close_clients(self) -> None:
        """Close every client that the topology or its nodes have made."""
        self._site.close_clients()

    def node(self, name_or_port: str | int) -> N:
        for node in self.nodes:
            if str(name_or_port) in (node.name, str(node.port)):
                return node
        names = ", ".join(node.name for node in self.nodes)
        raise LabError(f"no node is called {name_or_port}; there are {names}")

    def events(self) -> list[Event]:
        """The faults given so far, and the steps of elections and failovers, oldest first."""
        return self._timeline.events()

    def status(self) -> list[NodeStatus]:
        return [node.status() for node in list(self.nodes)]

    def wait_healthy(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait until the nodes that are awake agree, serve everything and have caught up."""
        wait_for("a healthy topology", self._check_healthy, timeout)

    def isolate(self, node: N) -> None:
        """Cut a node off from all other nodes. Its clients still reach it."""
        self.partition(node, [other for other in self.nodes if other is not node])

    def partition(self, side_a: Side, side_b: Side, one_way: bool = False) -> None:
        """Hold back all bytes between two sides, or only those from `side_a`, until `heal`.

        A side is a node, `CLIENTS`, or a list of these.
        """
        self._disturb_links(side_a, side_b, CUT, one_way)

    def delay(self, side_a: Side, side_b: Side, seconds: float, one_way: bool = False) -> None:
        """Make bytes between two sides take this long in each direction, until `heal`."""
        self._disturb_links(side_a, side_b, milliseconds(seconds), one_way)

    def heal(self) -> None:
        """Undo every partition and delay. What was held back now arrives."""
        if self._site.wiring.delays:
            self._site.wiring.delays.clear()
            self._site.note_fault("", "network healed")
            self._send_faults()

    def link_faults(self) -> dict[tuple[str, str], float | None]:
        """By the names of source and target: the delay in seconds, or None where it is cut."""
        delays = self._site.wiring.delays.copy()
        return {ends: None if ms == CUT else ms / 1000 for ends, ms in delays.items() if ms}

    def advance_clock(self, seconds: float) -> None:
        """Move forward the clock by which data expires. Timeouts between nodes do not notice."""
        step_ms = milliseconds(seconds)
        for node in self.nodes:
            node.require_ours("advance_clock")
        self._timeline.add("", "fault", f"clock advanced by {seconds:g} s")
        self._set_clock_offset(self._site.clock_offset_ms + step_ms)

    def fail_command(self, command: str, error: str) -> None:
        """`Node.fail_command` on every node that holds data and is awake."""
        for node in self._command_targets():
            node.fail_command(command, error)

    def stall_command(self, command: str, seconds: float) -> None:
        for node in self._command_targets():
            node.stall_command(command, seconds)

    def clear_command_faults(self) -> None:
        for node in self.nodes:
            node.clear_command_faults()

    @abstractmethod
    def _seats(self) -> list[Seat]:
        """The nodes of a fresh topology."""

    @abstractmethod
    def _make_node(self, name: str, ports: list[int], real: bool) -> N: ...

    @abstractmethod
    def _configure(self) -> None:
        """Write every node's config file."""

    @abstractmethod
    def _check_healthy(self) -> None:
        """Raise `NotYet` unless it is."""

    @abstractmethod
    def _empty(self) -> bool:
        """Delete all data. False if that does not restore the state in which it started."""

    def _launch_order(self) -> list[list[N]]:
        return [self.nodes]

    def _data_nodes(self) -> list[N]:
        return self.nodes

    def _form(self) -> None:
        """Introduce fresh nodes to each other."""

    def _on_started(self) -> None:
        """Called whenever the topology has become healthy from a start."""

    @property
    def _site(self) -> Site:
        if self._running_site is None:
            raise LabError("this topology is not running; call start(), or use it in a `with`")
        return self._running_site

    def _awake(self) -> list[N]:
        return [node for node in self.nodes if node.awake]

    def _command_targets(self) -> list[N]:
        targets = [node for node in self._data_nodes() if node.awake]
        expect(targets, "no node is awake")
        return targets

    def _require_member(self, node: object) -> None:
        if node not in self.nodes:
            raise LabError(f"{node!r} is not a node of this topology")

    def _reachable_from(self, origin: N) -> list[N]:
        return [node for node in self._awake() if self._site.wiring.joins(origin.name, node.name)]

    def _check_joined(self, one: N, other: N) -> None:
        """The nodes themselves notice a cut only after a timeout."""
        joined = self._site.wiring.joins(one.name, other.name)
        expect(joined, f"the link between {one.name} and {other.name} is cut")

    def _port_at(self, distance: int) -> int | None:
        return None if self._first_port is None else self._first_port + distance

    def _seat_node(self, seat: Seat, real: bool) -> N:
        name, offsets, first = seat
        if first is None:
            ports = self._site.ports.claim_free(offsets)
        else:
            ports = [first + offset for offset in offsets]
            self._site.ports.claim(ports)
        node = self._make_node(name, ports, real)
        self.nodes.append(node)
        return node

    def _add_node(self, prefix: str, offsets: Sequence[int]) -> N:
        """Seat one more node beside those that run, for the caller to configure and launch."""
        used = [*self._site.ports_by_name, *(name for name, _, _ in self._seats())]
        number = 1 + max(int(name.partition("-")[2]) for name in used if name.startswith(prefix))
        seat = (f"{prefix}-{number}", offsets, self._port_at(number - 1))
        node = self._seat_node(seat, self._real is True)
        self._site.note_fault(node.name, "added")
        self._save_layout()
        return node

    def _retire(self, node: N) -> None:
        self._site.note_fault(node.name, "removed")
        node.retired = True
        node.send_signal(signal.SIGKILL)
        node.reap()
        self.nodes.remove(node)
        shutil.rmtree(node.folder)
        self._save_layout()

    def _save_layout(self, unfinished: list[str] | None = None) -> None:
        if self._kept_folder is not None:
            ports = {node.name: node.ports for node in self.nodes}
            write_layout(self._kept_folder, Layout(self._shape, ports, unfinished))

    def _place_nodes(self) -> bool:
        """Make the nodes and claim their ports. True if they resume earlier data."""
        layout = read_layout(self._site.folder)
        if layout is not None and layout.unfinished is not None:
            for name in layout.unfinished:
                with suppress(FileNotFoundError):
                    shutil.rmtree(self._site.folder / name)
            layout = None
        seats = self._seats() if layout is None else self._saved_seats(layout)
        reals = [self._real] * len(seats) if isinstance(self._real, bool) else self._real
        if len(reals) != len(seats):
            raise ValueError(f"real has {len(reals)} flags for {len(seats)} nodes")
        for seat, real in zip(seats, reals, strict=True):
            self._seat_node(seat, real)
        return layout is not None

    def _saved_seats(self, layout: Layout) -> list[Seat]:
        for name, asked in self._shape.items():
            if layout.shape.get(name) != asked:
                raise LabError(
                    f"{self._site.folder} holds data made with {name}={layout.shape.get(name)},"
                    f" not {asked}; ask for the same, use another folder, or delete this one"
                )
        return [(name, ports, 0) for name, ports in layout.nodes.items()]

    def _boot(self, resumed: bool) -> None:
        if not resumed:
            self._save_layout([node.name for node in self.nodes if not node.folder.exists()])
        self._configure()
        for wave in self._launch_order():
            for node in wave:
                node.launch()
            for node in wave:
                node.wait_started()
        if not resumed:
            self._form()
        wait_for("the topology to start", self._check_started)
        self._save_layout()
        self._on_started()
        self._site.disturbed = False

    def _check_started(self) -> None:
        for node in self.nodes:
            if not node.running:
                raise LabError(f"{node.name} exited. {node.describe_log()}")
        self._check_healthy()

    def _start_afresh(self) -> None:
        site = self._site
        self._end_nodes(signal.SIGKILL)
        for node in self.nodes:
            shutil.rmtree(node.folder)
        site.wiring.delays.clear()
        self._reseat_nodes()
        self._boot(resumed=False)

    def _reseat_nodes(self) -> None:
        """Undo additions and removals. Callers keep hold of nodes, so the rest stay as they are."""
        site, real = self._site, self._real is True
        seats = {seat[0]: seat for seat in self._seats()}
        for name in site.ports_by_name.keys() - seats.keys():
            site.ports.release(site.ports_by_name.pop(name))
        known = {node.name: node for node in self.nodes}
        self.nodes = []
        for name, seat in seats.items():
            if name in known:
                self.nodes.append(known.pop(name))
            elif name in site.ports_by_name:
                self.nodes.append(self._make_node(name, site.ports_by_name[name], real))
            else:
                self._seat_node(seat, real)  # It was removed before the folder was resumed.
        for node in known.values():
            node.retired = True

    def _holds_up_clients(self) -> bool:
        return bool(self.link_faults()) or any(node.paused for node in self.nodes)

    def _end_nodes(self, how: signal.Signals) -> None:
        # A ZooKeeper client waits seconds for the answer to its goodbye, unless its server goes.
        if not self._holds_up_clients():
            self._close_all_clients()
        for node in self.nodes:
            node.send_signal(how)
        for node in self.nodes:
            node.reap()
        self._close_all_clients()

    def _close_all_clients(self) -> None:
        """Also those that the topology keeps open for itself."""
        self.close_clients()

    def _shut_down(self, how: signal.Signals) -> None:
        site = self._running_site
        if site is not None:
            for node in self.nodes:
                node.retired = True
            try:
                self._end_nodes(how)
            finally:
                self._running_site = None
                site.close()

    def _disturb_links(self, side_a: Side, side_b: Side, delay_ms: int, one_way: bool) -> None:
        sources, targets = _members(side_a), _members(side_b)
        for member in sources + targets:
            if member is not CLIENTS:
                self._require_member(member)
                member.require_ours("a network fault")
        if all(source is target for source in sources for target in targets):
            raise LabError("no link joins those sides; for a node's clients, name them as a side")
        from_names, to_names = list(map(_name, sources)), list(map(_name, targets))
        self._site.wiring.set(from_names, to_names, delay_ms)
        if not one_way:
            self._site.wiring.set(to_names, from_names, delay_ms)
        effect = "cut" if delay_ms == CUT else f"delayed by {delay_ms} ms"
        ends = f"{', '.join(from_names)} {'to' if one_way else 'and'} {', '.join(to_names)}"
        self._site.note_fault("", f"links {effect} {'from' if one_way else 'between'} {ends}")
        self._send_faults()

    def _send_faults(self) -> None:
        for node in self.nodes:
            node.order("set_faults", self._site.faults_of(node.name))

    def _set_clock_offset(self, offset_ms: int) -> None:
        self._site.clock_offset_ms = offset_ms
        for node in self.nodes:
            node.order("set_clock_offset", offset_ms)
