"""How long each stage has taken lately."""

import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from shallowstream_ros.steps import Steps, T


@dataclass(frozen=True)
class Percentiles:
    """Milliseconds, over a stage's recent runs."""

    p50: float
    p95: float
    max: float


class Metrics:
    """Any thread may record or read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=256))
        self.seconds: defaultdict[str, float] = defaultdict(float)
        """Each stage's total so far."""

    def record(self, stage: str, seconds: float) -> None:
        with self._lock:
            self._recent[stage].append(seconds * 1000)
            self.seconds[stage] += seconds

    def timed(self, stage: str, steps: Steps[T]) -> Steps[T]:
        """Record the time that some work runs, on this thread or another, leaving out its pauses."""
        spent = 0.0
        while True:
            start = time.perf_counter()
            try:
                awaited = next(steps)
            except StopIteration as stop:
                self.record(stage, spent + time.perf_counter() - start)
                result: T = stop.value
                return result
            paused = time.perf_counter()
            yield awaited
            spent += (time.perf_counter() if awaited else paused) - start

    def percentiles(self) -> dict[str, Percentiles]:
        with self._lock:
            recent = {stage: list(values) for stage, values in self._recent.items()}
        return {
            stage: Percentiles(*np.percentile(values, [50, 95, 100]).tolist())
            for stage, values in recent.items()
        }


@dataclass
class WatchCounts:
    """What became of the keyframes that one watch was to judge."""

    checked: int = 0
    looked_at: int = 0
    """Those of the checked that got a second look."""
    missed: int = 0
    """Passed over, because too many were waiting or the check failed."""
    unknown: str = ""
    """Why the watch's state cannot be trusted now, if it cannot."""
