"""The two queues of each camera, before and after the picker, with every frame accounted for."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from shallowstream_ros.ingest.camera import Camera, CameraHealth
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import Clock, Moment, Stretch
from shallowstream_ros.ingest.losses import Loss, Losses
from shallowstream_ros.ingest.picker import Picker
from shallowstream_ros.store.gaps import DAMAGED, DROPPED, PENDING, SILENT
from shallowstream_ros.store.views import Whereabouts
from shallowstream_ros.types import SECOND, Frame

_INBOX = 32
_CAUSES = 16
_GAP_CAUSES = {"dropped": DROPPED, "rejected": DAMAGED}

logger = logging.getLogger(__name__)


class Revisit(NamedTuple):
    moment: Moment
    whereabouts: Whereabouts
    map_id: str


class Intake:
    """Three threads meet here: one offers frames, one picks among them, and the model's takes keyframes."""

    def __init__(self) -> None:
        self.to_pick = threading.Event()
        self.to_index = threading.Event()
        """Set when the thread of that name has something new to do. That thread clears it."""
        self._lock = threading.Condition()  # notified when a queue shortens
        self._cameras: dict[str, Camera] = {}
        self._clock = Clock()
        self._progress: dict[str, int] = {}
        self._has_read: Callable[[int], bool] | None = None
        self._losses = Losses()
        self._revisited: list[Revisit] = []

    def begin(self, recording: str, progress: dict[str, int], has_read: Callable[[int], bool]) -> None:
        """Start on a recording, passing over the frames that were dealt with before.

        `progress` counts them by camera, and `has_read` knows them by their digests.
        """
        self.forget(lambda _: True)  # what an interrupted reading left; its progress says that it is to do
        with self._lock:
            self._clock = Clock(recording)
            self._progress = progress
            self._has_read = has_read
            self._losses.take()
            for name, camera in self._cameras.items():
                camera.frames = 0
                camera.done = progress.get(name, 0)
                camera.last_moment = None
                camera.periods.clear()
                camera.digests.clear()

    def offer(self, frame: Frame, rotation: int | None = None, steady_ns: int = 0, map_id: str = "") -> None:
        """Take a frame without decoding it or blocking."""
        with self._lock:
            if (camera := self._cameras.get(frame.camera)) is None:
                camera = self._cameras[frame.camera] = Camera(
                    Picker(), done=self._progress.get(frame.camera, 0)
                )
            camera.frames += 1
            moment = self._clock.place(frame, steady_ns)
            self._note_wait(camera, moment, frame.after_damage)
            if frame.digest and self._has_read:
                camera.digests.append((camera.frames, frame.digest))
            camera.newest = Candidate(frame, moment, rotation, camera.frames, camera.period_ns, map_id)
            camera.counts["received"] += 1
            camera.arrivals.append(camera.newest.arrived)
            camera.pending.add(camera.newest)
            camera.inbox.append(camera.newest)
            if len(camera.inbox) > _INBOX:
                self.settle(camera.inbox.popleft(), "dropped")
        self.to_pick.set()

    def arrivals(self) -> list[tuple[Picker, Candidate | None, float]]:
        """Return each camera's picker, its oldest waiting frame if any, and the seconds since its last."""
        with self._lock:
            return [
                (
                    camera.picker,
                    camera.inbox.popleft() if camera.inbox else None,
                    time.monotonic() - camera.arrivals[-1],
                )
                for camera in self._cameras.values()
            ]

    def done_before(self, candidate: Candidate) -> bool:
        with self._lock:
            if candidate.number <= self._cameras[candidate.frame.camera].done:
                return True
            has_read = self._has_read
        return bool(has_read and candidate.frame.digest and has_read(candidate.frame.digest))

    def digests(self, until: Candidate | None = None) -> list[int]:
        """Return the digests that are not stored: of a keyframe and its camera's frames before it, or all."""
        with self._lock:
            if until is None:
                return [digest for camera in self._cameras.values() for _, digest in camera.digests]
            digests = self._cameras[until.frame.camera].digests
            return [digest for number, digest in digests if number <= until.number]

    def revisit(self, candidate: Candidate) -> None:
        """Note where a keyframe of an earlier run was taken, which this run may know better."""
        with self._lock:
            self._revisited.append(Revisit(candidate.moment, candidate.whereabouts, candidate.map_id))

    def revisited(self) -> list[Revisit]:
        with self._lock:
            revisited, self._revisited = self._revisited, []
            return revisited

    def note_depth(self, camera: str, found: bool, cause: str) -> None:
        """Count a keyframe that has depth, or say why it has none."""
        with self._lock:
            self._cameras[camera].counts["with_depth"] += found
            self._cameras[camera].no_depth = cause

    def enqueue(self, candidate: Candidate, queue_length: int | None) -> None:
        """Queue a keyframe. Past `queue_length` the oldest goes, so that a view that stays is indexed."""
        with self._lock:
            camera = self._cameras[candidate.frame.camera]
            if candidate.forgotten:
                self.settle(candidate, "dropped")
                return
            camera.last_picked = candidate
            camera.queue.append(candidate)
            while queue_length and len(camera.queue) > queue_length:
                self.settle(camera.queue.popleft(), "dropped")
        self.to_index.set()

    def waiting(self) -> list[Candidate]:
        """Return the keyframes that no one has taken."""
        with self._lock:
            return [candidate for camera in self._cameras.values() for candidate in camera.queue]

    def unindexed(self) -> list[Candidate]:
        """Return the keyframes that wait, and those that the model is working on."""
        with self._lock:
            return [*self.waiting(), *(taken for camera in self._cameras.values() for taken in camera.taken)]

    def uncounted(self) -> set[Candidate]:
        """Return the frames that have arrived, and are not yet skipped, dropped, rejected or indexed."""
        with self._lock:
            return {candidate for camera in self._cameras.values() for candidate in camera.pending}

    def unsettled(self) -> list[Candidate]:
        """Return every frame that may yet become a keyframe, or be shown as a camera's present view."""
        with self._lock:
            cameras = self._cameras.values()
            newest = [camera.newest for camera in cameras if camera.newest]
            return [*newest, *(candidate for camera in cameras for candidate in camera.pending)]

    def take_overflow(self, queue_length: int) -> Candidate | None:
        """Take the oldest keyframe of the queues that are longer than this."""
        with self._lock:
            long = [camera for camera in self._cameras.values() if len(camera.queue) > queue_length]
            if not long:
                return None
            camera = min(long, key=lambda camera: camera.queue[0].arrived)
            camera.taken.append(camera.queue.popleft())
            return camera.taken[-1]

    def wait_for_room(self, most: int, seconds: float) -> bool:
        with self._lock:
            return self._lock.wait_for(lambda: len(self.waiting()) < most, seconds)

    def take(self, most: int, in_order: bool = False) -> list[Candidate]:
        """Take the oldest keyframe of up to `most` cameras: those served longest ago, or else in order."""
        with self._lock:
            ready = [camera for camera in self._cameras.values() if camera.queue]
            ready.sort(key=lambda camera: camera.queue[0].arrived if in_order else camera.served)
            for camera in ready[:most]:
                camera.served = time.monotonic()
                camera.taken.append(camera.queue.popleft())
            self._lock.notify_all()
            return [camera.taken[-1] for camera in ready[:most]]

    def give_back(self, candidate: Candidate, starts_event: bool = False) -> None:
        """Count a taken keyframe as indexed if it has an id, and otherwise queue it to be tried again."""
        with self._lock:
            camera = self._cameras[candidate.frame.camera]
            camera.taken.remove(candidate)
            if candidate.id:
                while camera.digests and camera.digests[0][0] <= candidate.number:
                    camera.digests.popleft()
                camera.counts["events"] += starts_event
                camera.lag = (time.monotonic() - candidate.arrived, time.monotonic())
                self.settle(candidate, "indexed")
            elif candidate.forgotten:
                self.settle(candidate, "dropped")
            else:
                camera.queue.appendleft(candidate)

    def settle(self, candidate: Candidate, outcome: str, cause: str = "") -> None:
        """Count a frame, once, as skipped, dropped, rejected or indexed."""
        with self._lock:
            camera = self._cameras[candidate.frame.camera]
            if candidate in camera.pending:
                camera.pending.remove(candidate)
                camera.counts[outcome] += 1
                if outcome in _GAP_CAUSES and not candidate.forgotten and candidate.number > camera.done:
                    self._losses.note(candidate.moment, _GAP_CAUSES[outcome], candidate.length_ns)
            if cause:
                if camera.rejections.pop(cause, None) is None and len(camera.rejections) < _CAUSES:
                    logger.warning("%s: rejected a frame: %s", candidate.frame.camera, cause)
                if len(camera.rejections) > _CAUSES:
                    camera.rejections.popitem()
                camera.rejections[cause] = time.monotonic()

    def forget(self, covers: Callable[[Candidate], bool], ids: Collection[int] = ()) -> None:
        """Mark every frame here that is covered, or stored as one of these ids, never to be used again."""
        with self._lock:
            for camera in self._cameras.values():
                last = camera.last_picked
                for candidate in filter(None, {*camera.pending, camera.newest, last}):
                    candidate.forgotten |= candidate.id in ids or covers(candidate)
                for candidate in (*camera.inbox, *camera.queue):
                    if candidate.forgotten:
                        self.settle(candidate, "dropped")
                camera.inbox = deque(candidate for candidate in camera.inbox if not candidate.forgotten)
                camera.queue = deque(candidate for candidate in camera.queue if not candidate.forgotten)
                if last and last.forgotten:  # the newest frame may show the same
                    camera.last_picked = camera.newest = None
                if camera.newest and camera.newest.forgotten:
                    camera.newest = None
        self.to_pick.set()

    def newest(self) -> list[tuple[Candidate, Candidate | None]]:
        """Return each camera's newest frame, with its last keyframe."""
        with self._lock:
            return [(camera.newest, camera.last_picked) for camera in self._cameras.values() if camera.newest]

    def times(self, steady_ns: int = 0) -> tuple[Clock, int | None]:
        """Return the clock, and its time now, or without `steady_ns` that of its newest frame, if any."""
        with self._lock:
            now_ns = self._clock.now_ns(steady_ns)
            return self._clock, now_ns if steady_ns or now_ns is None else self._clock.newest_ns()

    def moved(self) -> list[Stretch]:
        """Take the stretches that have been found to lie elsewhere."""
        with self._lock:
            moved, self._clock.moved = self._clock.moved, []
            return moved

    def losses(self) -> list[Loss]:
        """Return the gaps that are not stored yet."""
        with self._lock:
            return list(self._losses.unstored)

    def take_losses(self) -> list[Loss]:
        with self._lock:
            return self._losses.take()

    def give_back_losses(self, losses: list[Loss]) -> None:
        with self._lock:
            for loss in losses:
                self._losses.note(loss.start, loss.cause, loss.length_ns, loss.missing_ns)

    def note_interruption(self) -> None:
        """Mark where the reading of a recording stopped short."""
        with self._lock:
            for candidate in self.unindexed():
                self._losses.note(candidate.moment, PENDING, candidate.length_ns)

    def silences(self) -> list[Loss]:
        """Return a gap for each camera that is silent now."""
        silences = []
        with self._lock:
            for camera in self._cameras.values():
                waited_ns = round((time.monotonic() - camera.arrivals[-1]) * SECOND)
                if camera.last_moment and camera.is_silence(waited_ns):
                    silences.append(Loss(camera.last_moment, SILENT, waited_ns, waited_ns))
        return silences

    def rejections(self) -> list[str]:
        """Return each camera's causes of rejection so far."""
        with self._lock:
            return [
                f"{name}: {cause}" for name, camera in self._cameras.items() for cause in camera.rejections
            ]

    def health(self) -> dict[str, CameraHealth]:
        with self._lock:
            return {name: camera.health() for name, camera in self._cameras.items()}

    def _note_wait(self, camera: Camera, moment: Moment, after_damage: bool) -> None:
        last = camera.last_moment
        camera.last_moment = moment
        if last is None:
            return
        waited_ns = max(moment.elapsed_ns - last.elapsed_ns, 0)
        if camera.frames > camera.done and (after_damage or camera.is_silence(waited_ns)):
            self._losses.note(last, DAMAGED if after_damage else SILENT, waited_ns)
        camera.periods.append(waited_ns)
