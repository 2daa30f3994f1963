"""The settings for authentication and TLS."""

from typing import Final

from mini_zk.config.jaas import parse_passwords
from mini_zk.config.properties import Properties, read_text
from mini_zk.config.settings import Security
from servers.core.links import Tls
from servers.core.storage import Disk

_PROVIDERS: Final = {
    "DigestAuthenticationProvider": "digest",
    "EnsembleAuthenticationProvider": "ensemble",
    "IPAuthenticationProvider": "ip",
    "SASLAuthenticationProvider": "sasl",
    "X509AuthenticationProvider": "x509",
}
_DIGESTS: Final = {
    "SHA1": "sha1",
    "SHA-1": "sha1",
    "SHA-256": "sha256",
    "SHA-384": "sha384",
    "SHA-512": "sha512",
    "SHA3-256": "sha3_256",
    "SHA3-512": "sha3_512",
}
_CLIENT_AUTH: Final = {"need": "required", "want": "optional", "none": "none"}
_PROTOCOLS: Final = ("TLSv1.2", "TLSv1.3")


def read_security(properties: Properties, disk: Disk, serves_tls: bool) -> Security:
    schemes = _offered_schemes(properties, serves_tls)
    algorithm = properties.choice("DigestAuthenticationProvider.digestAlg", tuple(_DIGESTS))
    return Security(
        schemes=schemes,
        required_schemes=_required_schemes(properties, schemes),
        skip_acl=properties.flag("skipACL", False),
        digest_algorithm=_DIGESTS[algorithm],
        super_digest=properties.literal("DigestAuthenticationProvider.superDigest"),
        x509_super_user=properties.text("X509AuthenticationProvider.superUser"),
        sasl_super_users=frozenset(line.value for line in properties.starting_with("superUser")),
        sasl_passwords=_sasl_passwords(properties, disk),
        allow_failed_sasl=properties.flag("allowSaslFailedClients", False),
        ensemble_names=frozenset(properties.words("ensembleAuthName")),
    )


def _offered_schemes(properties: Properties, serves_tls: bool) -> frozenset[str]:
    schemes = {"ip", "x509"} if serves_tls else {"ip"}
    if properties.flag("DigestAuthenticationProvider.enabled", True):
        schemes.add("digest")
    for line in properties.starting_with("authProvider."):
        scheme = _PROVIDERS.get(line.value.removeprefix("org.apache.zookeeper.server.auth."))
        if scheme is None:
            raise line.error(f"the provider {line.value} is not supported")
        schemes.add(scheme)
    return frozenset(schemes)


def _required_schemes(properties: Properties, offered: frozenset[str]) -> frozenset[str]:
    listed = properties.words("enforce.auth.schemes")
    enforced = properties.flag("enforce.auth.enabled", False)
    if properties.flag("sessionRequireClientSASLAuth", False):
        key, required = "sessionRequireClientSASLAuth", ["sasl"]
    elif not enforced:
        return frozenset()
    elif not listed:
        raise properties.error("enforce.auth.enabled", "needs enforce.auth.schemes")
    else:
        key, required = "enforce.auth.schemes", listed
    for scheme in required:
        if scheme not in offered:
            raise properties.error(key, f"no authProvider line offers the scheme {scheme}")
    return frozenset(required)


def _sasl_passwords(properties: Properties, disk: Disk) -> dict[str, str] | None:
    path = properties.literal("java.security.auth.login.config")
    section = properties.text("sasl.serverconfig", "Server")
    super_password = properties.text("SASLAuthenticationProvider.superPassword")
    passwords = parse_passwords(read_text(disk, path), path, section) if path else None
    if passwords is not None and "super" in passwords and super_password:
        passwords["super"] = super_password
    return passwords


def read_tls(properties: Properties, disk: Disk, serves_tls: bool) -> Tls | None:
    if not serves_tls:
        properties.starting_with("ssl.")  # They qualify a port that is not opened.
        return None
    properties.choice("ssl.authProvider", ("x509",))
    properties.choice("ssl.protocol", ("TLS", *_PROTOCOLS))
    protocols = tuple(properties.words("ssl.enabledProtocols")) or _PROTOCOLS
    if not set(protocols) <= set(_PROTOCOLS):
        raise properties.error("ssl.enabledProtocols", "only TLSv1.2 and TLSv1.3 are supported")
    client_auth = properties.choice("ssl.clientAuth", tuple(_CLIENT_AUTH))
    password = properties.text("ssl.keyStore.password")
    if password_path := properties.literal("ssl.keyStore.passwordPath"):
        password = read_text(disk, password_path).rstrip("\r\n")
    return Tls(
        cert_file=_pem_store(properties, disk, "ssl.keyStore", needed=True),
        key_password=password,
        ca_file=_pem_store(properties, disk, "ssl.trustStore", needed=client_auth != "none"),
        peer_certificate=_CLIENT_AUTH[client_auth],
        protocols=protocols,
    )


def _pem_store(properties: Properties, disk: Disk, store: str, needed: bool) -> str:
    key = f"{store}.location"
    properties.choice(f"{store}.type", ("PEM",))
    path = properties.literal(key)
    if not path and needed:
        raise properties.error(key, "secureClientPort needs this setting")
    if path and "-----BEGIN " not in read_text(disk, path):
        raise properties.error(key, f"{path} is not PEM; JKS and PKCS12 stores are not supported")
    return path
