"""Keeping the cyclic collector away from the data set."""

import gc
import sys
from typing import Final

from servers.core.clock import Clock

_NEVER: Final = 2**30
_INTERVAL_MS: Final = 10_000
_SMALL_HEAP_BLOCKS: Final = 500_000


def tame_collector(clock: Clock) -> None:
    """Collect young objects as usual, and old ones only while that is quick.

    A full pass over millions of keys takes long enough for peers to think the node dead.
    """
    gc.freeze()
    gc.set_threshold(10_000, 2, _NEVER)
    gc.enable()
    _collect_if_small(clock)


def _collect_if_small(clock: Clock) -> None:
    if sys.getallocatedblocks() < _SMALL_HEAP_BLOCKS:
        gc.collect()
    clock.call_later(_INTERVAL_MS, lambda: _collect_if_small(clock))
