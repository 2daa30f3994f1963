"""A user: its passwords and its selectors, and the rules that change them."""

import re
from typing import Final

from cluster_redis.acl.selector import SYNTAX_ERROR, Catalog, Denial, RuleError, Selector
from cluster_redis.config.settings import Config
from cluster_redis.config.words import split_words
from cluster_redis.engine.command import Command

DEFAULT_USER: Final = b"default"

_PASSWORD_HASH: Final = re.compile(rb"[0-9a-f]{64}")


def _hash(password: bytes) -> bytes:
    import hashlib

    return hashlib.sha256(password).hexdigest().encode()


def join_selectors(words: list[bytes]) -> list[bytes]:
    """The rules in `words`, with each selector that spans several words made one."""
    rules: list[bytes] = []
    selector: list[bytes] = []
    for word in words:
        if selector or word.startswith(b"("):
            selector.append(word)
            if word.endswith(b")"):
                rules.append(b" ".join(selector))
                selector = []
        else:
            rules.append(word)
    if selector:
        raise UnmatchedParenthesis(selector[0])
    return rules


class UnmatchedParenthesis(Exception):
    def __init__(self, word: bytes) -> None:
        super().__init__("Unmatched parenthesis in selector definition")
        self.word = word


class User:
    """A new user is off and may do nothing."""

    def __init__(self, name: bytes, catalog: Catalog, config: Config) -> None:
        self.name = name
        self.enabled = False
        self.needs_no_password = False
        self.sanitizes_payloads = True
        self.password_hashes: list[bytes] = []
        self._catalog = catalog
        self._config = config
        self.selectors = [self._new_selector()]  # The first is the user's own.

    def _new_selector(self) -> Selector:
        return Selector(self._catalog, self._config.acl_pubsub_default == "allchannels")

    def copy(self) -> "User":
        twin = User(self.name, self._catalog, self._config)
        twin.enabled = self.enabled
        twin.needs_no_password = self.needs_no_password
        twin.sanitizes_payloads = self.sanitizes_payloads
        twin.password_hashes = list(self.password_hashes)
        twin.selectors = [selector.copy() for selector in self.selectors]
        return twin

    def apply(self, rule: bytes) -> None:
        word = rule.lower()
        if word in (b"on", b"off"):
            self.enabled = word == b"on"
        elif word in (b"sanitize-payload", b"skip-sanitize-payload"):
            self.sanitizes_payloads = word == b"sanitize-payload"
        elif word in (b"nopass", b"resetpass"):
            self.needs_no_password = word == b"nopass"
            self.password_hashes = []
        elif word.startswith((b">", b"#", b"<", b"!")):
            self._change_password(rule[:1], rule[1:])
        elif word.startswith(b"(") and word.endswith(b")"):
            self._add_selector(rule[1:-1])
        elif word == b"clearselectors":
            del self.selectors[1:]
        elif word == b"reset":
            for step in (b"off", b"resetpass", b"sanitize-payload"):
                self.apply(step)
            self.selectors = [self._new_selector()]
        elif word:
            self.selectors[0].apply(rule)

    def _change_password(self, sign: bytes, text: bytes) -> None:
        digest = _hash(text) if sign in b"><" else text
        if not _PASSWORD_HASH.fullmatch(digest):
            raise RuleError(
                "The password hash must be exactly 64 characters and contain only lowercase "
                "hexadecimal characters"
            )
        if sign in b">#":
            self.needs_no_password = False
            if digest not in self.password_hashes:
                self.password_hashes.append(digest)
        elif digest in self.password_hashes:
            self.password_hashes.remove(digest)
        else:
            raise RuleError("The password you are trying to remove from the user does not exist")

    def _add_selector(self, text: bytes) -> None:
        rules = split_words(text)
        if rules is None:
            raise RuleError(SYNTAX_ERROR)
        selector = self._new_selector()
        for rule in rules:
            selector.apply(rule)
        self.selectors.append(selector)

    def accepts(self, password: bytes) -> bool:
        if not self.enabled or self.needs_no_password:
            return self.enabled
        import hmac

        digest = _hash(password)
        return any(hmac.compare_digest(digest, known) for known in self.password_hashes)

    def is_restricted(self) -> bool:
        return not any(selector.allows_everything() for selector in self.selectors)

    def check(self, command: Command, argv: list[bytes]) -> Denial | None:
        """None if any one selector allows the whole command."""
        nearest: Denial | None = None
        for selector in self.selectors:
            denial = selector.check(command, argv)
            if denial is None:
                return None
            if nearest is None or denial > nearest:
                nearest = denial
        return nearest

    def may_run_reading_any_key(self, command: Command, argv: list[bytes]) -> bool:
        return any(
            selector.reads_every_key() and selector.check(command, argv) is None
            for selector in self.selectors
        )

    def allows_channel(self, name: bytes, is_pattern: bool) -> bool:
        return any(selector.allows_channel(name, is_pattern) for selector in self.selectors)

    def flags(self) -> list[bytes]:
        flags = [b"on" if self.enabled else b"off"]
        if self.needs_no_password:
            flags.append(b"nopass")
        flags.append(b"sanitize-payload" if self.sanitizes_payloads else b"skip-sanitize-payload")
        return flags

    def rules(self) -> list[bytes]:
        """The rules that build this user."""
        hashes = [b"#" + digest for digest in self.password_hashes]
        others = [b"(" + b" ".join(selector.rules()) + b")" for selector in self.selectors[1:]]
        return self.flags() + hashes + self.selectors[0].rules() + others

    def line(self) -> bytes:
        """As ACL LIST and the ACL file have it."""
        return b" ".join([b"user", self.name] + self.rules())
