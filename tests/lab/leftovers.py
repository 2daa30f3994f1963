"""Looking for what a launcher left behind."""

import subprocess


def alive(pids):
    """Zombies do not count: some containers have no init to reap them."""
    listing = subprocess.run(
        ["ps", "-o", "pid=,stat=", "-p", ",".join(map(str, pids))], capture_output=True, text=True
    )
    return [line for line in listing.stdout.splitlines() if "Z" not in line]
