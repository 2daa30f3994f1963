"""`python -m mini_zk`."""

import sys

from mini_zk.main import main

sys.exit(main())
