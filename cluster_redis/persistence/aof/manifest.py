"""The manifest, which lists the files that an append-only log is made of."""

from typing import Final, NamedTuple

from cluster_redis.config.words import join_words, split_words
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.resp.reply import to_bytes, to_text

# Redis skips comments, and drops them when it writes a manifest of its own.
_COVERS: Final = b"# covers"


class Part(NamedTuple):
    name: str
    sequence: int


class Manifest(NamedTuple):
    """A base, then increments in order. `retired` files only wait to be deleted.

    `covers` has the fingerprints of snapshots that hold nothing newer than the log. It is None
    unless this server wrote the log and kept it until it last ran.
    """

    base: Part | None = None
    increments: tuple[Part, ...] = ()
    retired: tuple[Part, ...] = ()
    covers: tuple[str, ...] | None = None

    def parts(self) -> list[Part]:
        return ([] if self.base is None else [self.base]) + list(self.increments)

    def encode(self) -> bytes:
        lines: list[bytes] = []
        if self.covers is not None:
            lines.append(b" ".join([_COVERS] + [to_bytes(mark) for mark in self.covers]))
        if self.base is not None:
            lines.append(_line(self.base, b"b"))
        lines += [_line(part, b"h") for part in self.retired]
        lines += [_line(part, b"i") for part in self.increments]
        return b"\n".join(lines) + b"\n"


def _line(part: Part, kind: bytes) -> bytes:
    return join_words([b"file", to_bytes(part.name), b"seq", b"%d" % part.sequence, b"type", kind])


def decode_manifest(data: bytes) -> Manifest:
    covers: tuple[str, ...] | None = None
    parts: dict[bytes, list[Part]] = {b"b": [], b"i": [], b"h": []}
    for number, line in enumerate(data.splitlines(), 1):
        if line.startswith(_COVERS):
            covers = tuple(to_text(line.removeprefix(_COVERS)).split())
        elif line.strip() and not line.startswith(b"#"):
            words = split_words(line) or []
            try:
                fields = dict(zip([word.lower() for word in words[::2]], words[1::2], strict=True))
                part = Part(to_text(fields[b"file"]), int(fields[b"seq"]))
                parts[fields[b"type"]].append(part)
            except (KeyError, ValueError):
                raise CorruptData(f"line {number} is not a valid entry") from None
            if part.name in ("", ".", "..") or any(mark in part.name for mark in "/\\\0"):
                raise CorruptData(f"line {number} names a path, not a file")
    bases, increments = parts[b"b"], parts[b"i"]
    sequences = [part.sequence for part in increments]
    if len(bases) > 1 or sequences != sorted(set(sequences)):
        raise CorruptData("it lists two bases, or increments out of order")
    if not bases and not increments:
        raise CorruptData("it lists no file")
    return Manifest(bases[0] if bases else None, tuple(increments), tuple(parts[b"h"]), covers)
