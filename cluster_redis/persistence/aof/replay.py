"""Reads an append-only log back: a torn tail is dropped, and any other damage is an error."""

from typing import BinaryIO, Final

from cluster_redis.engine.client import CLIENT_MULTI, CLIENT_REPLAY
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.aof.marks import MARK, OPENING, MarkReader
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.files import PIECE_BYTES, reason_of
from cluster_redis.persistence.loading import LoadError, RdbSource, Source
from cluster_redis.persistence.rdb.format import CorruptData
from cluster_redis.persistence.rdb.load import SIGNATURE
from cluster_redis.resp.parser import ProtocolError
from cluster_redis.resp.recorded import RecordedStream
from cluster_redis.resp.reply import Error, to_text

_ANNOTATION: Final = b"#"
_FIX: Final = "To give up the rest, back the file up and cut it at that offset."


class _Commands:
    """The commands of one file, from `start` on."""

    def __init__(self, engine: Engine, marks: MarkReader, file: BinaryIO, start: int) -> None:
        self.start = start
        self.has_run_damage = False
        self._annotated = 0
        self._whole = 0  # Up to the latest command that left no transaction open.
        self._stream = RecordedStream(accepts_inline=True)
        self._call = engine.clients.internal(CLIENT_REPLAY)
        self._executor = engine.executor
        self._config = engine.config
        self._log = engine.host.log
        self._marks = marks
        self._file = file
        self._unread = max(_end_of_data(file) - start, 0)
        file.seek(start)

    def sound_to(self) -> int:
        return self.start + self._whole

    def step(self, budget_bytes: int) -> bool:
        """True when no whole command is left."""
        parser = self._stream.parser
        client = self._call.client
        stop = parser.consumed + budget_bytes
        self._executor.read_clock()
        while parser.consumed < stop:
            before = parser.consumed
            argv = parser.next()
            if argv is None:
                self._marks.on_commands(self._stream.take(self._whole))
                if self._read_more():
                    continue
                if self._marks.may_have_swallowed_mark:
                    self._blame_last_write()
                    raise CorruptData("a command runs over its checksum")
                return True
            if argv and not argv[0].startswith(_ANNOTATION):
                self._run(argv)
            elif argv and not client.flags & CLIENT_MULTI:
                self._marks.on_commands(self._stream.take(before))
                self._annotate(self._stream.take(parser.consumed))
            if not client.flags & CLIENT_MULTI:
                self._whole = parser.consumed
        return False

    def check_tail(self) -> None:
        """What is left must be the start of one write, with no later write behind it."""
        tail = self._stream.take(self._stream.received)
        _, marked, rest = tail.partition(b"\r\n" + MARK)
        if tail[:1] not in (b"", b"*", _ANNOTATION) or (marked and b"\n" in rest):
            raise CorruptData("this is not the start of a whole command")

    def _read_more(self) -> bool:
        piece = self._file.read(min(self._unread, PIECE_BYTES))
        self._unread -= len(piece)
        if piece:
            self._stream.feed(piece)
        return len(piece) > 0

    def _annotate(self, line: bytes) -> None:
        try:
            self._marks.on_annotation(line)
        except CorruptData:
            self._blame_last_write()
            raise
        self._annotated = self._stream.taken

    def _blame_last_write(self) -> None:
        """The damage lies anywhere since the previous annotation."""
        self._whole = self._annotated
        self.has_run_damage = True

    def _run(self, argv: list[bytes]) -> None:
        outcome = self._executor.dispatch(self._call, argv)
        if not isinstance(outcome, Error):
            return
        command = self._call.client.last_command
        if command is None or not command.accepts(len(argv)):
            raise CorruptData(f"unknown command or arguments: '{to_text(argv[0][:40])}'")
        failure = f"'{to_text(command.full_name)}' failed with {to_text(outcome.code())}"
        if self._config.propagation_error_behavior == "panic":
            raise CorruptData(failure)
        self._log.warning(f"== CRITICAL == While loading the AOF, {failure}")


def _end_of_data(file: BinaryIO) -> int:
    """A power cut can leave zeros where the last writes were to go."""
    end = file.seek(0, 2)
    while end:
        start = file.seek(max(end - 4096, 0))
        data = file.read(end - start).rstrip(b"\0")
        if data:
            return start + len(data)
        end = start
    return 0


class AofSource(Source):
    """Replays into the live keyspace, so the caller suspends propagation."""

    def __init__(self, engine: Engine, dataset: Dataset, paths: list[str]) -> None:
        super().__init__(sum([engine.host.disk.size(path) for path in paths]))
        self.marks = MarkReader()
        self.cut_at = -1  # Where the last file's torn tail begins, if it has one.
        self._paths = paths
        self._index = 0
        self._earlier_bytes = 0
        self._file: BinaryIO | None = None
        self._file_size = 0
        self._preamble: RdbSource | None = None
        self._commands: _Commands | None = None
        self._engine = engine
        self._dataset = dataset

    def loaded(self) -> int:
        return self._earlier_bytes + self._offset()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = self._preamble = self._commands = None

    def step(self, budget_bytes: int) -> bool:
        stop = self.loaded() + budget_bytes
        while self._index < len(self._paths):
            try:
                if not self._step_in_file(budget_bytes):
                    return False
            except (CorruptData, ProtocolError) as error:
                self._on_damage(str(error))
            except OSError as failure:
                raise self._error(reason_of(failure)) from None
            self._earlier_bytes += self._file_size
            self._index += 1
            self.close()
            if self.loaded() >= stop:
                break
        return self._index == len(self._paths)

    def _step_in_file(self, budget_bytes: int) -> bool:
        file = self._file or self._open()
        preamble = self._preamble
        if preamble is not None:
            if not preamble.step(budget_bytes):
                return False
            preamble.install()
            self._commands = _Commands(self._engine, self.marks, file, preamble.loaded())
            self._preamble = None
        commands = self._commands
        assert commands is not None
        if not commands.step(budget_bytes):
            return False
        if commands.sound_to() < self._file_size:
            commands.check_tail()
            self._drop_torn_tail()
        return True

    def _open(self) -> BinaryIO:
        path = self._paths[self._index]
        self._file_size = self._engine.host.disk.size(path)
        file = self._file = self._engine.host.disk.open(path)
        if self._index == 0 and file.read(len(SIGNATURE)) == SIGNATURE:
            file.seek(0)
            self._preamble = RdbSource(self._dataset, path, file, self._file_size)
        else:
            self.marks.on_annotation(OPENING)
            self._commands = _Commands(self._engine, self.marks, file, 0)
        return file

    def _drop_torn_tail(self) -> None:
        if not self._is_last_file():
            raise self._error("the file ends in the middle of a command, and is not the last")
        if not self._engine.config.aof_load_truncated:
            raise self._error(f"unexpected end of file, and aof-load-truncated is no. {_FIX}")
        self._cut("ends in the middle of a write")

    def _on_damage(self, reason: str) -> None:
        allowed = self._engine.config.aof_load_corrupt_tail_max_size
        commands = self._commands
        if commands is None or not self._is_last_file():
            raise self._error(reason)
        if commands.has_run_damage or self._file_size - self._offset() > allowed:
            raise self._error(f"{reason}. {_FIX}")
        self._cut("has a damaged tail")

    def _cut(self, problem: str) -> None:
        self.cut_at = self._offset()
        self._engine.host.log.warning(
            f"{self._paths[self._index]} {problem}: dropping {self._file_size - self.cut_at} "
            f"bytes from offset {self.cut_at}"
        )

    def _is_last_file(self) -> bool:
        return self._index == len(self._paths) - 1

    def _offset(self) -> int:
        if self._preamble is not None:
            return self._preamble.loaded()
        return 0 if self._commands is None else self._commands.sound_to()

    def _error(self, reason: str) -> LoadError:
        path = self._paths[self._index]
        return LoadError(
            f"Bad file format reading the append only file {path}, "
            f"at offset {self._offset()}: {reason}"
        )
