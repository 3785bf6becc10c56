"""The one thread that runs the model, a layer at a time, on whatever is most urgent."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shallowstream_ros.errors import ModelError, NotReadyError, ShallowStreamError, StoreError
from shallowstream_ros.model.loading import first_line
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import MemoryInfo

if TYPE_CHECKING:
    from shallowstream_ros.engine.memory import VisualMemory

_HEAD_START = 2.0  # seconds for which requests have the model to themselves
_RETRY = 1.0
_CHORES = 0.25
_FAULT_LIFE = 5.0  # seconds for which a request's fault is reported

logger = logging.getLogger(__name__)


@dataclass
class Job:
    """A request. Cancelling its future abandons it at its next pause."""

    steps: Steps[Any]
    future: Future[Any] = field(default_factory=Future)


@dataclass
class _Lane:
    """A kind of background work. Lanes that have work share the model in proportion to their weights."""

    weight: float
    ready: Callable[[], bool]
    start: Callable[[], Steps[None]]
    steps: Steps[None] | None = None
    used: float = 0.0
    retry_at: float = 0.0
    fault: str = ""


class Worker:
    """Quick requests go first, then questions in turn, then indexing, watches and chores.

    When requests keep coming, the background lanes get a quarter of the time.
    """

    def __init__(self, memory: "VisualMemory", paused: Callable[[], bool]) -> None:
        self.quick: deque[Job] = deque()
        self.questions: deque[Job] = deque()
        self.info: MemoryInfo = memory.info()
        self._memory = memory
        self._request_fault = ("", 0.0)
        self._chores_at = self._info_at = 0.0
        self._owed = -_HEAD_START  # seconds of requests that background work has had no share of
        self._watches = _Lane(1, lambda: memory.watcher.busy, memory.watcher.check_next)
        self._lanes = [
            _Lane(4, lambda: not paused() and memory.intake.waiting() > 0, memory.indexer.index_next),
            self._watches,
            _Lane(1, lambda: time.monotonic() >= self._chores_at, self._chores),
        ]

    @property
    def fault(self) -> str:
        message, when = self._request_fault
        recent = message if time.monotonic() - when < _FAULT_LIFE else ""
        return next((lane.fault for lane in self._lanes if lane.fault), recent)

    def run(self, stopping: Callable[[], bool]) -> None:
        try:
            while not stopping():
                if not self._step():
                    self._memory.intake.wait_for(
                        lambda: stopping() or self.quick or self.questions or self._due(), _CHORES
                    )
        finally:
            for steps in [lane.steps for lane in self._lanes if lane.steps]:
                steps.close()
            with suppress(StoreError):
                self._memory.indexer.save_last_seen()

    def refuse_waiting(self) -> None:
        for job in (*self.quick, *self.questions):
            with suppress(InvalidStateError):
                job.future.set_exception(NotReadyError("the model was unloaded"))

    def _due(self) -> list[_Lane]:
        return [
            lane for lane in self._lanes if lane.steps or (time.monotonic() >= lane.retry_at and lane.ready())
        ]

    def _step(self) -> bool:
        jobs, lanes, start = self.quick or self.questions, self._due(), time.monotonic()
        if jobs and not (lanes and self._owed > 0):
            self._serve(jobs)
            self._owed = min(self._owed + time.monotonic() - start, 0.5)
        elif lanes:
            lane = min(lanes, key=lambda lane: lane.used)
            self._advance(lane)
            spent = time.monotonic() - start
            for other in self._lanes:  # an idle lane saves up no time
                other.used = max(other.used, lane.used)
            lane.used += spent / lane.weight
            self._owed = max(self._owed - 3 * spent, -_HEAD_START)
        else:
            self._owed = -_HEAD_START
        return bool(jobs or lanes)

    def _serve(self, jobs: deque[Job]) -> None:
        job = jobs[0]
        with suppress(InvalidStateError):  # it was cancelled during this step
            try:
                if not job.future.cancelled():
                    next(job.steps)
            except StopIteration as stop:
                job.future.set_result(stop.value)
            except Exception as error:
                explained = explain(error)
                if explained.status == "FAILED":
                    self._request_fault = (str(explained), time.monotonic())
                job.future.set_exception(explained)
        if job.future.done():
            jobs.popleft().steps.close()

    def _advance(self, lane: _Lane) -> None:
        lane.steps = lane.steps or lane.start()
        try:
            next(lane.steps)
        except StopIteration:
            lane.steps, lane.fault = None, ""
        except Exception as error:
            fault = str(explain(error))
            if fault != lane.fault:
                logger.error("%s", fault, exc_info=not isinstance(error, ShallowStreamError))
            lane.steps, lane.fault, lane.retry_at = None, fault, time.monotonic() + _RETRY

    def _chores(self) -> Steps[None]:
        memory = self._memory
        if any(lane.fault for lane in self._lanes):
            memory.history.refresh()
        memory.indexer.save_last_seen()
        if self._watches.steps is None:
            memory.watcher.tick()
        if (start := time.monotonic()) >= self._info_at:
            self.info = memory.info()
            self._info_at = start + 100 * (time.monotonic() - start)  # counting reads every row
        while time.monotonic() < start + _CHORES:
            if not (memory.indexer.compress() or memory.history.upkeep()):
                self._chores_at = time.monotonic() + _CHORES
                return
            yield


def explain(error: Exception) -> ShallowStreamError:
    """Turn any failure into one line for a caller or the diagnostics."""
    if isinstance(error, ShallowStreamError):
        return error
    cause = first_line(error)
    if isinstance(error, MemoryError) or "out of memory" in cause or "allocate" in cause:
        return ModelError(f"the model ran out of memory; free some, or lower max_evidence ({cause})")
    return ModelError(f"the model failed: {type(error).__name__}: {cause}")
