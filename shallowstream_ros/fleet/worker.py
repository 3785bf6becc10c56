"""Makes a memory of each recording that it is given, with models that it loads once."""

import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from logging.handlers import BufferingHandler
from pathlib import Path

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.loaded import LoadedModels
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.engine.models import load_models
from shallowstream_ros.errors import InputError, NotReadyError, ShallowStreamError
from shallowstream_ros.inputs.source import Source, open_recording
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.staging import publish
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.temporary import temporary_folder
from shallowstream_ros.types import IndexReport

Adopted = dict[str, tuple[str, bytes]]
"""Each encoder's model and profile."""

_LONGEST_NAME = 100
_MARK = 16  # characters of a recording's fingerprint, with which its memory's name ends


@dataclass(frozen=True)
class Recording:
    path: Path
    name: str
    """Its source, unless the settings give one."""


@dataclass(frozen=True)
class Outcome:
    """With no `report` and no `failure`, the fleet held the recording already."""

    recording: Recording
    report: IndexReport | None = None
    failure: str = ""
    warnings: list[str] = field(default_factory=list)


def adopted_by(store: Store) -> Adopted:
    profiles = {encoder: store.profile(encoder) for encoder in ("shallow", "glance")}
    return {encoder: (store.model(encoder), data) for encoder, data in profiles.items() if data}


class Worker:
    """`adopted` is what the fleet's memories were made with, so that the new ones' scores compare."""

    def __init__(self, fleet: Path, topics: Sequence[str], adopted: Adopted, settings: Settings) -> None:
        self._fleet, self._settings, self._topics, self._adopted = fleet, settings, topics, adopted
        self._models: LoadedModels | None = None
        heap.keep_large_buffers()

    def __call__(self, recording: Recording) -> list[Outcome]:
        """Return its one outcome. A fault that any other recording would meet too is a `NotReadyError`."""
        if not self._fleet.is_dir():
            raise NotReadyError(f"a worker cannot see {self._fleet}; put it on storage that they all share")
        with _warnings() as records:
            source = open_recording(recording.path, self._settings, self._topics)
            outcome = Outcome(recording, None if self._holds(source) else self._index(recording, source))
            return [replace(outcome, warnings=[record.getMessage() for record in records])]

    def _index(self, recording: Recording, source: Source) -> IndexReport | None:
        models = self._load()
        with temporary_folder() as temporary:
            folder = temporary / "memory"
            settings = self._settings.replace(
                memory_dir=str(folder), source=self._settings.source or recording.name
            )
            with VisualMemory(settings, models=models) as memory:
                report = memory.index(source.frames(), source.fingerprint)
                causes = memory.shared.intake.rejections()
            if report.frames_rejected == report.frames_received:
                raise InputError(
                    f"{recording.path} has no usable frame: {'; '.join(causes) or 'its cameras sent none'}"
                )
            name = re.sub(r"[^\w-]+", "_", recording.name, flags=re.ASCII)[-_LONGEST_NAME:]
            if self._holds(source):  # a copy of the recording, which another worker had
                return None
            publish(folder, self._fleet / f"{name}-{source.fingerprint[:_MARK]}")
        for copy in self._memories_of(source)[1:]:  # the two finished together
            shutil.rmtree(copy, ignore_errors=True)
        return report

    def _holds(self, source: Source) -> bool:
        """A memory that has forgotten everything is made again, as a single one would be filled again."""
        for folder in self._memories_of(source):
            with Store(folder, read_only=True) as store:
                if store.cameras() or store.progress(source.fingerprint) or store.meta("forgetting"):
                    return True
            shutil.rmtree(folder)
        return False

    def _memories_of(self, source: Source) -> list[Path]:
        return sorted(self._fleet.glob(f"*-{source.fingerprint[:_MARK]}"))

    def _load(self) -> LoadedModels:
        if self._models is None:
            try:
                with temporary_folder() as folder, self._start(folder) as store:
                    self._models = LoadedModels(load_models(store, self._settings, Metrics()), store)
            except ShallowStreamError as error:
                raise NotReadyError(str(error).replace(str(folder), str(self._fleet))) from error
        return self._models

    def _start(self, folder: Path) -> Store:
        store = Store(folder, read_only=False)
        for encoder, (model, profile) in self._adopted.items():
            store.adopt(encoder, model, profile)
        return store


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Hold the log back, for the job to show with the recording's name."""
    logger, handler = logging.getLogger("shallowstream_ros"), BufferingHandler(2**31)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    passed_on, logger.propagate = logger.propagate, False
    try:
        yield handler.buffer
    finally:
        logger.propagate = passed_on
        logger.removeHandler(handler)
