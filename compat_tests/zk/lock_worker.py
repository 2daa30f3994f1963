"""Increments /counter under a lock until /stop exists, printing each value that it wrote."""

import sys

from kazoo.client import KazooClient

RETRY = {"max_tries": -1, "delay": 0.02, "max_delay": 0.2}


def main(hosts):
    client = KazooClient(hosts, timeout=60, connection_retry=RETRY, command_retry=RETRY)
    client.start(timeout=60)
    while not client.retry(client.exists, "/stop"):
        with client.Lock("/lock"):
            # No version is checked: only the lock keeps two workers from writing the same value.
            value = int(client.retry(client.get, "/counter")[0]) + 1
            client.retry(client.set, "/counter", b"%d" % value)
            print(value, flush=True)
    client.stop()


if __name__ == "__main__":
    main(sys.argv[1])
