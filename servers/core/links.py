"""Byte streams between processes.

No method here calls a handler back before it returns, so protocol code is never re-entered.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from mypy_extensions import mypyc_attr


class Address(NamedTuple):
    """A TCP address, or a Unix socket's path with port 0."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Tls(NamedTuple):
    """PEM files and policy for one end of a TLS link. Empty strings mean "not given"."""

    cert_file: str = ""
    key_file: str = ""
    key_password: str = ""
    ca_file: str = ""
    ca_dir: str = ""
    peer_certificate: str = "required"  # Or "optional", or "none".
    protocols: tuple[str, ...] = ("TLSv1.2", "TLSv1.3")
    ciphers: str = ""


@mypyc_attr(allow_interpreted_subclasses=True)
class LinkHandler(ABC):
    """The protocol's end of one link."""

    def on_open(self) -> None:  # noqa: B027
        """A dialled link has connected. Accepted links start open and get no such call."""

    @abstractmethod
    def on_data(self, data: bytes) -> None:
        """Bytes arrived, cut anywhere. An exception costs this link alone, unless it is `Fatal`."""

    def on_drained(self) -> None:  # noqa: B027
        """Everything sent has left, after a call to `Link.notify_when_drained`."""

    @abstractmethod
    def on_close(self, reason: str) -> None:
        """The peer closed, the link broke or the dial failed. Never follows `close` or `abort`."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Link(ABC):
    """One ordered, reliable byte stream. Every method is harmless once it has closed."""

    def __init__(self, local: Address, peer: Address) -> None:
        self.local = local  # Of a dialled link, known from `on_open`.
        self.peer = peer
        self.descriptor = -1
        # The (attribute, value) pairs of a verified TLS peer's subject, most general first.
        self.peer_subject: list[tuple[str, str]] = []

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Queue bytes, also before `on_open`. They leave after the turn-end callbacks have run."""

    @abstractmethod
    def unsent(self) -> int:
        """How many queued bytes have not left yet."""

    @abstractmethod
    def notify_when_drained(self) -> None:
        """Ask for one `on_drained`, so that a large transfer can be fed piece by piece."""

    @abstractmethod
    def pause_reading(self) -> None:
        """Stop `on_data`, pushing back on the peer. Its close is seen after `resume_reading`."""

    @abstractmethod
    def resume_reading(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Send what is queued, then close. The handler hears nothing more."""

    @abstractmethod
    def abort(self) -> None:
        """Close now and drop what is queued. The handler hears nothing more."""


Acceptor = Callable[[Link], LinkHandler]


@mypyc_attr(allow_interpreted_subclasses=True)
class Listener(ABC):
    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def close(self) -> None: ...


@mypyc_attr(allow_interpreted_subclasses=True)
class Network(ABC):
    @abstractmethod
    def listen(self, address: Address, accept: Acceptor, tls: Tls | None = None) -> Listener:
        """Listen on one address ("0.0.0.0" and "::" are separate), or raise `OSError` naming it.

        A TLS link reaches `accept` after its handshake.
        """

    @abstractmethod
    def listen_unix(self, path: str, mode: int, accept: Acceptor) -> Listener:
        """Listen on a Unix socket; a `mode` of 0 leaves its permissions to the umask."""

    @abstractmethod
    def connect(
        self, address: Address, handler: LinkHandler, tls: Tls | None = None, source: str = ""
    ) -> Link:
        """Dial without blocking, from the `source` IP if given. The caller times it out."""

    @abstractmethod
    def resolve(self, host: str) -> list[str]:
        """The IP addresses of a name, none if unknown. It may block: for configuration only."""
