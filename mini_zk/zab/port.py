"""A listener for peers, which follows this server's address through reconfigs."""

from servers.core.host import Fatal
from servers.core.links import Acceptor, Address, Listener, Network


class Port:
    def __init__(self, network: Network, on_all_ips: bool, accept: Acceptor) -> None:
        self._network = network
        self._on_all_ips = on_all_ips
        self._accept = accept
        self._address: Address | None = None
        self._listener: Listener | None = None

    def listen(self, address: Address) -> None:
        if address == self._address:
            return
        self.close()
        found = self._network.resolve(address.host)
        # IPv4 first, as ZooKeeper's JVM chooses.
        ip = min(found, key=lambda each: ":" in each) if found else ""
        if self._on_all_ips:
            ip = "::" if ":" in ip else "0.0.0.0"
        if not ip:
            raise Fatal(f"cannot listen on {address}: the host name is unknown")
        try:
            self._listener = self._network.listen(Address(ip, address.port), self._accept)
        except OSError as error:
            raise Fatal(str(error)) from error
        self._address = address

    def close(self) -> None:
        if self._listener is not None:
            self._listener.close()
        self._listener = self._address = None
