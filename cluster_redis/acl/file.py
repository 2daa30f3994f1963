"""Users as text: the ACL file, and `user` lines in redis.conf."""

import codecs
from collections.abc import Callable
from typing import Final

from cluster_redis.acl.selector import UNKNOWN_NAME, RuleError, has_separator
from cluster_redis.acl.user import UnmatchedParenthesis, User, join_selectors
from cluster_redis.config.settings import ConfigError, Line
from cluster_redis.resp.reply import to_text

_NO_BREAK_SPACE: Final = "\N{NO-BREAK SPACE}".encode()


def parse_acl_file(text: bytes, path: str, new_user: Callable[[bytes], User]) -> dict[bytes, User]:
    """The file's users, or a `ConfigError` that names every bad line."""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConfigError(f"{path}: the file is in UTF-16; save it as UTF-8")
    users: dict[bytes, User] = {}
    problems: list[str] = []
    for number, line in enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith(b"#"):
            continue
        if _NO_BREAK_SPACE in words[0]:
            problems.append(f"{path}:{number} has a no-break space; use plain spaces.")
        elif words[0].lower() != b"user" or len(words) < 2:
            problems.append(
                f"{path}:{number} should start with user keyword followed by the username."
            )
        elif words[1] in users:
            problems.append(
                f"WARNING: Duplicate user '{to_text(words[1])}' found on line {number}."
            )
        else:
            user = users[words[1]] = new_user(words[1])
            problems += [f"{path}:{number}: {problem}." for problem in _build(user, words[2:])]
    if problems:
        problems.append(
            "WARNING: ACL errors detected, no change to the previously active ACL rules was "
            "performed"
        )
        raise ConfigError(" ".join(problems))
    return users


def parse_user_lines(lines: list[Line], new_user: Callable[[bytes], User]) -> dict[bytes, User]:
    users: dict[bytes, User] = {}
    for line in lines:
        name = line.words[0]
        if name in users:
            raise line.error(
                "Duplicate user found. A user can only be defined once in config files"
            )
        users[name] = new_user(name)
        problems = _build(users[name], line.words[1:])
        if problems:
            raise line.error(f"Error in user declaration '{to_text(name)}': {problems[0]}")
    return users


def _build(user: User, words: list[bytes]) -> list[str]:
    if has_separator(user.name):
        return ["Usernames can't contain spaces or null characters"]
    try:
        rules = join_selectors(words)
    except UnmatchedParenthesis as unmatched:
        return [str(unmatched)]
    problems: list[str] = []
    for number, rule in enumerate(rules, 1):
        try:
            user.apply(rule)
        except RuleError as error:
            # Any other bad rule may be a mistyped password, which must stay out of the log.
            quotable = str(error) == UNKNOWN_NAME
            prefix = f"Error in applying operation {to_text(rule)!a}: "
            problems.append(f"{prefix}{error}" if quotable else f"{error} (rule {number})")
    return problems


def format_acl_file(users: list[User], new_user: Callable[[bytes], User]) -> bytes:
    """The file's text, or a `ConfigError` if it would read back as other permissions."""
    for user in users:
        # The format has no quoting, so an empty name or a ")" inside a selector cannot be told.
        try:
            twin = parse_acl_file(user.line(), "", new_user).get(user.name)
        except ConfigError:
            twin = None
        if twin is None or twin.rules() != user.rules():
            raise ConfigError(f"user '{to_text(user.name)}' cannot be written in the ACL format")
    return b"".join([user.line() + b"\n" for user in users])
