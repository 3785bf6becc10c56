"""Replays recordings into a memory, asking each question at its time with no sight of later frames."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import torch

from shallowstream_ros.engine.memory import VisualMemory
from shallowstream_ros.evaluation.asking import Reply, Task, put
from shallowstream_ros.evaluation.costs import MIB, PeakMemory
from shallowstream_ros.evaluation.recordings import timed_frames
from shallowstream_ros.evaluation.results import Spent
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.types import Frame, IndexReport


def replay(
    memory: VisualMemory, sources: Sequence[Source], tasks: Sequence[Task], until: float
) -> Iterator[Reply]:
    """Yield each task's reply, and then index on to the offset `until`. The memory must be empty."""
    feed = _Feed(memory, sources)
    device = memory.engine.parts.models.compute.device
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    with PeakMemory() as peak:
        for task in sorted(tasks, key=lambda task: task.moment):
            feed.index_until(task.moment)
            reply = _serve(task, memory)
            on_gpu = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else 0
            reply.row["cost"] = asdict(replace(feed.spent, peak_mb=peak.mb, peak_gpu_mb=on_gpu / MIB))
            yield reply
    feed.index_until(until)


def _serve(task: Task, memory: VisualMemory) -> Reply:
    settings = memory.shared.settings
    parts = memory.engine.parts
    # What is kept of earlier questions would make every method look faster than the one before it.
    parts.answerer.forget()
    if parts.models.glance:
        parts.models.glance.forget_texts()
    parts.scoring.diversity = task.method.diversity
    if task.method.flat:
        memory.shared.settings = settings.replace(search_budget=0)
    try:
        return put(task, memory, settings.timeout)
    finally:
        memory.shared.settings = settings


class _Feed:
    """Gives a memory the frames of its recordings, up to one moment after another."""

    def __init__(self, memory: VisualMemory, sources: Sequence[Source]) -> None:
        self.spent = Spent()
        self._memory = memory
        self._sources = sources
        self._frames = timed_frames(sources)
        self._next = next(self._frames, None)
        self._begun = -1

    def index_until(self, moment: float) -> None:
        while self._next and self._next.offset <= moment:
            recording = self._next.recording
            source = self._sources[recording].fingerprint if recording != self._begun else ""
            self._begun = recording
            self._count(self._memory.index(self._until(moment, recording), source, more=True))
            if self._next is None or self._next.recording != recording:
                self._count(self._memory.index([]))

    def _until(self, moment: float, recording: int) -> Iterator[Frame]:
        while self._next and self._next.recording == recording and self._next.offset <= moment:
            yield self._next.frame
            self._next = next(self._frames, None)

    def _count(self, report: IndexReport) -> None:
        self.spent.frames += report.frames_received
        self.spent.keyframes += report.frames_indexed
        self.spent.indexing_seconds += report.seconds
