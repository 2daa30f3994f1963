"""What the fuzz tests share. FUZZ_CASES sets how many inputs each parser gets."""

import gc
import os
import resource
import signal
from collections.abc import Iterator

FUZZ_CASES = int(os.environ.get("FUZZ_CASES", "300"))
CPU_SECONDS_A_CASE = 10
MEMORY_GROWTH_BYTES = 3 << 30


class Hang(BaseException):
    """No handler of the server's may take it for an error of its own."""


def _hang(*_):
    raise Hang(f"one input took over {CPU_SECONDS_A_CASE} CPU seconds")


def _cap_memory():
    try:
        with open("/proc/self/statm") as statm:
            in_use = int(statm.read().split()[0]) * resource.getpagesize()
    except FileNotFoundError:
        return  # macOS, which does not enforce the cap either.
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    if hard == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY_GROWTH_BYTES, hard))


def cases(count=FUZZ_CASES) -> Iterator[int]:
    """Numbers the inputs, and caps the time of each and the memory of all."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGVTALRM, _hang)
    _cap_memory()
    gc.freeze()  # Or each full collection would walk all of pytest's own objects.
    try:
        for number in range(count):
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_A_CASE)
            yield number
    finally:
        gc.unfreeze()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def mangle(rng, data):
    """`data` with a few bytes changed, cut, inserted or repeated."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        span = rng.choice([0, 1, 1, 1, 4, 8])
        huge = rng.choice([b"\x80", b"\x81", b"\xc3", b"$", b"*"]) + rng.choice([b"\xff", b"9"]) * 8
        data[at : at + span] = rng.choice(
            [rng.randbytes(span), b"\xff" * span, bytes(span), b"", huge, data[at - 9 : at]]
        )
    return bytes(data)
