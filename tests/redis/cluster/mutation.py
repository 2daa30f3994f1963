"""Damage for fuzzing, aimed at the bytes that carry structure rather than at slot bitmaps."""


def mutate(rng, data):
    damaged = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        end = len(damaged)
        regions = [(0, min(80, end)), (min(2128, end - 1), end), (max(end - 300, 0), end), (0, end)]
        at = rng.randrange(*rng.choice(regions))
        how = rng.randrange(8)
        if how < 4:
            damaged[at] = rng.choice([0, 1, 2, 0x20, 0x30, 0x61, 0xFF, rng.randrange(256)])
        elif how < 6:
            damaged[at] ^= 1 << rng.randrange(8)
        elif how == 6:
            source = rng.choice([40, 2128, rng.randrange(end)])
            piece = damaged[source : source + 40]
            target = rng.choice([40, 2128, 2256, at])
            damaged[target : target + len(piece)] = piece
        else:
            del damaged[max(at, 1) :]
            damaged += rng.randbytes(rng.randrange(9))
    return bytes(damaged)
