"""Commands that are never sent, each with its reason."""

import re
from itertools import pairwise

LIFETIME_THIRD = {b"EXPIRE", b"PEXPIRE", b"SETEX", b"PSETEX", b"HEXPIRE", b"HPEXPIRE", b"RESTORE"}
TIMED_OPTIONS = {b"EX", b"PX", b"IDLE", b"CLAIM", b"IDMP-DURATION"}


def number_at(words, at):
    return int(words[at]) if at < len(words) and re.fullmatch(rb" *[-+]?\d+", words[at]) else 0


def depends_on_timing(words):
    """A lifetime or an idle time is so short that it may pass during a run."""
    spans = [span for option, span in pairwise(words) if option in TIMED_OPTIONS]
    if words[0] in LIFETIME_THIRD:
        spans += words[2:3]
    return any(span.isdigit() and 0 < int(span) < 5000 for span in spans)


def leaves_expired_keys(words):
    """MSETEX stores keys whose time has passed, and each server finds them when it next looks."""
    times = [time for option, time in pairwise(words) if option in (b"EXAT", b"PXAT")]
    return words[0] == b"MSETEX" and any(time in (b"1", b"2") for time in times)


def invents_a_cursor(words):
    """A cursor means something only to the server that gave it."""
    scans = words[0] in (b"SCAN", b"HSCAN", b"SSCAN", b"ZSCAN")
    return scans and number_at(words, 1 if words[0] == b"SCAN" else 2) != 0


def may_need_pages(words):
    """How many pages a scan takes depends on the server's tables."""
    counts = [count for option, count in pairwise(words) if option == b"COUNT"]
    return words[0].endswith(b"SCAN") and words[0] != b"ARSCAN" and counts[-1:] != [b"1000"]


def skips_sorting(words):
    """With no star after BY, a set comes in the order of the server's table."""
    patterns = [pattern for option, pattern in pairwise(words) if option == b"BY"]
    return words[0].startswith(b"SORT") and any(b"*" not in pattern for pattern in patterns)


def wraps_an_index(words):
    """Redis cuts LSET's index to 32 bits and may then change an item; we refuse the index."""
    return words[0] == b"LSET" and abs(number_at(words, 2)) >= 2**31


def is_answered_twice(words):
    """Redis sends two replies to SET with GET and a malformed digest; we send the error alone."""
    digests = [digest for option, digest in pairwise(words) if option in (b"IFDEQ", b"IFDNE")]
    return words[0] == b"SET" and b"GET" in words and any(len(text) != 16 for text in digests)


def is_excluded(command):
    words = [word.upper() for word in command]
    reasons = (
        depends_on_timing,
        leaves_expired_keys,
        invents_a_cursor,
        may_need_pages,
        skips_sorting,
        wraps_an_index,
        is_answered_twice,
    )
    return any(reason(words) for reason in reasons)
