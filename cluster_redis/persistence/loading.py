"""Loading in slices, between which the node answers -LOADING and keeps up its links."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import BinaryIO, Final

from cluster_redis.engine.admission import STAGE_LOADING, Guard, RefuseFlagged, RefuseUnflagged
from cluster_redis.engine.flags import LOADING, NO_ASYNC_LOADING
from cluster_redis.engine.parts import Engine
from cluster_redis.persistence.dataset import Dataset
from cluster_redis.persistence.files import reader_of, reason_of
from cluster_redis.persistence.rdb.format import CorruptData
from servers.core.clock import Timer

_REFUSAL: Final = "LOADING Redis is loading the dataset in memory"
_WHOLE: Final = 1 << 60


class LoadError(Exception):
    """The message names the file and the offset."""


class Source(ABC):
    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    def step(self, budget_bytes: int) -> bool:
        """Load about so many bytes. True at the end. Raises `LoadError`."""

    @abstractmethod
    def loaded(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...

    def load_all(self) -> None:
        try:
            while not self.step(_WHOLE):
                pass
        finally:
            self.close()


class RdbSource(Source):
    """Reads a snapshot into `loader`, for the caller to install."""

    def __init__(
        self, dataset: Dataset, name: str, file: BinaryIO, size: int, drop_expired: bool = False
    ) -> None:
        super().__init__(size)
        self.loader = dataset.loader(reader_of(file, size), drop_expired)
        self._dataset = dataset
        self._name = name
        self._file = file

    def step(self, budget_bytes: int) -> bool:
        try:
            return self.loader.step(budget_bytes)
        except CorruptData as error:
            raise self._error(str(error)) from None
        except OSError as failure:
            raise self._error(reason_of(failure)) from None

    def install(self) -> None:
        try:
            self._dataset.install(self.loader)
        except CorruptData as error:
            raise self._error(str(error)) from None

    def loaded(self) -> int:
        return self.loader.reader.position()

    def close(self) -> None:
        self._file.close()

    def _error(self, reason: str) -> LoadError:
        return LoadError(f"Can't load {self._name}, at offset {self.loaded()}: {reason}")


class Loading:
    def __init__(self, engine: Engine) -> None:
        self.source: Source | None = None
        self.serves_old_data = False
        self._done: Callable[[LoadError | None], None] | None = None
        self._timer: Timer | None = None
        self._started_ms = 0
        self._engine = engine

    def run(
        self,
        source: Source,
        done: Callable[[LoadError | None], None],
        serve_old_data: bool = False,
    ) -> None:
        """Small data is loaded, and `done` called, before this returns."""
        assert self.source is None
        self.source = source
        self.serves_old_data = serve_old_data
        self._done = done
        self._started_ms = self._engine.host.clock.wall_ms()
        guard: Guard = RefuseUnflagged(LOADING, _REFUSAL)
        if serve_old_data:
            guard = RefuseFlagged(NO_ASYNC_LOADING, _REFUSAL)
        self._engine.admission.set(STAGE_LOADING, guard)
        self._step()

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self.source is not None:
            self.source.close()
        self.source = self._done = self._timer = None
        self._engine.admission.set(STAGE_LOADING, None)

    def info(self) -> dict[str, object]:
        source = self.source
        if source is None:
            return {}
        loaded = source.loaded()
        elapsed_ms = self._engine.host.clock.wall_ms() - self._started_ms
        return {
            "loading_start_time": self._started_ms // 1000,
            "loading_total_bytes": source.size,
            "loading_loaded_bytes": loaded,
            "loading_loaded_perc": f"{100 * loaded / max(source.size, 1):.2f}",
            "loading_eta_seconds": elapsed_ms * (source.size - loaded) // (loaded + 1) // 1000,
        }

    def _step(self) -> None:
        source, done = self.source, self._done
        assert source is not None and done is not None
        config = self._engine.config
        delay_us = max(config.key_load_delay, 0)
        failure: LoadError | None = None
        try:
            if not source.step(1 if delay_us else config.loading_process_events_interval_bytes):
                self._timer = self._engine.host.clock.call_later(delay_us // 1000, self._step)
                return
        except LoadError as error:
            failure = error
        self.cancel()
        done(failure)
