"""The append-only file's folder. The manifest alone says which of its files count."""

import os.path
from typing import Final

from cluster_redis.config.settings import Config
from cluster_redis.persistence.aof.manifest import Manifest, Part, decode_manifest
from cluster_redis.persistence.files import discard
from servers.core.storage import Disk

_DEFAULT_STEM: Final = "appendonly.aof"
_COVERED_SNAPSHOTS: Final = 2  # The one in place, and the one about to replace it.


class AofFolder:
    def __init__(self, disk: Disk, config: Config) -> None:
        self.path = config.path(config.appenddirname)
        self.manifest_path = os.path.join(self.path, config.appendfilename + ".manifest")
        self.manifest = Manifest()
        self._stem = config.appendfilename
        self._single_file = config.path(config.appendfilename)
        self._disk = disk
        self._config = config

    def read(self) -> None:
        """Raises `CorruptData`. A log in the one file of Redis 6 is taken as a base."""
        if self._disk.exists(self.manifest_path):
            self.manifest = decode_manifest(self._disk.read(self.manifest_path))
        elif self._disk.exists(self._single_file):
            self.manifest = Manifest(base=Part(self._stem, 1))

    def claim(self) -> None:
        """Get the folder ready for writing, or raise `OSError`."""
        self._disk.make_folder(self.path)
        if not self.lock():
            raise OSError(f"{self.path} is in use by another node")

    def lock(self) -> bool:
        # Nodes may share the folder if each has an `appendfilename` of its own.
        has_own_name = self._stem != _DEFAULT_STEM
        return self._disk.lock(self.inside(f"{self._stem}.lock") if has_own_name else self.path)

    def adopt_single_file(self) -> None:
        """Move Redis 6's file in. With the manifest written first, a crash loses nothing."""
        base = self.manifest.base
        if base is not None and self.path_of(base) == self._single_file:
            self.commit(self.manifest)
            self._disk.rename(self._single_file, self.inside(base.name))

    def inside(self, name: str) -> str:
        return os.path.join(self.path, name)

    def path_of(self, part: Part) -> str:
        path = self.inside(part.name)
        if part.name == self._stem and not self._disk.exists(path):
            return self._single_file
        return path

    def paths(self) -> list[str]:
        return [self.path_of(part) for part in self.manifest.parts()]

    def temporary(self, purpose: str) -> str:
        return self.inside(f"temp-{purpose}-{self._stem}")

    def size(self) -> int:
        return sum([self._disk.size(path) for path in self.paths()])

    def next_base(self, suffix: str) -> Part:
        base = self.manifest.base
        return self._unused(base.sequence if base else 0, f"base.{suffix}")

    def next_increment(self) -> Part:
        increments = self.manifest.increments
        return self._unused(increments[-1].sequence if increments else 0, "incr.aof")

    def commit(self, manifest: Manifest) -> None:
        self._disk.replace(self.manifest_path, manifest.encode())
        self.manifest = manifest

    def start_over(self, base: Part, increments: tuple[Part, ...], covers: str = "") -> None:
        """Make these files the whole log, and retire those that it had."""
        old = self.manifest
        retired = old.retired + tuple(part for part in old.parts() if part not in increments)
        covered = (covers,) if covers else old.covers or ()
        self.commit(Manifest(base, increments, retired, covered if increments else None))

    def collect_garbage(self) -> None:
        manifest = self.manifest
        if not manifest.retired or self._config.aof_disable_auto_gc:
            return
        listed = [part.name for part in manifest.parts()]
        for part in manifest.retired:
            if part.name not in listed:
                discard(self._disk, self.path_of(part))
        self.manifest = manifest._replace(retired=())
        try:
            self.commit(self.manifest)
        except OSError:
            pass  # A retired file that is listed and gone does no harm.

    def cover(self, snapshot: str) -> None:
        """Note the fingerprint of a snapshot that holds nothing which the log lacks."""
        covers = self.manifest.covers or ()
        if snapshot not in covers:
            self.commit(self.manifest._replace(covers=(covers + (snapshot,))[-_COVERED_SNAPSHOTS:]))

    def set_aside(self, label: str) -> str:
        """Keep the log's files for good, under a manifest of another name, which is returned."""
        path = f"{self.manifest_path}.{label}"
        self._disk.replace(path, self.manifest.encode())
        self.manifest = Manifest()
        return path

    def _unused(self, after: int, suffix: str) -> Part:
        sequence = after + 1
        while self._disk.exists(self.inside(f"{self._stem}.{sequence}.{suffix}")):
            sequence += 1
        return Part(f"{self._stem}.{sequence}.{suffix}", sequence)
