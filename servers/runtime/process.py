"""Running one node as this process."""

import gc
import os
import socket
from collections.abc import Callable
from typing import Final

from servers.core.faults import CHANNEL_VARIABLE
from servers.core.host import Fatal, Host
from servers.core.log import WARNING, Log
from servers.runtime.collector import tame_collector
from servers.runtime.host import SystemHost
from servers.runtime.reactor import Reactor
from servers.runtime.usage import raise_descriptor_limit

_KEPT_BLOCK_BYTES: Final = 8 << 20


def run_node(start: Callable[[Host], object], sink: Callable[[int, str], None]) -> int:
    """Build a node with `start`, run it until it stops, and return its exit status."""
    gc.disable()  # Loading makes millions of objects and no garbage.
    raise_descriptor_limit()
    _keep_freed_buffers()
    host = SystemHost(Reactor(), Log(sink))
    host.catch_signals()
    try:
        _start(host, start)
        tame_collector(host.clock)
        return host.run()
    except Fatal as error:
        for line in str(error).splitlines():
            host.log.sink(WARNING, line)
        return 1
    finally:
        gc.freeze()  # Or the interpreter would free the data set, key by key, before exiting.


def _keep_freed_buffers() -> None:
    """Free one large block: glibc then keeps up to twice as much, in place of giving it back.

    Otherwise each turn that moves large values would fault all of its buffers in afresh.
    """
    bytes(_KEPT_BLOCK_BYTES)


def _start(host: SystemHost, start: Callable[[Host], object]) -> None:
    descriptor = os.environ.get(CHANNEL_VARIABLE)
    if descriptor is None:
        start(host)
        return
    from servers.runtime.control import ControlChannel

    channel = ControlChannel(host, int(descriptor))
    start(host)
    channel.announce_ready()


def daemonize() -> None:
    """Carry on in the background, off the terminal. Call it before `run_node`."""
    if os.fork():
        os._exit(0)
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.close(null)


def notify_supervisor(message: str) -> bool:
    """Send systemd a notice such as READY=1. False if it is not listening."""
    path = os.environ.get("NOTIFY_SOCKET", "")
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
            notifier.sendto(message.encode(), "\0" + path[1:] if path.startswith("@") else path)
    except OSError:
        return False
    return True
