"""Files. Failures are `OSError`. A power cut may lose or tear whatever was not synced."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import BinaryIO

from mypy_extensions import mypyc_attr

SyncDone = Callable[[OSError | None], None]


@mypyc_attr(allow_interpreted_subclasses=True)
class File(ABC):
    """An unbuffered writer: once `write` returns, the bytes survive the process being killed."""

    def __init__(self, position: int) -> None:
        self.position = position

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Write at `position` and advance it. A failure leaves it, so a retry overwrites."""

    @abstractmethod
    def reserve(self, size: int) -> None:
        """Extend the file with zeros to `size`, which makes later syncs cheaper."""

    @abstractmethod
    def truncate(self, size: int) -> None:
        """Cut the file and continue writing at its new end."""

    @abstractmethod
    def sync(self, done: SyncDone) -> None:
        """Make the file's name and all earlier writes durable, in the background.

        The `done` calls of one file come in order, in a later turn, also after `close`.
        """

    @abstractmethod
    def sync_now(self) -> None:
        """As `sync`, blocking."""

    @abstractmethod
    def close(self) -> None: ...


@mypyc_attr(allow_interpreted_subclasses=True)
class Disk(ABC):
    @abstractmethod
    def create(self, path: str) -> File:
        """Open an empty file, emptying one that exists."""

    @abstractmethod
    def append(self, path: str) -> File:
        """Open a file at its end, creating it if need be."""

    @abstractmethod
    def open(self, path: str) -> BinaryIO:
        """Open a file for reading; it stays readable if it is then removed or replaced."""

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    @abstractmethod
    def replace(self, path: str, data: bytes) -> None:
        """Set a file's whole content, atomically and durably."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Move a file over any other, atomically and durably. Sync its content first."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Delete a file durably, if it exists."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def modified_ms(self, path: str) -> int: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """The sorted entries of a folder, none if it is missing."""

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """Create a folder and its parents, if missing."""

    @abstractmethod
    def lock(self, path: str) -> bool:
        """Claim a folder or file (created if missing) until exit; false if another node has it."""
