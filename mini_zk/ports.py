"""Opens a port on the addresses that the settings name, or else on the private ones."""

from typing import Final

from mini_zk.config.settings import Endpoint
from servers.core.host import Fatal, Host
from servers.core.links import Acceptor, Address, Listener, Tls

_WILDCARDS: Final = ("0.0.0.0", "::")


def open_port(
    host: Host, endpoint: Endpoint, accept: Acceptor, tls: Tls | None = None, own_name: str = ""
) -> list[Listener]:
    """`own_name` is a member's `server.N` host, which it serves too when no address is given."""
    if not endpoint.port:
        return []
    # A machine may lack IPv6, or be known by an address that it does not hold: those are extras.
    if not endpoint.host:
        needed, extras = "127.0.0.1", ["::1", *(host.network.resolve(own_name) if own_name else [])]
        extras = [ip for ip in extras if ip not in _WILDCARDS]
    elif endpoint.host in _WILDCARDS:
        needed, extras = endpoint.host, list(_WILDCARDS)
    else:
        resolved = sorted(host.network.resolve(endpoint.host), key=lambda ip: ":" in ip)
        if not resolved:
            raise Fatal(f"cannot resolve {endpoint.host}, the address for port {endpoint.port}")
        needed, extras = resolved[0], resolved
    try:
        listeners = [host.network.listen(Address(needed, endpoint.port), accept, tls)]
    except OSError as error:
        raise Fatal(str(error)) from None
    for ip in dict.fromkeys(extras):
        try:
            if ip != needed:
                listeners.append(host.network.listen(Address(ip, endpoint.port), accept, tls))
        except OSError as error:
            host.log.verbose(str(error))
    return listeners
