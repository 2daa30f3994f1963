"""Turns valid input into input that is nearly so."""

from struct import pack

from tests.fuzzing import FUZZ_CASES

# A case that needs a running ensemble costs as much as dozens that need only a parser.
LIVE_CASES = max(FUZZ_CASES // 50, 40)
_NUMBERS = [pack(">i", n) for n in (-(2**31), -2, -1, 0, 1, 255, 2**20, 2**31 - 1)]
WORDS = [*(each.encode() for each in '=:;\\"{}#.-[]|\n\0é²'), b"\\u12", b"9" * 30, b"\xff", b"/*"]


def mangle(rng, data, inserts=_NUMBERS):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.randrange(len(data) + 1)
        match rng.randrange(9):
            case 0 | 1 | 2:
                data[at : at + 1] = rng.randbytes(1)
            case 3 | 4 | 5:
                new = rng.choice(inserts)
                data[at : at + rng.choice([0, len(new), len(new)])] = new
            case 6:
                del data[at : at + rng.randint(1, 20)]
            case 7:
                data[at:at] = data[rng.randrange(at + 1) : at]
            case 8:
                del data[at:]
    return bytes(data)
