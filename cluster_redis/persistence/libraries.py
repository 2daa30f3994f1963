"""What persistence needs to know of function libraries."""

from abc import ABC, abstractmethod

from mypy_extensions import mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True)
class Libraries(ABC):
    @abstractmethod
    def sources(self) -> list[bytes]:
        """The code of each library."""

    @abstractmethod
    def replace(self, sources: list[bytes]) -> None:
        """Hold exactly these libraries, or raise `CorruptData` and change nothing."""
