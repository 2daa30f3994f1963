"""The forms that identities take under each scheme."""

import re
from binascii import b2a_base64
from functools import lru_cache
from typing import Final

_X500_KEYWORDS: Final = {
    "commonName": "CN",
    "localityName": "L",
    "stateOrProvinceName": "ST",
    "organizationName": "O",
    "organizationalUnitName": "OU",
    "countryName": "C",
    "streetAddress": "STREET",
    "domainComponent": "DC",
    "userId": "UID",
}
# Java has no keyword for these, and prints the OID and the DER value: (OID, string tag).
_X500_OIDS: Final = {
    "emailAddress": ("1.2.840.113549.1.9.1", 0x16),
    "serialNumber": ("2.5.4.5", 0x13),
}


def digest_name(credentials: bytes, algorithm: str) -> str:
    """`user:hash` for `user:password`."""
    import hashlib

    user = credentials.partition(b":")[0].decode("utf-8", "replace")
    digest = hashlib.new(algorithm, credentials).digest()
    return f"{user}:{b2a_base64(digest, newline=False).decode()}"


def ip_name(host: str) -> str:
    """An address as Java prints it, which for IPv6 is with all eight groups."""
    if ":" not in host:
        return host
    from ipaddress import IPv6Address

    groups = IPv6Address(host.partition("%")[0]).exploded.split(":")
    return ":".join(group.lstrip("0") or "0" for group in groups)


def ip_network(text: str) -> str | None:
    """`a.b.c.d[/bits]` as "/" and its significant bits. ZooKeeper allows leading zeros."""
    match = re.fullmatch(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:/(\d{1,9}))?", text)
    if match is None:
        return None
    octets = [int(part) for part in match.groups()[:4]]
    bits = int(match.group(5) or 32)
    if max(octets) > 255 or bits > 32:
        return None
    return "/" + f"{int.from_bytes(bytes(octets)):032b}"[:bits]


@lru_cache(maxsize=1024)
def networks_of(address: str) -> tuple[str, ...]:
    """Every network that holds an address, in the form of `ip_network`."""
    bits = ip_network(address) or ""
    return tuple(bits[: length + 1] for length in range(len(bits)))


def x509_name(subject: list[tuple[str, str]]) -> str:
    """A certificate's subject in the form of RFC 2253, most specific part first."""
    return ",".join(_x500_part(attribute, value) for attribute, value in reversed(subject))


def _x500_part(attribute: str, value: str) -> str:
    if attribute in _X500_OIDS:
        oid, tag = _X500_OIDS[attribute]
        raw = value.encode()
        return f"{oid}=#{tag:02x}{len(raw):02x}{raw.hex()}"
    escaped = re.sub(r'[,=+<>#;"\\]|^ | $', r"\\\g<0>", value)
    return f"{_X500_KEYWORDS.get(attribute, attribute)}={escaped}"


def is_valid(scheme: str, name: str) -> bool:
    """Whether an ACL entry's id has the form that its scheme needs."""
    if scheme == "digest":
        return name.rstrip(":").count(":") == 1
    if scheme == "ip":
        return ip_network(name) is not None
    if scheme == "sasl":
        return "@" not in name or re.fullmatch(r"[^/@]*(/[^/@]*)?@[^/@]*", name) is not None
    if scheme == "x509":
        return not name or re.match(r"\s*[\w.]+\s*=", name) is not None
    return False
