"""Adds identities to a connection: from addAuth, a SASL exchange, or its TLS certificate."""

from typing import Final

from mini_zk import errors
from mini_zk import opcodes as op
from mini_zk.auth import names
from mini_zk.auth.digest_md5 import DigestMd5, SaslFailure
from mini_zk.clients.client import Client
from mini_zk.config.settings import Security
from mini_zk.jute import Reader, write_buffer
from servers.core.host import Host

# Identities travel with every write that a follower forwards.
_MAX_IDENTITY_CHARS: Final = 16 << 10


class Credentials:
    def __init__(self, host: Host, security: Security) -> None:
        self.failures = 0
        self._host = host
        self._security = security

    def greet(self, client: Client) -> None:
        self._take_certificate(client)
        self._review(client)

    def _review(self, client: Client) -> None:
        required = self._security.required_schemes
        client.may_request = not required or any(scheme in required for scheme, _ in client.who)

    def _take_certificate(self, client: Client) -> bool:
        if not client.link.peer_subject:
            return False
        name = names.x509_name(client.link.peer_subject)
        return _add(client, "x509", name, name == self._security.x509_super_user)

    def answer(self, client: Client, xid: int, opcode: int, body: Reader) -> None:
        token: bytes | None = None
        if opcode == op.SASL:
            code, token = self._step_sasl(client, body.string())
        else:
            body.skip(4)
            scheme = body.text()
            accepted = self._add_auth(client, scheme, body.string())
            code = errors.OK if accepted else errors.AUTH_FAILED
        self._review(client)
        mark = client.begin_reply(xid, 0, code)
        if opcode == op.SASL:
            write_buffer(client.out, token)
        client.end_reply(mark, opcode, client.heard_ms)
        if code != errors.OK:
            self.failures += 1
            self._host.log.warning(f"Authentication failed for {client.link.peer}")
            client.finish()

    def _add_auth(self, client: Client, scheme: str, proof: bytes) -> bool:
        security = self._security
        if scheme not in security.schemes:
            return False
        if scheme == "digest":
            name = names.digest_name(proof, security.digest_algorithm)
            return _add(client, scheme, name, name == security.super_digest)
        if scheme == "x509":
            return self._take_certificate(client)
        if scheme == "ensemble":
            known = security.ensemble_names
            return not known or not proof or proof.decode("utf-8", "replace") in known
        return scheme == "ip"

    def _step_sasl(self, client: Client, token: bytes) -> tuple[int, bytes | None]:
        security = self._security
        if security.sasl_passwords is None:
            return errors.OK, None  # Clients take the missing token to mean that SASL is off.
        if client.sasl is None:
            client.sasl = DigestMd5(security.sasl_passwords, self._host.secret(30))
        try:
            answer = client.sasl.step(token)
        except SaslFailure as failure:
            self._host.log.notice(f"SASL from {client.link.peer}: {failure}")
            if "sasl" in security.required_schemes:
                return errors.AUTH_REQUIRED, None
            return errors.OK if security.allow_failed_sasl else errors.AUTH_FAILED, None
        user = client.sasl.user
        if user is not None and not _add(client, "sasl", user, user in security.sasl_super_users):
            return errors.AUTH_FAILED, None
        return errors.OK, answer


def _add(client: Client, scheme: str, name: str, is_super: bool) -> bool:
    added = [("super", ""), (scheme, name)] if is_super else [(scheme, name)]
    who = list(dict.fromkeys(client.who + added))
    if sum(len(known) for _, known in who) > _MAX_IDENTITY_CHARS:
        return False
    client.who = who
    return True
