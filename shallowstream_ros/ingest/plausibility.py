"""Checks a camera's depth and mount against the robot's own motion.

The surface that one keyframe saw, moved as the robot moved, must lie on the one that a later keyframe sees.
Where it does so only at another scale, or with other axes, every position would be wrong.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shallowstream_ros.geometry import View
from shallowstream_ros.lenses import cells, depth_points, pixels
from shallowstream_ros.rigid import BODY_TO_OPTICAL, Floats, Motion

_BASELINE = (0.15, 2.0)  # metres between two views that are compared
_STEP = 4  # cells
_LEAST_POINTS = 80
_TOLERANCE = 0.02  # of the depth
_SCALES = (0.1, 0.125, 0.2, 0.25, 0.32, 0.4, 0.5, 2, 2.5, 3.2, 4, 5, 6.3, 8, 10)
_CLEARLY = 0.15  # of the points: by how many one reading must beat another
_TRUSTED = 5  # more pairs that agree than not, after which the checking stops
_LEAST_AGAINST = 2

_OTHER_AXES = "its depth fits the robot's motion only with other axes; set camera_axes"


class MotionCheck:
    """One camera's, for one run."""

    def __init__(self) -> None:
        self.doubt = ""
        """Why the camera's geometry cannot be trusted, if it cannot."""
        self._earlier: View | None = None
        self._agreed = self._disagreed = 0

    @property
    def settled(self) -> bool:
        return self._agreed - self._disagreed >= _TRUSTED

    def forget(self) -> None:
        self._earlier = None

    def see(self, view: View) -> None:
        earlier = self._earlier
        if earlier is None or earlier.depth is None or earlier.robot.frame_id != view.robot.frame_id:
            self._earlier = view
            return
        travel = view.motion.inverse() @ earlier.motion
        baseline = np.linalg.norm(travel.position)
        if baseline < _BASELINE[0]:
            return
        if baseline > _BASELINE[1]:
            self._earlier = view
            return
        points = depth_points(earlier.optics, earlier.depth, _STEP)
        own = _agreement(view, travel, points)
        best, cause = max((_agreement(view, other, points), cause) for other, cause in _others(travel))
        # Wheels that slip and lifts show depth that does not change, and are no fault of the camera's.
        unmoved = _agreement(view, replace(travel, position=np.zeros(3)), points)
        if own >= max(0.5, best + _CLEARLY):
            self._agreed += 1
        elif best >= max(own, unmoved) + _CLEARLY and 1 - best <= (1 - own) / 2:
            self._disagreed += 1
            if self._disagreed >= _LEAST_AGAINST and not self.doubt:
                self.doubt = cause
        elif own:  # a longer baseline may tell
            return
        if self._disagreed <= 2 * self._agreed:
            self.doubt = ""
        self._earlier = view


def _others(travel: Motion) -> Iterator[tuple[Motion, str]]:
    """Yield the camera's motion under each fault, with the words for that fault."""
    for scale in _SCALES:
        cause = f"its depth is about {scale:g} times what the robot's motion shows; set depth_unit"
        yield replace(travel, position=travel.position * scale), cause
    for turn in (BODY_TO_OPTICAL, BODY_TO_OPTICAL.inverse()):
        yield turn.inverse() @ travel @ turn, _OTHER_AXES


def _agreement(view: View, travel: Motion, points: Floats) -> float:
    """Return the share of an earlier view's points that lie on this one's surface, or 0 if few are in it."""
    if view.depth is None:
        return 0.0
    moved = travel.apply(points)
    inside, u, v = pixels(view.optics, moved)
    errors = view.depth[cells(view.optics, view.depth.shape, u, v)] / moved[inside, 2] - 1
    errors = errors[~np.isnan(errors)]
    if len(errors) < max(_LEAST_POINTS, len(points) / 5):
        return 0.0
    return float(np.mean(np.abs(errors) <= _TOLERANCE))
