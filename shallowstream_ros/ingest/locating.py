"""Looks up a keyframe's pose, optics and depth, and mends the store when they come after it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from shallowstream_ros.errors import FrameError
from shallowstream_ros.faults import Faults
from shallowstream_ros.geometry import View
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.correcting import Corrector
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.plausibility import MotionCheck
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.lenses import fitted, same_shape
from shallowstream_ros.rigid import Motion
from shallowstream_ros.settings import NEW_MAP
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.views import Whereabouts, decode_depth, encode_depth, recorded, set_doubt
from shallowstream_ros.types import Frame, Optics, Pose

T = TypeVar("T")

_SETTLED = 1.0  # seconds from a live frame's arrival until the poses on both sides of it have come
_PATIENCE = 3.0  # seconds from its arrival until what it lacks is given up
_CAUSES = 64

logger = logging.getLogger(__name__)


def pose_of(candidate: Candidate, faults: Faults) -> Pose | None:
    return candidate.whereabouts.pose or _pose(candidate.frame, faults)


def locate(frame: Frame, size: tuple[int, int], faults: Faults, known: Whereabouts) -> Whereabouts:
    """Look everything up afresh. What is `known` stands where that finds nothing."""
    pose = _pose(frame, faults) or known.pose
    if pose is None:
        return Whereabouts(no_pose=_value(frame.no_pose))
    optics, depth, anchor, cause = known.optics, known.depth, known.anchor, ""
    try:
        anchor = _value(frame.anchor) or anchor
        given: Optics | None = _value(frame.optics)
        optics = fitted(given, *size) if given else optics
        if frame.depth is not None and optics is None:
            raise FrameError("the frame has depth, and no optics")
        depth = _depth(frame, size) or depth
    except FrameError as error:
        cause = "" if depth or frame.depth is None else str(error)
    except Exception as error:
        faults.note("looking up optics and depth", error)
    return Whereabouts(pose, optics, depth, no_depth=cause, anchor=anchor)


def _value(given: T | Callable[[], T]) -> T:
    return given() if callable(given) else given


def _pose(frame: Frame, faults: Faults) -> Pose | None:
    """A look-up that fails is reported, and costs the pose and not the frame."""
    try:
        return frame.locate()
    except Exception as error:
        faults.note("looking up a pose", error)
        return None


def _depth(frame: Frame, size: tuple[int, int]) -> bytes:
    depth = frame.depth() if callable(frame.depth) else frame.depth
    if depth is None:
        return b""
    if (
        not isinstance(depth, np.ndarray)
        or depth.ndim != 2
        or not depth.size
        or depth.dtype.kind not in "uif"
    ):
        raise FrameError("depth must be an array of shape [height, width], in metres or whole millimetres")
    height, width = depth.shape
    if not same_shape(size, (width, height)):
        raise FrameError(
            f"the depth is not aligned: it is {width}x{height}, and the pictures {size[0]}x{size[1]}"
        )
    if not (stored := encode_depth(depth)):
        raise FrameError("the depth image holds no distance")
    return stored


@dataclass
class _Recent:
    """A live keyframe that has been stored. Its frame is without its picture."""

    keyframe: Keyframe
    frame: Frame
    size: tuple[int, int]
    arrived: float
    whereabouts: Whereabouts
    due: float


class Locator:
    """No keyframe waits for its pose or its depth, so they are looked up again. For one thread at a time."""

    def __init__(self, store: Store, intake: Intake, timeline: Timeline, faults: Faults) -> None:
        self.corrector = Corrector(store)
        self._store = store
        self._intake = intake
        self._timeline = timeline
        self._faults = faults
        self._recent: list[_Recent] = []
        self._recorded: tuple[object, dict[tuple[int, str, int], int]] = (None, {})
        self._checks: dict[str, tuple[int, MotionCheck]] = {}  # each camera's, with its run
        self._warned: set[tuple[str, str]] = set()

    def find(self, candidate: Candidate) -> Whereabouts:
        """Give a candidate what is to be stored with it."""
        known = candidate.whereabouts
        if known.pose is None or known.no_depth:
            known = candidate.whereabouts = locate(candidate.frame, candidate.size, self._faults, known)
        return known

    def stored(self, candidate: Candidate, keyframe: Keyframe, whereabouts: Whereabouts, live: bool) -> None:
        frame, arrived = candidate.frame, candidate.arrived
        if whereabouts.anchor:
            self.corrector.follow(keyframe, whereabouts.anchor)
        if live and any(map(callable, (frame.pose, frame.optics, frame.depth))):
            bare = replace(frame, image=np.empty((0, 0, 3), np.uint8))
            self._recent.append(
                _Recent(keyframe, bare, candidate.size, arrived, whereabouts, arrived + _SETTLED)
            )
        else:
            self._report(keyframe, whereabouts)

    def update(self, map_id: str, live: bool) -> None:
        """Store what has come late, what a second reading of a recording has found, and corrections."""
        self._look_again()
        self._mend_revisited()
        self.correct(map_id, patient=live)

    def correct(self, map_id: str, patient: bool) -> None:
        """`map_id` is the setting, which may have changed since the last keyframe."""
        current = self._timeline.maps.current
        self.corrector.update(current if map_id in ("", NEW_MAP) else map_id, patient)

    def awaits(self, key: int) -> bool:
        """Tell whether a live keyframe's pose or depth may still come."""
        return any(recent.keyframe.id == key for recent in self._recent)

    def forget(self) -> None:
        """Let go of the depth that is kept for comparison."""
        for _, check in self._checks.values():
            check.forget()

    def _look_again(self) -> None:
        now = time.monotonic()
        for recent in [item for item in self._recent if item.due <= now]:
            found = locate(recent.frame, recent.size, self._faults, recent.whereabouts)
            if found != recent.whereabouts:
                self._relocate(recent.keyframe, found)
            recent.whereabouts, recent.due = found, recent.arrived + _PATIENCE
            if recent.due <= now or (found.pose and not found.no_depth):
                self._recent = [item for item in self._recent if item is not recent]
                self._report(recent.keyframe, found)

    def _mend_revisited(self) -> None:
        for moment, found, map_id in self._intake.revisited():
            if self._recorded[0] is not moment.clock:
                self._recorded = moment.clock, recorded(self._store, moment.clock.recording)
                self._checks.clear()
            key = self._recorded[1].get((moment.stretch.epoch, moment.stretch.camera, moment.stamp_ns), 0)
            for keyframe in self._store.keyframes([key]):
                self._timeline.maps.follow(map_id)
                self._relocate(keyframe, found)
                self._check(keyframe, found)

    def _relocate(self, keyframe: Keyframe, found: Whereabouts) -> None:
        self._store.relocate(keyframe.id, found.pose, found.blobs())
        self._timeline.maps.note(keyframe.run, found)
        if found.anchor:
            self.corrector.follow(keyframe, found.anchor)

    def _check(self, keyframe: Keyframe, found: Whereabouts) -> str:
        """Return why the camera's geometry cannot be trusted in this run, if it cannot."""
        if not (found.pose and found.optics and found.depth and self._store.keyframes([keyframe.id])):
            return ""
        run, check = self._checks.get(keyframe.camera, (0, MotionCheck()))
        before = check.doubt if run == keyframe.run else None
        if before is None:
            check = MotionCheck()
            self._checks[keyframe.camera] = keyframe.run, check
        if not check.settled:
            # Odometry is the better measure of a short way, since a pose in the map may jump.
            anchor = found.anchor
            robot = Motion.from_rows(anchor.odometry).pose(anchor.trail.frame_id) if anchor else found.pose
            check.see(View(robot, found.optics, decode_depth(found.depth)))
        if check.doubt != before:
            set_doubt(self._store, keyframe.run, keyframe.camera, check.doubt)
        return check.doubt

    def _report(self, keyframe: Keyframe, whereabouts: Whereabouts) -> None:
        camera, cause = keyframe.camera, self._check(keyframe, whereabouts) or whereabouts.no_depth
        self._intake.note_depth(camera, bool(whereabouts.depth and not cause), cause)
        if cause and (camera, cause) not in self._warned and len(self._warned) < _CAUSES:
            self._warned.add((camera, cause))
            logger.warning("%s: a keyframe has no depth: %s", camera, cause)
