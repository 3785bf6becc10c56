"""Does an evaluation's jobs one after another, with models that it loads once."""

import gc
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from shallowstream_ros.engine import heap
from shallowstream_ros.engine.loaded import LoadedModels
from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.evaluation.asking import Reply, Task
from shallowstream_ros.evaluation.baselines import Baselines
from shallowstream_ros.evaluation.depths import profile_at
from shallowstream_ros.evaluation.methods import Indexing
from shallowstream_ros.evaluation.recordings import Recordings
from shallowstream_ros.evaluation.replay import replay
from shallowstream_ros.settings import NO_MODEL, Settings


@dataclass(frozen=True)
class Job:
    """The tasks that one memory serves, or with no `indexing` the baselines' for its recordings."""

    recordings: Recordings
    indexing: Indexing | None
    tasks: list[Task]
    memory_dir: str = ""
    """Where the memory is kept. Empty erases it after the job."""
    until: float = 0.0
    """The offset up to which it is filled, even if its tasks come earlier."""


class Worker:
    """It holds one set of models at a time, so jobs that index alike should come together."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._indexing = Indexing()
        self._models: LoadedModels | None = None
        self._baselines = Baselines(settings)
        heap.keep_large_buffers()

    def __call__(self, job: Job) -> Iterator[Reply]:
        sources = job.recordings.open(self._settings)
        if job.memory_dir:
            # What an interrupted replay left may hold frames that its next question must not see.
            shutil.rmtree(job.memory_dir, ignore_errors=True)
        with self._open(job.indexing or Indexing(), job.memory_dir) as memory:
            if job.indexing:
                yield from replay(memory, sources, job.tasks, job.until)
            else:
                yield from self._baselines.answer(memory.engine.parts.answerer, sources, job.tasks)

    def _open(self, indexing: Indexing, memory_dir: str) -> VisualMemory:
        settings = self._settings.replace(memory_dir=memory_dir)
        if indexing != self._indexing:
            self._indexing = indexing
            self._models = None
            self._baselines = Baselines(self._settings)
            gc.collect()  # earlier models must not count towards this one's peak
        if not indexing.glance:
            settings = settings.replace(glance_model=NO_MODEL)
        if indexing.depth:
            settings = settings.replace(profile=str(profile_at(indexing.depth, settings)))
        heap.trim()
        memory = VisualMemory(settings, models=self._models)
        self._models = memory.models
        return memory
