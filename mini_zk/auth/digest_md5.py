"""The server's side of SASL DIGEST-MD5 (RFC 2831), for authentication only."""

import re
from binascii import b2a_base64
from typing import Final

_REALM: Final = b"zk-sasl-md5"
_URI: Final = b"zookeeper/zk-sasl-md5"
_MAX_RESPONSE: Final = 4096
_DIRECTIVE: Final = rb'(?<![\w-])([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,\s]*))'


class SaslFailure(Exception):
    pass


class DigestMd5:
    """One exchange: an empty token gets the challenge, and the answer to that gets our proof."""

    def __init__(self, passwords: dict[str, str], entropy: bytes) -> None:
        self._passwords = passwords
        self._nonce = b2a_base64(entropy, newline=False)
        self._steps = 0
        self.user: str | None = None

    def step(self, token: bytes) -> bytes:
        self._steps += 1
        if self._steps == 1 and not token:
            challenge = b'realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess'
            return challenge % (_REALM, self._nonce)
        if self._steps == 2 and len(token) <= _MAX_RESPONSE:
            return self._verify(_parse_directives(token))
        raise SaslFailure("unexpected token")

    def _verify(self, fields: dict[bytes, bytes]) -> bytes:
        from hmac import compare_digest

        if (
            fields.get(b"nonce") != self._nonce
            or fields.get(b"nc") != b"00000001"
            or fields.get(b"qop", b"auth") != b"auth"
            or fields.get(b"digest-uri", b"").lower() != _URI
            or not fields.get(b"cnonce")
        ):
            raise SaslFailure("the response does not fit the challenge")
        charset = "utf-8" if b"charset" in fields else "latin-1"
        user = fields.get(b"username", b"").decode(charset, "replace")
        password = self._passwords.get(user)
        if password is not None:
            secret = self._session_key(user, password, fields)
            if compare_digest(
                _proof(secret, b"AUTHENTICATE", fields), fields.get(b"response", b"")
            ):
                self.user = user
                return b"rspauth=" + _proof(secret, b"", fields)
        raise SaslFailure(f"wrong user or password for {user!r}")

    def _session_key(self, user: str, password: str, fields: dict[bytes, bytes]) -> bytes:
        login = _md5(_hashed_form(user), fields.get(b"realm", b""), _hashed_form(password))
        parts = [login, self._nonce, fields[b"cnonce"]]
        if b"authzid" in fields:
            parts.append(fields[b"authzid"])
        return _md5(*parts).hex().encode()


def _proof(secret: bytes, method: bytes, fields: dict[bytes, bytes]) -> bytes:
    target = _md5(method, fields[b"digest-uri"]).hex().encode()
    parts = (fields[b"nonce"], fields[b"nc"], fields[b"cnonce"], b"auth")
    return _md5(secret, *parts, target).hex().encode()


def _hashed_form(text: str) -> bytes:
    """The RFC hashes text as Latin-1 wherever it fits."""
    return text.encode("latin-1" if all(ord(char) < 256 for char in text) else "utf-8")


def _md5(*parts: bytes) -> bytes:
    from hashlib import md5

    return md5(b":".join(parts)).digest()


def _parse_directives(token: bytes) -> dict[bytes, bytes]:
    return {
        name.lower(): bare or re.sub(rb"\\(.)", rb"\1", quoted)
        for name, quoted, bare in re.findall(_DIRECTIVE, token)
    }
