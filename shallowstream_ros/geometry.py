"""From a keyframe's pixels to points in the world, and back.

A pixel is always one of the camera's own, before any turning or scaling. Whole numbers are pixels' centres.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.lenses import depth_points, directions, pixels
from shallowstream_ros.rigid import Floats, Motion
from shallowstream_ros.types import Optics, Pose, Region

Point: TypeAlias = tuple[float, float, float]

STOREY = 2.0
"""The metres of height from which two poses are on different floors."""
SAME_SURFACE = 0.08
"""The share of their depth by which neighbouring points of one surface may differ."""


@dataclass(frozen=True)
class View:
    """What one keyframe's camera saw. Points and directions are in the coordinate frame of `robot`."""

    robot: Pose
    optics: Optics
    depth: NDArray[np.float32] | None = field(default=None, compare=False)
    """Metres along the optical axis, on a coarse grid over the whole picture. NaN is unknown."""

    @cached_property
    def motion(self) -> Motion:
        """From the optical frame to the world."""
        return Motion.of(self.robot) @ Motion.of(self.optics.mount)

    @property
    def pose(self) -> Pose:
        """The optical frame's pose."""
        return self.motion.pose(self.robot.frame_id)

    def ray(self, u: float, v: float) -> tuple[Point, Point]:
        """Return the origin and the unit direction of a pixel's line of sight."""
        return _point(self.motion.position), _point(self.motion.turn(directions(self.optics, u, v)))

    def point(self, u: float, v: float, spread: float = 0.0) -> Point | None:
        """Return the point on a pixel's ray at `depth_at`, or None where that is."""
        if (depth := self.depth_at(u, v, spread)) is None:
            return None
        direction = directions(self.optics, u, v)
        return _point(self.motion.apply(direction * depth / direction[2])) if direction[2] > 0.01 else None

    def place(self, box: Region) -> Point | None:
        """Return the position of what a box shows, or None if no range is known in it."""
        return self.point(*centre_of(box), min(box.width, box.height) / 2)

    def points(self, step: int = 1) -> Floats:
        """Return the surface that was seen, as [n, 3], from every `step`th cell."""
        if self.depth is None:
            return np.empty((0, 3))
        return self.motion.apply(depth_points(self.optics, self.depth, step))

    def project(self, xyz: Point) -> tuple[float, float, float] | None:
        """Return a point's pixel and its depth, or None if it is behind the camera or outside the picture."""
        local = self.motion.inverse().apply([xyz])
        inside, u, v = pixels(self.optics, local)
        return (float(u[0]), float(v[0]), float(local[0, 2])) if len(inside) else None

    def clearance(self, xyz: Point, spread: float = 0.0) -> float | None:
        """Return how many metres past a spot the camera saw; under zero, something hid it.

        None means that the spot was out of view, or that no range is known within `spread` pixels of it.
        """
        if (pixel := self.project(xyz)) is None:
            return None
        u, v, depth = pixel
        surface = self.depth_at(u, v, spread)
        return None if surface is None else surface - depth

    def depth_at(self, u: float, v: float, spread: float = 0.0) -> float | None:
        """Return the depth of the surface at a pixel, or None if none is known within `spread` pixels.

        Where the pixel has no depth, or only a speck's, the surroundings decide, the nearer ones most.
        """
        depth, width, height = self.depth, self.optics.width, self.optics.height
        if depth is None or not (-0.5 <= u <= width and -0.5 <= v <= height):
            return None
        rows, columns = depth.shape
        x, y = (u + 0.5) * columns / width - 0.5, (v + 0.5) * rows / height - 0.5
        own = float(depth[min(int(y + 0.5), rows - 1), min(int(x + 0.5), columns - 1)])
        near = _cells(depth, x, y, 2.0)
        surface = near[np.abs(near[:, 2] - own) <= SAME_SURFACE * own]
        if len(surface) >= 3:
            return _on_plane(surface)
        reach = min(spread * columns / width, rows + columns)
        around = _cells(depth, x, y, reach)
        if not len(around):
            return None if math.isnan(own) else own
        around = around[np.argsort(around[:, 2])]
        weights = np.cumsum(np.exp(-2 * (around[:, 0] ** 2 + around[:, 1] ** 2) / max(reach, 1.0) ** 2))
        return float(around[np.searchsorted(weights, weights[-1] / 2), 2])


def centre_of(box: Region) -> tuple[float, float]:
    return box.x_offset + (box.width - 1) / 2, box.y_offset + (box.height - 1) / 2


def _point(values: Floats) -> Point:
    return float(values[0]), float(values[1]), float(values[2])


def _cells(depth: NDArray[np.float32], x: float, y: float, reach: float) -> NDArray[np.float64]:
    """Return the known cells within `reach` of a place on the grid, as rows of dx, dy and depth."""
    top, left = max(math.ceil(y - reach), 0), max(math.ceil(x - reach), 0)
    window = depth[top : math.floor(y + reach) + 1, left : math.floor(x + reach) + 1]
    rows, columns = np.nonzero(~np.isnan(window))
    cells = np.column_stack([columns + left - x, rows + top - y, window[rows, columns]])
    return np.asarray(cells[np.hypot(cells[:, 0], cells[:, 1]) <= reach], np.float64)


def _on_plane(cells: NDArray[np.float64]) -> float:
    """Interpolate between cells. On a flat surface, inverse depth is linear in the pixel."""
    inverse, centre = 1 / cells[:, 2], cells[:, :2].mean(0)
    slope = np.linalg.lstsq(cells[:, :2] - centre, inverse - inverse.mean(), rcond=1e-6)[0]
    return float(1 / np.clip(inverse.mean() - centre @ slope, 0.98 * inverse.min(), 1.02 * inverse.max()))
