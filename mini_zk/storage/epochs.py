"""The two promises that a member keeps across restarts."""

from typing import Final

from mini_zk.storage.folder import Damaged, Folder
from mini_zk.storage.zxid import LAST_EPOCH, epoch_of
from servers.core.host import Fatal

_ACCEPTED: Final = "acceptedEpoch"
_CURRENT: Final = "currentEpoch"


class Epochs:
    def __init__(self, folder: Folder) -> None:
        self.accepted = 0  # No leader of an earlier epoch will be followed.
        self.current = 0  # The log holds all the history that this epoch began with.
        self._folder = folder

    def load(self, last_zxid: int) -> None:
        """History is stored before its epoch, so after a crash the files may lag behind it."""
        self.accepted = self._read(_ACCEPTED)
        self.current = self._read(_CURRENT)
        current = max(self.current, epoch_of(last_zxid))
        self.accept(current)
        self.enter(current)

    def accept(self, epoch: int) -> None:
        if epoch > self.accepted:
            self._write(_ACCEPTED, epoch)
            self.accepted = epoch

    def enter(self, epoch: int) -> None:
        if epoch > self.current:
            self._write(_CURRENT, epoch)
            self.current = epoch

    def disown_history(self) -> None:
        """With its data removed, a member must not win elections on its old epoch."""
        if self._folder.disk.exists(self._folder.child(_CURRENT)):
            self._write(_CURRENT, 0)

    def _read(self, name: str) -> int:
        path = self._folder.child(name)
        if not self._folder.disk.exists(path):
            return 0
        digits = self._folder.disk.read(path).strip()
        if not digits.isdigit() or len(digits) > 10 or int(digits) > LAST_EPOCH:
            raise Damaged(path, 0, "it does not hold an epoch number")
        return int(digits)

    def _write(self, name: str, epoch: int) -> None:
        path = self._folder.child(name)
        try:
            self._folder.disk.replace(path, str(epoch).encode())
        except OSError as error:
            raise Fatal(f"cannot store {path}: {error}") from error
