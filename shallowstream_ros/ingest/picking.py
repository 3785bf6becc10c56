"""The picking thread's work: from the inboxes, through each camera's picker, into the queues."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from shallowstream_ros.faults import Faults
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.locating import locate
from shallowstream_ros.ingest.picker import Picker
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import SECOND, Frame, Picture

if TYPE_CHECKING:
    from torch import Tensor

_READ_AHEAD = 4  # keyframes
_BEFORE_THE_MODEL = 64  # more keyframes of a camera that may wait until the memory is open and can keep them


class Picking:
    """With `lossless`, no queue drops anything, and the caller holds frames back instead."""

    def __init__(self, intake: Intake, metrics: Metrics, faults: Faults, lossless: bool) -> None:
        self.prepare: Callable[[Picture], Tensor] | None = None
        """Resizes for the model, once that has loaded, so that its own thread need not."""
        self._intake = intake
        self._metrics = metrics
        self._faults = faults
        self._lossless = lossless

    def step(self, settings: Settings, last: bool = False) -> bool:
        """Judge each camera's oldest frame. Returns False if there was none. `last` holds none back."""
        interval_ns, worked = round(SECOND / settings.max_rate), False
        for picker, candidate, silence in self._intake.arrivals():
            if dropped := picker.drop_forgotten():
                self._intake.settle(dropped, "dropped")
            if candidate:
                self._enqueue(picker, picker.release_before(candidate, interval_ns), settings)
                self._enqueue(picker, self._judge(picker, candidate, interval_ns), settings)
                worked = True
            elif last or (silence > 1 / settings.max_rate and not self._lossless):  # none sharper is coming
                self._enqueue(picker, picker.release(interval_ns), settings)
        return worked

    def read(
        self, frames: Iterable[Frame], settings: Settings, stop: threading.Event, last: bool = True
    ) -> None:
        """Offer and judge every frame of a recording, keeping only a few keyframes ahead of the model."""
        try:
            for frame in frames:
                self._intake.offer(frame, settings.rotation_of(frame.camera), map_id=settings.map_id)
                self.step(settings)
                self.look_up_poses()
                while not (stop.is_set() or self._intake.wait_for_room(_READ_AHEAD, 0.1)):
                    pass
                if stop.is_set():
                    return
        finally:
            self.step(settings, last)

    def look_up_poses(self) -> None:
        """Fetch waiting keyframes' poses, after they have had time to come and before they expire."""
        newest = {candidate.frame.camera: candidate.frame.stamp_ns for candidate, _ in self._intake.newest()}
        for candidate in self._intake.waiting():
            age_ns = newest.get(candidate.frame.camera, 0) - candidate.frame.stamp_ns
            if candidate.whereabouts.pose is None and SECOND // 2 <= age_ns <= 30 * SECOND:
                self._locate(candidate)

    def _locate(self, candidate: Candidate) -> None:
        candidate.whereabouts = locate(candidate.frame, candidate.size, self._faults, candidate.whereabouts)

    def _judge(self, picker: Picker, candidate: Candidate, interval_ns: int) -> Candidate | None:
        held, start = picker.held, time.perf_counter()
        try:
            picked = picker.judge(candidate, interval_ns)
        except Exception as error:  # whatever is wrong with one frame, the stream goes on
            self._intake.settle(candidate, "rejected", str(error) or type(error).__name__)
            return None
        self._metrics.record("change_gate", time.perf_counter() - start)
        for passed in {held, candidate} - {picked, picker.held}:
            if passed:
                self._intake.settle(passed, "skipped")
        return picked

    def _enqueue(self, picker: Picker, picked: Candidate | None, settings: Settings) -> None:
        if picked is None:
            return
        # A pose that is looked up may still be on its way. One that is given is final.
        if self._lossless and not callable(picked.frame.pose):
            self._locate(picked)
        if self._intake.done_before(picked):
            if callable(picked.frame.pose):
                self._locate(picked)
            self._intake.revisit(picked)
            self._intake.settle(picked, "skipped")
            return
        start = time.perf_counter()
        try:
            picked.jpeg = encode_jpeg(picked.picture)
            picked.pixels = prepare(picked.picture) if (prepare := self.prepare) else None
        except Exception as error:
            picker.start_afresh()
            self._intake.settle(picked, "rejected", str(error) or type(error).__name__)
            return
        self._metrics.record("prepare", time.perf_counter() - start)
        self._intake.enqueue(picked, self._queue_length(settings))

    def _queue_length(self, settings: Settings) -> int | None:
        if self._lossless:
            return None
        return settings.queue_length + (0 if self.prepare else _BEFORE_THE_MODEL)
