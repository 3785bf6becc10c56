"""The change gate for one camera: which frames are decoded at all, and which become keyframes."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from shallowstream_ros.errors import FrameError
from shallowstream_ros.ingest.change import Sketch
from shallowstream_ros.ingest.clock import Epoch
from shallowstream_ros.store.images import shrink
from shallowstream_ros.types import SECOND, Evidence, Frame, Picture, Pose

if TYPE_CHECKING:
    from torch import Tensor

_LOOKS = 3  # frames decoded in each keyframe interval while nothing changes
_SLACK = 0.04  # of an interval: how early a frame may be, so that jitter does not halve a slow camera
_BLURRED = 0.7  # of the last keyframe's sharpness
_PATIENCE = 0.6  # of an interval: how long a blurred frame waits for a sharper one
_GAP = 10 * SECOND
_LARGEST = 1280  # pixels a side that are kept while a keyframe waits


@dataclass(frozen=True)
class Arrival:
    """A frame, not yet decoded, with its place in time."""

    frame: Frame
    epoch: Epoch
    elapsed_ns: int
    number: int  # among its camera's frames, from 1
    arrived: float = field(default_factory=time.monotonic)


@dataclass(eq=False)
class View:
    """A decoded frame that may become a keyframe."""

    arrival: Arrival
    picture: Picture  # upright
    size: tuple[int, int]  # the camera's own width and height
    rotation: int
    sketch: Sketch
    last_seen_ns: int
    fresh: bool = False  # a gap or a new epoch comes before it
    pixels: "Tensor | None" = None
    jpeg: bytes = b""
    pose: Pose | None = None  # once it has been pinned
    id: int = 0  # once it is stored
    forgotten: bool = False  # while it waited

    def describe(self, run: int, run_offset_ns: int) -> Evidence:
        frame = self.arrival.frame
        offset = (run_offset_ns + self.arrival.elapsed_ns) / SECOND
        return Evidence(
            *(0, run, frame.camera, frame.frame_id, *self.size, frame.stamp_ns, self.last_seen_ns, offset),
            pose=self.pose or frame.locate(),
            rotation=self.rotation,
        )


def look(arrival: Arrival, rotation: int) -> View:
    """Decode a frame, or raise `FrameError`."""
    picture = arrival.frame.picture()
    if (
        not isinstance(picture, np.ndarray)
        or picture.dtype != np.uint8
        or picture.shape[2:] != (3,)
        or not picture.size
    ):
        raise FrameError("a picture must be a uint8 array of shape [height, width, 3]")
    size = (picture.shape[1], picture.shape[0])
    return View(arrival, picture, size, rotation, Sketch.of(picture), arrival.frame.stamp_ns)


def upright(view: View) -> View:
    """Give a chosen view a picture of its own, of bounded size and the right way up."""
    view.picture = np.array(np.rot90(shrink(view.picture, _LARGEST), -view.rotation // 90), order="C")
    return view


class Gate:
    """One thread feeds it, in order."""

    def __init__(self, rotation: int) -> None:
        self.rotation = rotation
        self.reference: View | None = None
        self.held: View | None = None
        self._previous: Arrival | None = None
        self._due_ns = 0
        self._next_look_ns = 0
        self._fresh = True

    def release_before(self, arrival: Arrival, interval_ns: int) -> View | None:
        """Return the held view if it has waited long enough. Call this before `judge`."""
        held = self.held
        if held is None:
            return None
        waited_ns = arrival.frame.stamp_ns - held.arrival.frame.stamp_ns
        overdue = arrival.epoch is not held.arrival.epoch or waited_ns > _PATIENCE * interval_ns
        return self.release(interval_ns) if overdue else None

    def release(self, interval_ns: int) -> View | None:
        """Make the held view, if there is one, the keyframe."""
        view, self.held = self.held, None
        if view:
            stamp_ns = view.arrival.frame.stamp_ns
            self._due_ns = max(self._due_ns, stamp_ns - round(_SLACK * interval_ns)) + interval_ns
            self._next_look_ns = self._due_ns
            self.reference, view.fresh, self._fresh = upright(view), self._fresh, False
        return view

    def judge(self, arrival: Arrival, interval_ns: int) -> View | None:
        """Return a keyframe, if this frame settles one. Raises `FrameError` if it is looked at and bad."""
        stamp_ns, previous = arrival.frame.stamp_ns, self._previous
        self._previous = arrival
        if previous is None or previous.epoch is not arrival.epoch:
            self.reference, self._fresh = None, True
            self._due_ns = self._next_look_ns = stamp_ns - interval_ns
        elif stamp_ns - previous.frame.stamp_ns > _GAP:
            self.reference, self._fresh = None, True
        reference = self.reference
        # The rate may have been raised since the next look was planned.
        if (
            reference
            and stamp_ns - reference.arrival.frame.stamp_ns >= interval_ns
            and self._due_ns > stamp_ns
        ):
            self._due_ns = self._next_look_ns = stamp_ns - round(_SLACK * interval_ns)
        if stamp_ns < self._next_look_ns:
            self._extend(stamp_ns)
            return None
        view = look(arrival, self.rotation)
        self._next_look_ns = stamp_ns + round(interval_ns * (1 / _LOOKS - _SLACK))
        if reference and view.size == reference.size and not view.sketch.differs_from(reference.sketch):
            self._extend(stamp_ns)
            return None
        if self.held is None or view.sketch.sharpness * _BLURRED > self.held.sketch.sharpness:
            self.held = view
            if reference is None or view.sketch.sharpness >= _BLURRED * reference.sketch.sharpness:
                return self.release(interval_ns)
            view.picture = view.picture.copy()
        self._extend(stamp_ns)
        return None

    def _extend(self, stamp_ns: int) -> None:
        if view := self.held or self.reference:
            view.last_seen_ns = max(view.last_seen_ns, stamp_ns)
