"""`up`: the process that holds the nodes."""

import os
import signal
import subprocess
import sys
from argparse import Namespace
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Final

from rich.console import Console as Terminal

from servers.cli.display import print_addresses
from servers.cli.errors import NotUp
from servers.cli.plan import plan
from servers.cli.remote import Remote, card_path, leave_card
from servers.core.build import describe_build
from servers.core.version import VERSION
from servers.dashboard.app import Dashboard
from servers.dashboard.console import Console
from servers.lab.errors import LabError, NotYet
from servers.lab.programs import node_environment, our_server
from servers.lab.site import lock_folder
from servers.lab.waiting import wait_for

DETACHED_VARIABLE: Final = "MINISERVERS_DETACHED"
_STOP_SIGNALS: Final = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOADING_TIMEOUT: Final = 900.0


def _prepare_folder(folder: Path) -> None:
    if not folder.exists():
        folder.mkdir(mode=0o700, parents=True)
        (folder / ".gitignore").write_text("*\n")


def _claim_folder(folder: Path) -> int:
    _prepare_folder(folder)
    lock = lock_folder(folder)
    if lock is None:
        raise LabError(f"{folder} is already up; run `miniservers down`, or give another --dir")
    return lock


def _interrupt_once(*_: object) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)  # A second one ends us; the guardian does the rest.
    raise KeyboardInterrupt


def serve(options: Namespace) -> None:
    """Run the topologies until Ctrl-C, SIGTERM or `down`."""
    folder: Path = options.dir
    topologies = plan(options)
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, _interrupt_once)
    with ExitStack() as stack:
        stack.callback(os.close, _claim_folder(folder))
        print(f"miniservers {VERSION} ({describe_build()}), with its data in {folder}", flush=True)
        for topology in topologies:
            with Terminal(stderr=True).status(f"Starting {type(topology).__name__}"):
                stack.enter_context(topology)
        console = Console(topologies)
        stack.callback(console.acting.acquire)  # So that no node is restarted as they stop.
        dashboard = stack.enter_context(closing(Dashboard(console, options.dashboard_port)))
        leave_card(folder, dashboard.port, dashboard.token, dashboard.url)
        stack.callback(card_path(folder).unlink, missing_ok=True)
        with suppress(KeyboardInterrupt):
            print_addresses({"dashboard": dashboard.url, **console.state()})
            print("Ctrl-C stops them; the next `up` resumes their data.", flush=True)
            console.down_requested.wait()
        console.down_requested.set()


def detach(options: Namespace) -> None:
    """Run this same command in the background, and return once it serves."""
    folder: Path = options.dir
    plan(options)  # Refuses bad usage here, with its own exit status.
    os.close(_claim_folder(folder))
    log_path = folder / "launcher.log"
    with log_path.open("wb") as log:
        launcher = subprocess.Popen(
            [*our_server("servers.cli"), *sys.argv[1:]],
            env={**node_environment(), DETACHED_VARIABLE: "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def reach() -> Remote:
        if launcher.poll() is not None:
            complaint = log_path.read_text().rpartition("miniservers: ")[2]
            raise LabError(complaint.strip() or "the launcher was ended as it started")
        with suppress(NotUp):
            if (remote := Remote(folder)).pid == launcher.pid:
                return remote
        raise NotYet(f"it is still starting; see {log_path}")

    try:
        with Terminal(stderr=True).status("Starting"):
            remote = wait_for("the launcher", reach, _LOADING_TIMEOUT)
    except BaseException:
        launcher.terminate()
        launcher.wait()  # So that the folder and the ports are free for another try.
        raise
    print(log_path.read_text().partition("\n")[0])
    print_addresses(remote.state())
    print("`miniservers down` stops them.")
