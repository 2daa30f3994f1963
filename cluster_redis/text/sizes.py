"""Sizes in bytes, as INFO shows them to people."""


def human_bytes(size: int) -> str:
    for power, unit in ((5, "P"), (4, "T"), (3, "G"), (2, "M"), (1, "K")):
        if size >= 1 << 10 * power:
            return f"{size / (1 << 10 * power):.2f}{unit}"
    return f"{size}B"
