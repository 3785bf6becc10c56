"""Each camera's way in: an inbox, the change gate and a bounded queue, with every frame accounted for."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from shallowstream_ros.engine.health import CameraHealth
from shallowstream_ros.ingest.camera import Camera
from shallowstream_ros.ingest.clock import Timeline
from shallowstream_ros.ingest.picker import Arrival, Gate, View
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.images import encode_jpeg
from shallowstream_ros.types import SECOND, Frame, Picture

if TYPE_CHECKING:
    from torch import Tensor

_INBOX = 32

logger = logging.getLogger(__name__)


class Intake:
    """Three threads meet here: one offers frames, one gates them, and the model's takes keyframes."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.prepare: Callable[[Picture], Tensor] | None = None
        self.changed = threading.Condition()
        """Guards the cameras, and is notified whenever there is something new to do."""
        self._cameras: dict[str, Camera] = {}
        self._timeline = Timeline()
        self._progress: dict[str, int] = {}
        self._unsaved: dict[View, int] = {}  # keyframes still in view, and their last_seen in the store

    def begin(self, source: str, progress: dict[str, int]) -> None:
        """Start on a recording, passing over the frames that an earlier run dealt with."""
        with self.changed:
            self._timeline, self._progress = Timeline(source), progress
            for name, camera in self._cameras.items():
                camera.frames, camera.done, camera.newest = 0, progress.get(name, 0), None

    def offer(self, frame: Frame) -> None:
        """Take a frame without decoding it or blocking."""
        with self.changed:
            if (camera := self._cameras.get(frame.camera)) is None:
                gate = Gate(self.settings.rotation_of(frame.camera))
                camera = self._cameras[frame.camera] = Camera(gate, done=self._progress.get(frame.camera, 0))
            camera.frames += 1
            camera.newest = Arrival(frame, *self._timeline.place(frame.camera, frame.stamp_ns), camera.frames)
            camera.counts["received"] += 1
            camera.arrivals.append(camera.newest.arrived)
            camera.inbox.append(camera.newest)
            if len(camera.inbox) > _INBOX:
                camera.inbox.popleft()
                camera.counts["dropped"] += 1
            self.changed.notify_all()

    def gate(self, lossless: bool = False) -> bool:
        """Put each camera's oldest waiting frame through its gate. Returns False if there was none."""
        with self.changed:
            work = [(camera, camera.inbox.popleft()) for camera in self._cameras.values() if camera.inbox]
            for camera, _ in work:
                camera.gating += 1
        interval_ns = round(SECOND / self.settings.max_rate)
        for camera, arrival in work:
            self._enqueue(camera, camera.gate.release_before(arrival, interval_ns), lossless)
            held, start = camera.gate.held, time.perf_counter()
            try:
                view = camera.gate.judge(arrival, interval_ns)
            except Exception as error:  # whatever is wrong with one frame, the stream goes on
                self._reject(camera, arrival.frame.camera, str(error))
                continue
            self.metrics.record("change_gate", time.perf_counter() - start)
            # Of this frame and the one that was held, whichever is neither chosen nor held now.
            self._skip(camera, 1 + bool(held) - bool(view) - bool(camera.gate.held))
            self._enqueue(camera, view, lossless)
            self._pin_poses(camera, arrival)
        return bool(work)

    def release(self, everything: bool) -> None:
        """On the gate's thread, queue the views that wait for a sharper frame where none is coming."""
        interval = 1 / self.settings.max_rate
        for camera in list(self._cameras.values()):
            if camera.gate.held and (everything or time.monotonic() - camera.arrivals[-1] > interval):
                self._enqueue(camera, camera.gate.release(round(interval * SECOND)), lossless=everything)

    def read(self, frames: Iterable[Frame], ahead: int, stop: threading.Event) -> None:
        """Gate every frame of a recording, waiting whenever `ahead` keyframes are queued."""
        try:
            for frame in frames:
                self.offer(frame)
                self.gate(lossless=True)
                self.wait_for(lambda: self.waiting() < ahead or stop.is_set())
                if stop.is_set():
                    return
        finally:
            self.release(everything=True)

    def wait_for(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        with self.changed:
            return bool(self.changed.wait_for(condition, timeout))

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def arrived(self) -> bool:
        """Tell whether any frame waits for the gate."""
        with self.changed:
            return any(camera.inbox for camera in self._cameras.values())

    def waiting(self) -> int:
        with self.changed:
            return sum(len(camera.queue) for camera in self._cameras.values())

    def take(self, most: int, in_order: bool = False) -> list[View]:
        """Take the oldest keyframe of up to `most` cameras: those served longest ago, or else in order."""
        with self.changed:
            ready = [camera for camera in self._cameras.values() if camera.queue]
            ready.sort(key=lambda camera: camera.queue[0].arrival.arrived if in_order else camera.served)
            for camera in ready[:most]:
                camera.served = time.monotonic()
                camera.working.append(camera.queue.popleft())
            self.changed.notify_all()
            return [camera.working[-1] for camera in ready[:most]]

    def settle(self, view: View, starts_event: bool = False) -> None:
        """Count a taken keyframe as indexed if it has an id, and otherwise put it back to be tried again."""
        with self.changed:
            camera = self._cameras[view.arrival.frame.camera]
            camera.working.remove(view)
            if view.forgotten:
                camera.counts["dropped"] += 1
                return
            if not view.id:
                camera.queue.appendleft(view)
                self._trim(camera)
                return
            camera.counts.update(indexed=1, events=int(starts_event))
            camera.lag = (time.monotonic() - view.arrival.arrived, time.monotonic())
            self._unsaved[view] = 0

    def save_last_seen(self, extend: Callable[[dict[int, int]], None]) -> None:
        """Pass on how long each indexed keyframe's view has lasted, where that has changed."""
        current = [camera.gate.reference for camera in list(self._cameras.values())]
        now = {view: view.last_seen_ns for view in self._unsaved}
        if moved := {view.id: stamp_ns for view, stamp_ns in now.items() if stamp_ns != self._unsaved[view]}:
            extend(moved)
        self._unsaved = {view: stamp_ns for view, stamp_ns in now.items() if view in current}

    def forget(self, ids: set[int], covers: Callable[[Arrival], bool]) -> None:
        """Drop the waiting frames that a scope covers, and let no forgotten keyframe stay a reference."""
        with self.changed:
            for camera in self._cameras.values():
                for view in (*camera.working, *camera.queue):
                    view.forgotten |= covers(view.arrival)
                camera.counts["dropped"] += sum(view.forgotten for view in camera.queue)
                camera.queue = deque(view for view in camera.queue if not view.forgotten)
                reference = camera.gate.reference
                if reference and (reference.id in ids or reference.forgotten):
                    camera.gate.reference = camera.newest = None

    def newest(self) -> list[tuple[Arrival, View | None]]:
        """Return each camera's newest frame, with the keyframe that it is compared against."""
        with self.changed:
            return [
                (camera.newest, camera.gate.reference) for camera in self._cameras.values() if camera.newest
            ]

    def rejections(self) -> list[str]:
        """Return each camera's causes of rejection so far."""
        with self.changed:
            return [
                f"{name}: {cause}" for name, camera in self._cameras.items() for cause in camera.rejections
            ]

    def health(self) -> dict[str, CameraHealth]:
        with self.changed:
            return {name: camera.health() for name, camera in self._cameras.items()}

    def _enqueue(self, camera: Camera, view: View | None, lossless: bool) -> None:
        if view is None:
            return
        if view.arrival.number <= camera.done:
            self._skip(camera, 1)
            return
        start = time.perf_counter()
        try:
            view.jpeg = encode_jpeg(view.picture)
            view.pixels = prepare(view.picture) if (prepare := self.prepare) else None
        except Exception as error:
            camera.gate.reference = None
            self._reject(camera, view.arrival.frame.camera, str(error))
            return
        self.metrics.record("prepare", time.perf_counter() - start)
        with self.changed:
            camera.gating -= 1
            camera.queue.append(view)
            if not lossless:
                self._trim(camera)
            self.changed.notify_all()

    def _pin_poses(self, camera: Camera, newest: Arrival) -> None:
        """Look up waiting keyframes' poses, after they have had time to come and before they expire."""
        with self.changed:
            waiting = [view for view in (*camera.working, *camera.queue) if view.pose is None]
        for view in waiting:
            if SECOND // 2 <= newest.frame.stamp_ns - view.arrival.frame.stamp_ns <= 5 * SECOND:
                view.pose = view.arrival.frame.locate()

    def _skip(self, camera: Camera, frames: int) -> None:
        with self.changed:
            camera.gating -= frames
            camera.counts["skipped"] += frames

    def _trim(self, camera: Camera) -> None:
        # The newest keyframe is the gate's reference, and so is never the one dropped.
        while len(camera.queue) > self.settings.queue_length:
            fresh = camera.queue.popleft().fresh
            camera.queue[0].fresh |= fresh
            camera.counts["dropped"] += 1

    def _reject(self, camera: Camera, name: str, cause: str) -> None:
        with self.changed:
            camera.gating -= 1
            camera.counts["rejected"] += 1
            if camera.rejections.pop(cause, None) is None and len(camera.rejections) < 16:
                logger.warning("%s: rejected a frame: %s", name, cause)
            if len(camera.rejections) > 16:
                camera.rejections.popitem()
            camera.rejections[cause] = time.monotonic()
