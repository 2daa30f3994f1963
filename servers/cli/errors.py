"""Failures that have an exit status of their own."""

from pathlib import Path

from servers.lab.errors import LabError


class BadUsage(LabError):
    """Options that parse, but that make no sense together."""


class NotUp(LabError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"nothing is up in {folder}; run `miniservers up`")
