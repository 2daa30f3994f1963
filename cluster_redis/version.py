"""The version of Redis that this server reports, on which clients switch features."""

from typing import Final

REDIS_VERSION: Final = "8.8.0"
