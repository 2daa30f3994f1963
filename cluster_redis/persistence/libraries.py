"""What persistence needs to know of function libraries."""

from mypy_extensions import mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True)
class Libraries:
    """Keeps their code. A subclass also runs it."""

    _sources: tuple[bytes, ...] = ()

    def sources(self) -> list[bytes]:
        """The code of each library."""
        return list(self._sources)

    def replace(self, sources: list[bytes]) -> None:
        """Hold exactly these libraries, or raise `CorruptData` and change nothing."""
        self._sources = tuple(sources)
