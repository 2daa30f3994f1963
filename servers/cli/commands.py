"""What each subcommand does. Each loads only what it needs, so that faults land promptly."""

import json
import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from servers.cli.errors import NotUp
from servers.cli.logs import print_logs
from servers.cli.remote import Remote
from servers.lab.errors import expect
from servers.lab.site import lock_folder
from servers.lab.waiting import wait_for

Command = Callable[[Namespace], None]

_FAULT_OPTIONS: Final = ("nodes", "others", "one_way", "wipe", "seconds")
_SHUTDOWN_TIMEOUT: Final = 300.0


def up(options: Namespace) -> None:
    from servers.cli import launcher

    if options.detach and not os.environ.pop(launcher.DETACHED_VARIABLE, ""):
        launcher.detach(options)
    else:
        launcher.serve(options)


def status(options: Namespace) -> None:
    state = Remote(options.dir).state()
    if options.json:
        print(json.dumps(state, indent=2))
    else:
        from servers.cli.display import print_status

        print_status(state)


def give_fault(options: Namespace) -> None:
    body = {name: value for name, value in vars(options).items() if name in _FAULT_OPTIONS}
    Remote(options.dir).post(f"faults/{options.command}", body)


def logs(options: Namespace) -> None:
    print_logs(options.dir, options.nodes, options.lines, options.follow)


def down(options: Namespace) -> None:
    if not options.dir.is_dir() or _is_free(options):
        print(f"Nothing is up in {options.dir}.")
        return

    def ask_to_go() -> None:
        with suppress(NotUp):  # It may still be starting, or be stopping already.
            Remote(options.dir).post("down", {})
        expect(_is_free(options), "its launcher still runs")

    wait_for(f"{options.dir} to go down", ask_to_go, _SHUTDOWN_TIMEOUT)
    print(f"Stopped. The data stays in {options.dir}.")


def _is_free(options: Namespace) -> bool:
    lock = lock_folder(options.dir)
    if lock is not None:
        os.close(lock)
    return lock is not None
