"""Lets any of these tests run alone, though they borrow clients from `compat_tests`."""

import sys
from pathlib import Path

# Last, so that the installed servers are found before the checkout's.
sys.path.append(str(Path(__file__).parents[1]))
