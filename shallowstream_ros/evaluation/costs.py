"""What a run cost: the time for a frame, the time to the first token, and the peak memory."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import psutil

from shallowstream_ros.evaluation.results import Result, Spent

MIB = 2**20
_SAMPLING = 0.05  # seconds


@dataclass(frozen=True)
class Cost:
    """One method's, over all of its memories."""

    frame_ms: float
    """The time spent indexing, for each frame received."""
    keyframe_ms: float
    first_token_ms: float | None
    """The median, over the questions that were answered."""
    peak_mb: float
    peak_gpu_mb: float


def cost_of(results: Sequence[Result]) -> Cost | None:
    """Return None for a method that has no memory of its own."""
    spent = [(result.recording, result.cost) for result in results if result.cost]
    if not spent:
        return None
    furthest: dict[tuple[str, ...], Spent] = dict(sorted(spent, key=lambda pair: pair[1].frames))
    milliseconds = 1000 * sum(each.indexing_seconds for each in furthest.values())
    waits = [one.timing.first_token_ms for one in results if not (one.error or one.finds or one.lists)]
    return Cost(
        frame_ms=milliseconds / max(sum(each.frames for each in furthest.values()), 1),
        keyframe_ms=milliseconds / max(sum(each.keyframes for each in furthest.values()), 1),
        first_token_ms=median(waits) if waits else None,
        peak_mb=max(each.peak_mb for _, each in spent),
        peak_gpu_mb=max(each.peak_gpu_mb for _, each in spent),
    )


class PeakMemory:
    """Samples this process's resident memory. The system's own peak would count the methods before it."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._most = 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="peak memory", daemon=True)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()

    @property
    def mb(self) -> float:
        return max(self._most, int(self._process.memory_info().rss)) / MIB

    def _sample(self) -> None:
        while not self._stop.wait(_SAMPLING):
            self._most = max(self._most, self._process.memory_info().rss)
