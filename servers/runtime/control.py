"""A node's end of the private channel to its launcher.

Messages are MessagePack arrays. The launcher opens with `[dials folder, faults, clock offset]` and
then sends `[id, request, arguments]`. The node sends `["ready"]`, `["event", kind, text]`, and
`["answer", id, result]` or `["refusal", id, reason]`.
"""

import os
import socket
from typing import Any

import msgpack

from servers.core.links import Address, LinkHandler
from servers.runtime.gate import FaultGate
from servers.runtime.host import SystemHost
from servers.runtime.socket_link import SocketLink


class ControlChannel(LinkHandler):
    """Puts a fault gate before the host's network, so it must exist before the node does."""

    def __init__(self, host: SystemHost, descriptor: int) -> None:
        self._host = host
        self._unpacker = msgpack.Unpacker(use_list=False, strict_map_key=False)
        connection = socket.socket(fileno=descriptor)
        dials_folder, faults, host.clock.data_offset_ms = self._read_opening(connection)
        self._gate = FaultGate(host.network, host.clock, host.log, dials_folder)
        self._gate.set_faults(faults)
        host.network = self._gate
        host.on_report = self._send_event
        connection.setblocking(False)
        launcher = Address("launcher", 0)
        self._link = SocketLink(host.reactor, host.log, launcher, launcher)
        self._link.adopt(self)
        self._link.attach(connection, connected=True)

    def announce_ready(self) -> None:
        self._send("ready")
        self._host.reactor.defer(lambda: self.on_data(b""))  # Requests that came with the opening.

    def on_data(self, data: bytes) -> None:
        self._unpacker.feed(data)
        for number, request, arguments in self._unpacker:
            try:
                self._send("answer", number, self._serve(request, arguments))
            except ValueError as error:
                self._send("refusal", number, str(error))

    def on_close(self, reason: str) -> None:
        self._host.log.warning("The launcher has gone; exiting")
        self._host.stop(1)

    def _read_opening(self, connection: socket.socket) -> Any:
        while data := connection.recv(65536):
            self._unpacker.feed(data)
            for message in self._unpacker:
                return message
        os._exit(1)

    def _serve(self, request: str, arguments: Any) -> object:
        if request == "set_faults":
            self._gate.set_faults(arguments[0])
            return None
        if request == "set_clock_offset":
            self._host.clock.data_offset_ms = arguments[0]
            return None
        handler = self._host.controls.get(request)
        if handler is None:
            raise ValueError(f"this node does not serve {request}")
        return handler(list(arguments))

    def _send_event(self, kind: str, text: str) -> None:
        self._send("event", kind, text)

    def _send(self, *message: object) -> None:
        self._link.send(msgpack.packb(message, unicode_errors="replace"))
