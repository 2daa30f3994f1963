"""One server process, and the faults that it can be given."""

import os
import shutil
import signal
import socket
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Final

from servers.core.faults import CHANNEL_VARIABLE
from servers.lab.arguments import milliseconds
from servers.lab.channel import Channel
from servers.lab.errors import LabError, NotYet, UnsupportedFault, WaitTimeout
from servers.lab.ports import HOST
from servers.lab.programs import node_environment
from servers.lab.site import Site
from servers.lab.status import NodeStatus
from servers.lab.waiting import DEFAULT_TIMEOUT, wait_for

PROBE_TIMEOUT: Final = 5.0
_LOADING_TIMEOUT: Final = 600.0
_LOG_LINES_SHOWN: Final = 12


class Node(ABC):
    """`real` says whether the next start runs the real server in place of ours."""

    def __init__(self, site: Site, name: str, ports: list[int], real: bool) -> None:
        self.name = name
        self.host = HOST
        self.port = ports[0]
        self.ports = ports  # The client port, then those that its peers dial.
        self.real = real
        self.folder = site.folder / name
        self.paused = False
        self.retired = False  # It was removed, or its topology has stopped.
        self._site = site
        self._signalling = threading.RLock()
        self._orders_for_waking: dict[str, tuple[object, ...]] = {}
        self._listings: dict[socket.socket, Path] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._channel: Channel | None = None
        site.ports_by_name[name] = ports

    def __repr__(self) -> str:
        return f"<{self.name} on port {self.port}>"

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def data_folder(self) -> Path:
        return self.folder / "data"

    @property
    @abstractmethod
    def config_path(self) -> Path: ...

    @property
    def log_path(self) -> Path:
        return self.folder / "server.log"

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.pid if process is not None and process.poll() is None else None

    @property
    def running(self) -> bool:
        """Whether its process exists, paused or not."""
        return self.pid is not None

    @property
    def awake(self) -> bool:
        return self.running and not self.paused

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def kill(self) -> None:
        """`kill -9`. Returns once the process has gone."""
        self._end(signal.SIGKILL, "killed")

    def stop(self) -> None:
        """Shut down cleanly, with SIGTERM."""
        self._end(signal.SIGTERM, "stopped")

    def restart(self, keep_data: bool = True) -> None:
        """Start again on the same ports, after a `kill` if it runs. Returns once it listens."""
        with self._signalling:
            if self.retired:
                raise LabError(f"{self.name} is no longer part of a running topology")
            self.kill()
            how = "restarted" if keep_data else "restarted without its data"
            self._site.note_fault(self.name, how)
            if not keep_data:
                shutil.rmtree(self.data_folder)
            self.launch()
            self.wait_started()

    def pause(self) -> None:
        """Freeze the process with SIGSTOP, as a long stall would."""
        with self._signalling:
            pid = self.pid
            if pid is None:
                raise LabError(f"{self.name} is not running")
            if not self.paused:
                self._site.note_fault(self.name, "paused")
                self.paused = True
                os.kill(pid, signal.SIGSTOP)
                os.waitpid(pid, os.WUNTRACED)

    def resume(self) -> None:
        """Returns once the faults and the clock that it missed are in force."""
        with self._signalling:
            if not self.paused:
                return
            self._site.note_fault(self.name, "resumed")
            answers = self._send_orders(self._orders_for_waking)
            self._orders_for_waking.clear()
            self.send_signal(signal.SIGCONT)
        self._await_obedience(answers)

    def fail_command(self, command: str, error: str) -> None:
        """Answer `command` with `error` and do not run it, until `clear_command_faults`."""
        self.control("fail_command", command, error)
        self._site.note_fault(self.name, f"{command} fails with {error}")

    def stall_command(self, command: str, seconds: float) -> None:
        """Hold each `command` this long before running it. Other clients go on."""
        self.control("stall_command", command, str(milliseconds(seconds)))
        self._site.note_fault(self.name, f"{command} stalls for {seconds:g} s")

    def clear_command_faults(self) -> None:
        self.order("clear_command_faults")

    def status(self) -> NodeStatus:
        state = "paused" if self.paused else "running"
        status = NodeStatus(self.name, self.port, self.pid, state if self.running else "stopped")
        if self.awake:
            try:
                self._fill_status(status)
            except NotYet:
                status.state = "unresponsive"
        return status

    def write_config(self, text: str) -> None:
        """In one step, since a node also keeps state there, which a crash must not lose."""
        self.folder.mkdir(exist_ok=True)
        draft = self.config_path.with_suffix(".draft")
        draft.touch(0o600)  # It may hold a password.
        draft.write_text(text)
        draft.replace(self.config_path)

    def launch(self) -> None:
        """Start the process, without waiting for it."""
        self.reap()
        self.data_folder.mkdir(parents=True, exist_ok=True)
        command = self._prepare()
        environment = node_environment()
        with self._open_channel() as inherited, self.log_path.open("ab") as log:
            environment.update((CHANNEL_VARIABLE, str(descriptor)) for descriptor in inherited)
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=inherited,
                process_group=self._site.guardian.group,
            )

    def wait_started(self) -> None:
        if self._channel is None:
            wait_for(f"{self.name} to start", self._check_listening)
        elif not self._channel.settled.wait(_LOADING_TIMEOUT):
            raise WaitTimeout(f"{self.name} did not start. {self.describe_log()}")
        elif not self._channel.ready:
            self.reap()
            self._check_listening()

    def send_signal(self, number: signal.Signals) -> None:
        """Signal the process if it runs. A paused one is woken to act on it."""
        if self._process is not None:
            self._process.send_signal(number)
            if self.paused:
                self._process.send_signal(signal.SIGCONT)
        self.paused = False

    def reap(self) -> None:
        """Wait for an exit that is under way, and free what belonged to the process."""
        if self._process is not None:
            if self._channel is not None:
                self._channel.wait_closed(DEFAULT_TIMEOUT)  # Quicker than polling the process.
            try:
                self._process.wait(DEFAULT_TIMEOUT)
            except subprocess.TimeoutExpired:
                raise WaitTimeout(f"{self.name} did not exit. {self.describe_log()}") from None
        if self._channel is not None:
            self._channel.close()
        self._channel = None
        self.paused = False
        self._orders_for_waking.clear()
        self._forget_connections()

    def require_ours(self, fault: str) -> None:
        if self.real:
            raise UnsupportedFault(f"{fault} needs a miniservers node; {self.name} is a real one")

    def control(self, request: str, *arguments: object) -> Any:
        """Make a request over the private channel, and return its answer."""
        self.require_ours(request)
        channel = self._channel
        if channel is None or not self.awake:
            raise self._not_awake()
        return self._await(channel.request(request, *arguments))

    def order(self, request: str, *arguments: object) -> None:
        """As `control`; a paused node obeys when it resumes, and a stopped one has no need to."""
        with self._signalling:
            if self.paused:
                # The last of each kind is enough, and more would fill a channel that nobody reads.
                self._orders_for_waking[request] = arguments
            else:
                self._await_obedience(self._send_orders({request: arguments}))

    def dial(self) -> socket.socket:
        """A connection of the lab's own, which faults between the node and its clients spare."""
        if not self.awake:
            raise self._not_awake()
        try:
            connection = socket.create_connection((self.host, self.port), PROBE_TIMEOUT)
        except OSError as error:
            raise NotYet(f"{self.name} takes no connection: {error}") from None
        listing = self._site.dials / f"{connection.getsockname()[1]}-{self.port}"
        listing.touch()
        self._listings[connection] = listing  # A socket that was reset may not know its port.
        return connection

    def hang_up(self, connection: socket.socket) -> None:
        self._listings.pop(connection).unlink(missing_ok=True)
        connection.close()

    def describe_log(self) -> str:
        return "\n    ".join(["Its log ends:", *self.log().splitlines()[-_LOG_LINES_SHOWN:]])

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Write what the process needs, and return its command line."""

    @abstractmethod
    def _fill_status(self, status: NodeStatus) -> None: ...

    def _forget_connections(self) -> None:  # noqa: B027
        """Drop what the lab holds open to a process that has gone."""

    def _end(self, number: signal.Signals, how: str) -> None:
        with self._signalling:
            if self.running:
                self._site.note_fault(self.name, how)
            self.send_signal(number)
            self.reap()

    def _not_awake(self) -> NotYet:
        return NotYet(f"{self.name} is {'paused' if self.running else 'not running'}")

    def _send_orders(self, orders: Mapping[str, tuple[object, ...]]) -> list[Future[Any]]:
        if self._channel is None:
            return []
        return [self._channel.request(name, *arguments) for name, arguments in orders.items()]

    def _await_obedience(self, answers: list[Future[Any]]) -> None:
        with suppress(NotYet):  # It has exited, and its next start carries the orders.
            for answer in answers:
                self._await(answer)

    @contextmanager
    def _open_channel(self) -> Iterator[list[int]]:
        """Yield the descriptors that the process must inherit."""
        if self.real:
            yield []
            return
        site = self._site
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours, partial(site.note_report, self.name))
        self._channel.send(str(site.dials), site.faults_of(self.name), site.clock_offset_ms)
        with theirs:
            yield [theirs.fileno()]

    def _await(self, answer: Future[Any]) -> Any:
        try:
            return answer.result(DEFAULT_TIMEOUT)
        except TimeoutError:
            raise WaitTimeout(f"{self.name} does not answer. {self.describe_log()}") from None

    def _check_listening(self) -> None:
        if not self.running:
            raise LabError(f"{self.name} exited as it started. {self.describe_log()}")
        self.hang_up(self.dial())
