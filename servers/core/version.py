"""The name and version that both servers report beside upstream's."""

from typing import Final

NAME: Final = "miniservers"
VERSION: Final = "0.1.0"
