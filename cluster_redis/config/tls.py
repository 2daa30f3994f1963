"""The `tls-*` settings, as the two ends of a link need them."""

from cluster_redis.config.settings import Config
from servers.core.links import Tls


def server_tls(config: Config) -> Tls:
    """For the client port. The cluster bus always requires a certificate of its peers."""
    policy = {"yes": "required", "optional": "optional", "no": "none"}[config.tls_auth_clients]
    return _tls(config, config.tls_cert_file, config.tls_key_file, config.tls_key_file_pass, policy)


def client_tls(config: Config) -> Tls:
    """For links that this node dials."""
    if not config.tls_client_cert_file:
        return server_tls(config)._replace(peer_certificate="required")
    cert, key = config.tls_client_cert_file, config.tls_client_key_file
    return _tls(config, cert, key, config.tls_client_key_file_pass, "required")


def _tls(config: Config, cert: str, key: str, password: str, policy: str) -> Tls:
    def path(name: str) -> str:
        return config.path(name) if name else ""

    versions = config.tls_protocols.lower().replace("tls", "TLS").split()
    return Tls(
        cert_file=path(cert),
        key_file=path(key),
        key_password=password,
        ca_file=path(config.tls_ca_cert_file),
        ca_dir=path(config.tls_ca_cert_dir),
        peer_certificate=policy,
        protocols=tuple(versions) or Tls().protocols,
        ciphers=config.tls_ciphers,
    )
