"""The arguments that templates name. Pools are small, so that commands meet each other's data."""

from compat_tests.redis.differential.scripts import DUMP_AND_RESTORE, LIBRARY, SCRIPTS

INT64_MAX = 2**63 - 1
# Relative lifetimes are long and absolute ones are in the next century, so none passes in a run.
NEXT_CENTURY_S = 4_102_444_800

FAMILY_KEYS = {
    "string": ["s0", "s1", "s2"],
    "counter": ["n0", "n1"],
    "bitmap": ["b0", "b1", "b2"],
    "sketch": ["p0", "p1", "p2"],
    "hash": ["h0", "h1"],
    "list": ["l0", "l1", "l2"],
    "set": ["t0", "t1", "t2"],
    "zset": ["z0", "z1", "z2"],
    "stream": ["x0", "x1"],
    "array": ["a0", "a1"],
}
SHARED_KEYS = [key for keys in FAMILY_KEYS.values() for key in keys]

JUNK = [
    *["", "x", "-", "(", "-1", "0", "1", "2", "-0", "1.5", " 1", "1 ", "+1", "01", "1e2", "0x1"],
    *["nan", "inf", "-inf", str(INT64_MAX), str(INT64_MAX + 1), str(-INT64_MAX - 1)],
    *["NX", "XX", "COUNT", "LIMIT", "FIELDS", "WITHSCORES"],
]
MEMBERS = [*"abcdefg", "", "ab", "A", "\xff\x01", "1", "2", "-3", "10", "007", "1.5"]
FLOATS = ["0", "-0", "0.1", "-2.5", "1e3", "3.0e-5", "1e17", "1e300", ".5", "5.", "inf", "-inf"]
EDGE_INTEGERS = [INT64_MAX, INT64_MAX - 1, -INT64_MAX, -INT64_MAX - 1, 2**31, 2**32, -(2**53)]


def one_of(*choices):
    return lambda rng: rng.choice(choices)


def between(low, high):
    return lambda rng: rng.randint(low, high)


def mostly(usual, rare, share=0.9):
    return lambda rng: usual(rng) if rng.random() < share else rare(rng)


def prefixed(prefixes, word):
    return lambda rng: f"{rng.choice(prefixes)}{word(rng)}"


def stream_id(rng):
    return f"{rng.randint(0, 40)}-{rng.randint(0, 1)}"


def text(rng):
    return "".join(rng.choices("abc\x00\xff", k=rng.choice([1, 3, 8, 20, 44, 45, 60])))


def coordinate(limit):
    return mostly(
        lambda rng: round(rng.gauss(limit / 4, 1), 6),
        lambda rng: round(rng.uniform(-limit, limit) * 1.02, 4),
        0.7,
    )


member = one_of(*MEMBERS)
any_key = one_of(*SHARED_KEYS)
integer = mostly(between(-20, 20), one_of(*EDGE_INTEGERS))
number = mostly(between(-3, 6), mostly(one_of(*FLOATS), lambda rng: rng.uniform(-9, 9)), 0.6)

WORDS = {
    **{family: mostly(one_of(*keys), any_key, 0.95) for family, keys in FAMILY_KEYS.items()},
    "key": any_key,
    "db": mostly(between(0, 1), one_of(-1, 16)),
    "pattern": one_of("*", "?", "[a-c]*", "*1", "[^a]", "s?", "\\a", "[", "a*b"),
    "type": one_of("string", "list", "set", "zset", "hash", "stream", "array", "none"),
    "member": member,
    "value": mostly(member, text, 0.8),
    "element": between(0, 10**6),
    "integer": integer,
    "number": number,
    "index": mostly(between(-6, 6), one_of(100, -100, INT64_MAX, -INT64_MAX - 1)),
    "count": mostly(between(1, 4), one_of(0, -1, 100), 0.8),
    "picks": between(-8, 8),
    "offset": between(0, 70),
    "lifetime": mostly(between(10**6, 10**9), one_of(0, -1, INT64_MAX)),
    "second": mostly(between(NEXT_CENTURY_S, NEXT_CENTURY_S + 3), one_of(0, 1, INT64_MAX)),
    "instant": mostly(lambda rng: (NEXT_CENTURY_S + rng.randint(0, 3)) * 1000, one_of(0, 1, -1)),
    "digest": one_of("e6c632b61e964e1f", "0000000000000000", "E6C632B61E964E1F", "e6"),
    "width": one_of("u1", "u4", "u8", "u13", "u63", "i1", "i5", "i8", "i32", "i64", "u64", "i0"),
    "position": prefixed(["", "", "#"], between(0, 40)),
    "bound": prefixed(["", "", "("], number),
    "edge": mostly(prefixed("[(", member), one_of("-", "+"), 0.7),
    "place": between(1, 30),
    "longitude": coordinate(180),
    "latitude": coordinate(85),
    "distance": one_of(0, 1, 50, 150, 400.5, 3000, 10**5, 10**7),
    "unit": one_of("m", "km", "KM", "ft", "mi"),
    "id": mostly(stream_id, one_of("0", "5", "7-*", "18446744073709551615-18446744073709551615")),
    "rising": lambda rng: f"{rng.next_step()}-{rng.choice(['0', '1', '*'])}",
    "limit": mostly(prefixed(["", "", "("], stream_id), one_of("-", "+", "9"), 0.6),
    "group": mostly(one_of("g0"), one_of("g1"), 0.8),
    "consumer": one_of("c0", "c1"),
    "idle": one_of(0, 0, 10**8),
    "slot": mostly(between(0, 12), one_of(4095, 4096, 10**6, 2**40, 2**64 - 2, 2**64 - 1)),
    "regex": one_of("^a", "b$", "[0-9]+", "a|c", "^.{2,}$", "("),
    "script": one_of(*SCRIPTS),
    "copier": one_of(DUMP_AND_RESTORE),
    "library": one_of(LIBRARY),
}
