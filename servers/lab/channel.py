"""A launcher's end of a node's private channel; `servers.runtime.control` has the messages."""

import itertools
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import msgpack

from servers.lab.errors import LabError, NotYet


class Channel:
    def __init__(self, connection: socket.socket, on_event: Callable[[str, str], None]) -> None:
        self.settled = threading.Event()  # The node is ready, or has gone.
        self.ready = False
        self._connection = connection
        self._on_event = on_event
        self._numbers = itertools.count()
        self._answers: dict[int, Future[Any]] = {}
        self._lock = threading.Lock()
        self._gone = False
        self._reader = threading.Thread(target=self._read, name="miniservers-channel", daemon=True)
        self._reader.start()

    def send(self, *message: object) -> None:
        with suppress(OSError):  # The reader notices that the node has gone.
            self._connection.sendall(msgpack.packb(message))

    def request(self, request: str, *arguments: object) -> Future[Any]:
        answer: Future[Any] = Future()
        with self._lock:
            if self._gone:
                answer.set_exception(NotYet("the node has exited"))
            else:
                number = next(self._numbers)
                self._answers[number] = answer
                self.send(number, request, arguments)
        return answer

    def wait_closed(self, timeout: float) -> None:
        self._reader.join(timeout)

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def _read(self) -> None:
        unpacker = msgpack.Unpacker(strict_map_key=False)
        with suppress(OSError):
            while data := self._connection.recv(65536):
                unpacker.feed(data)
                for message in unpacker:
                    self._dispatch(*message)
        with self._lock:
            self._gone = True
            for answer in self._answers.values():
                answer.set_exception(NotYet("the node has exited"))
        self.settled.set()

    def _dispatch(self, kind: str, *fields: Any) -> None:
        if kind == "ready":
            self.ready = True
            self.settled.set()
        elif kind == "event":
            self._on_event(*fields)
        elif kind == "answer":
            self._answers.pop(fields[0]).set_result(fields[1])
        else:
            self._answers.pop(fields[0]).set_exception(LabError(fields[1]))
