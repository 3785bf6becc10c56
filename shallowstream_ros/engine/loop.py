"""The one loop that decides what runs next: a layer at a time, of whatever is most urgent."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from shallowstream_ros.engine.cpu_share import CpuShare
from shallowstream_ros.faults import Faults, explain
from shallowstream_ros.steps import Steps

_HEAD_START = 2.0  # seconds for which requests have the model to themselves
_MOST_DEBT = 0.5  # seconds of requests that the lanes can be owed a share of
_REQUESTS_PER_LANE = 3  # seconds of requests for each second of the lanes, while both have work
_RETRY = 1.0
_TICK = 0.25


@dataclass(eq=False)
class Job:
    """A request. Cancelling its future abandons it at its next pause."""

    steps: Steps[Any]
    future: Future[Any] = field(default_factory=Future)
    awaited: Future[Any] | None = None

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):  # it has been cancelled
            self.future.set_exception(error)


@dataclass(eq=False)
class Lane:
    """A kind of background work. Lanes that have work share the model in proportion to their weights."""

    name: str
    weight: float
    ready: Callable[[], bool]
    start: Callable[[], Steps[None]]
    spare: bool = False
    """It runs only while nothing else wants to, and within the share of the cores."""
    late: Callable[[], bool] = lambda: False
    """While this holds, a question has no head start, and only half of the time."""
    steps: Steps[None] | None = None
    awaited: Future[Any] | None = None
    used: float = 0.0
    retry_at: float = 0.0  # after a fault; 0 once it has worked again


class Loop:
    """Searches go first, then forgetting, then questions, each kind in turn, and then the lanes.

    When requests keep coming, the lanes get a quarter of the time. Any thread may queue a job and set `wake`.
    """

    def __init__(self, lanes: Sequence[Lane], faults: Faults, wake: threading.Event, share: CpuShare) -> None:
        self.quick: deque[Job] = deque()
        self.forgetting: deque[Job] = deque()
        self.questions: deque[Job] = deque()
        self.waits: deque[Job] = deque()
        """Jobs that only wait for the lanes. The first gets a step after each of any other work."""
        self.wake = wake
        self._lanes = lanes
        self._faults = faults
        self._share = share
        self._debt_to_lanes = -_HEAD_START
        """Seconds of requests that the lanes have had no share of. Above 0, a lane goes before a request."""

    def jobs(self) -> list[Job]:
        queues = (self.quick, self.forgetting, self.questions, self.waits)
        return [job for queue in queues for job in queue.copy()]

    def run(self, until: Callable[[], bool], strict: bool = False) -> None:
        """Work on this thread. A lane's fault is reported and retried, or with `strict` raised."""
        while True:
            self.wake.clear()
            if self.waits:
                self._serve(self.waits)
            if until():
                return
            if not self._step(strict):
                self.wake.wait(_TICK)

    def busy(self) -> bool:
        """Tell whether any lane has work, due now or not."""
        return any(lane.steps or lane.ready() for lane in self._lanes)

    def abandon_lanes(self) -> None:
        """Drop the background work in hand. Each lane puts back what it had taken, and starts on it again."""
        for lane in self._lanes:
            steps, lane.steps, lane.awaited = lane.steps, None, None
            if steps:
                steps.close()

    def _step(self, strict: bool) -> bool:
        """Advance one request or one lane. Returns False if none can."""
        jobs = self._most_urgent_queue()
        late = jobs is self.questions and any(lane.late() for lane in self._lanes)
        if late:
            self._debt_to_lanes = max(self._debt_to_lanes, -_TICK)
        lane = self._next_lane(bool(jobs), strict)
        start = time.monotonic()
        if lane:
            self._advance(lane, strict)
            self._charge(lane, time.monotonic() - start, late)
        elif jobs:
            cpu = time.process_time()
            self._serve(jobs)
            self._share.excuse(time.process_time() - cpu)
            self._debt_to_lanes = min(self._debt_to_lanes + time.monotonic() - start, _MOST_DEBT)
        else:
            self._debt_to_lanes = -_HEAD_START
            return False
        return True

    def _most_urgent_queue(self) -> deque[Job] | None:
        for queue in (self.quick, self.forgetting, self.questions):
            if queue and (queue[0].future.done() or _awake(queue[0])):
                return queue
        return None

    def _next_lane(self, requests_wait: bool, strict: bool) -> Lane | None:
        """Return the lane that has had least of its share, unless it is a request's turn."""
        if requests_wait and self._debt_to_lanes <= 0:
            return None
        due = [lane for lane in self._lanes if self._due(lane, strict)]
        lanes = [lane for lane in due if not lane.spare]
        if not lanes and not requests_wait and self._share.has_room():
            lanes = due
        return min(lanes, key=lambda lane: lane.used, default=None)

    def _charge(self, lane: Lane, seconds: float, late: bool) -> None:
        for other in self._lanes:  # an idle lane saves up no time
            other.used = max(other.used, lane.used)
        lane.used += seconds / lane.weight
        repaid = seconds if late else _REQUESTS_PER_LANE * seconds
        self._debt_to_lanes = max(self._debt_to_lanes - repaid, -_HEAD_START)

    def _due(self, lane: Lane, strict: bool) -> bool:
        if lane.steps:
            return _awake(lane)
        return (strict or time.monotonic() >= lane.retry_at) and lane.ready()

    def _serve(self, jobs: deque[Job]) -> None:
        job = jobs[0]
        try:
            if not job.future.done():
                job.awaited = self._watched(next(job.steps))
        except StopIteration as stop:
            with suppress(InvalidStateError):  # it was cancelled during this step
                job.future.set_result(stop.value)
        except Exception as error:
            if explain(error, "the model").status == "FAILED":
                self._faults.note("the model", error)
            job.fail(error)
        if job.future.done():
            jobs.popleft().steps.close()

    def _advance(self, lane: Lane, strict: bool) -> None:
        steps, lane.steps = lane.steps or lane.start(), None
        try:
            lane.steps, lane.awaited = steps, self._watched(next(steps))
        except StopIteration:
            lane.retry_at = 0.0
            self._faults.clear(lane.name)
        except Exception as error:
            lane.retry_at = time.monotonic() + _RETRY
            if strict:
                raise
            self._faults.note(lane.name, error, lasting=True)

    def _watched(self, awaited: "Future[Any] | None") -> "Future[Any] | None":
        if awaited:
            awaited.add_done_callback(lambda _: self.wake.set())
        return awaited


def _awake(work: Job | Lane) -> bool:
    return work.awaited is None or work.awaited.done()
