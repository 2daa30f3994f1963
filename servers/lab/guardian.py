"""The process that outlives a killed launcher just long enough to end its nodes."""

import subprocess
from pathlib import Path
from typing import Final

# `read` returns when the launcher's end of the pipe closes, however the launcher went. VTALRM,
# which no server catches, ends the nodes that could still write into the folder. KILL takes the
# rest of the process group: paused nodes and this shell.
_SCRIPT: Final = (
    "trap '' HUP INT TERM VTALRM; read _; kill -s VTALRM 0; rm -rf -- \"$1\"; kill -s KILL 0"
)


class Guardian:
    """Leads the process group that nodes join. Ctrl-C in a terminal does not reach that group."""

    def __init__(self, scratch: Path) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "miniservers-guardian", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.group = self._shell.pid

    def dismiss(self) -> None:
        """End whatever is left in the group, and delete the scratch folder."""
        # A line as well as the close: a forked copy of the launcher may also hold the pipe.
        self._shell.communicate(b"\n")
