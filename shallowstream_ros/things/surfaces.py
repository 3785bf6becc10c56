"""Proposes what stands or lies on a level surface, from a view's depth and colours, with no model."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import Point, View
from shallowstream_ros.lenses import directions
from shallowstream_ros.types import Picture

Grid = NDArray[np.float32]
Mask = NDArray[np.bool_]

REACH = 3.0
"""Metres from the camera, past which depth is too rough to tell one small thing from another."""

_CELLS = 57_600  # 320 by 180
_LEAST_AREA = 0.06  # square metres of a surface
_MOST_SURFACES = 4
_TALLEST = 0.45  # metres, here and below. What reaches higher above a surface is a wall or furniture
_WIDEST = 0.6
_NARROWEST = 0.025
_POSE_ERROR = 0.06  # by which two visits may place one spot apart
_PLAN_CELL = 0.02  # of the floor plan on which a surface's outline is drawn
_LEAST_CELLS = 16
_ON_SURFACE = 0.25  # the share of its rim that must be bare surface, and that may be something else
_MOSTLY = 0.7  # shares of a spot: that must be seen to be empty, and that may hold something
_SPECKS = 0.03
_STANDS_OUT = 22.0  # the distance in Lab from which a colour is not the surface's own


class Surfaces:
    """The level surfaces in one view. Pictures and boxes are as the camera took them, not turned upright."""

    def __init__(self, view: View, depth: Grid, picture: Picture) -> None:
        self._view = view
        scale = np.sqrt(_CELLS / (picture.shape[0] * picture.shape[1]))
        size = max(round(picture.shape[1] * scale), 1), max(round(picture.shape[0] * scale), 1)
        self._depth = cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.float32)
        near = np.where(self._depth <= REACH, self._depth, np.float32("nan"))
        points = _points(view, near)
        colours = cv2.cvtColor(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2LAB)
        roughness = 0.008 + 0.003 * near**2  # as a stereo camera's grows
        self._cell_side = near * view.optics.width / (view.optics.fx * size[0])
        self._levels: list[tuple[float, Mask]] = []  # each surface's height, and the cells with nothing on it
        self.boxes: list[Box] = []
        """Around each thing that stands or lies free on them."""
        for surface, heights in _surfaces(points, roughness, self._cell_side):
            over = _over(surface, points, heights)
            unlike = _unlike(colours.astype(np.float32), surface)
            bare = over & (np.abs(heights) < roughness) & ~unlike
            self.boxes += self._clusters(over & (heights > -roughness) & ~bare, bare, heights > roughness)
            clear = (heights < -roughness) | ((heights < roughness) & ~(unlike & over))
            self._levels.append((float(np.median(points[surface, 2]) + view.motion.position[2]), clear))

    def is_empty(self, position: Point, size: float, on_surface: bool) -> bool:
        """Tell whether the camera saw past all of a thing's spot. If `on_surface`, bare surface will do."""
        if (pixel := self._view.project(position)) is None or pixel[2] > REACH:
            return False
        u, v, depth = pixel
        optics, (rows, columns) = self._view.optics, self._depth.shape
        radius = round((size / 2 + _POSE_ERROR) / depth * optics.fx * columns / optics.width)
        column, row = round(u * columns / optics.width), round(v * rows / optics.height)
        if not (radius <= column < columns - radius and radius <= row < rows - radius):
            return False
        window = np.s_[row - radius : row + radius + 1, column - radius : column + radius + 1]
        seen = self._depth[window]
        empty = seen > depth + size / 2 + 2 * _POSE_ERROR
        for height, clear in self._levels:
            if on_surface and -_POSE_ERROR < position[2] - height < size + _POSE_ERROR:
                empty |= clear[window]
        spot = np.hypot(*(np.indices(seen.shape) - radius)) <= radius
        filled = ~empty & ~np.isnan(seen)
        return bool(empty[spot].mean() > _MOSTLY and filled[spot].mean() < _SPECKS)

    def _clusters(self, mask: Mask, bare: Mask, raised: Mask) -> list[Box]:
        """Box each connected patch, cut where the depth steps from one thing to another behind it."""
        depth = self._depth
        farthest = cv2.dilate(np.where(mask, depth, 0), np.ones((3, 3), np.uint8))
        smooth = mask & (farthest - depth < 0.04 + 0.02 * depth)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(smooth.astype(np.uint8))
        rows, columns = mask.shape
        boxes = []
        for label in range(1, count):
            left, top, width, height, area = stats[label].tolist()
            if area < _LEAST_CELLS:
                continue
            window = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
            own = labels[window] == label
            side = max(width, height) * float(np.median(self._cell_side[window][own]))
            # A patch of colour that reaches the surface's edge is mostly that edge itself.
            rim = _ON_SURFACE if raised[window][own].mean() > 0.25 else _MOSTLY
            if _NARROWEST <= side <= _WIDEST and _stands_free(own, bare[window], depth[window], rim):
                boxes.append(Box(left / columns, top / rows, (left + width) / columns, (top + height) / rows))
        return boxes


def _stands_free(own: Mask, bare: Mask, depth: Grid, least_bare: float) -> bool:
    """A thing has the surface around its foot, and else what is behind it. A part of something has not."""
    inner, outer = (cv2.dilate(own.astype(np.uint8), np.ones((side, side), np.uint8)) for side in (5, 9))
    ring = outer > inner
    attached = ~bare & (depth < np.median(depth[own]) + 0.08)
    return bool(
        bare[ring].sum() > least_bare * ring.sum() and attached[ring].sum() < _ON_SURFACE * ring.sum()
    )


def _points(view: View, depth: Grid) -> Grid:
    """Return [rows, columns, 3], from the camera, along the world's axes."""
    rows, columns = np.indices(depth.shape).reshape(2, -1)
    u = (columns + 0.5) * view.optics.width / depth.shape[1] - 0.5
    v = (rows + 0.5) * view.optics.height / depth.shape[0] - 0.5
    rays = directions(view.optics, u, v)
    points = view.motion.turn(rays * (depth.ravel() / np.maximum(rays[:, 2], 0.01))[:, None])
    return points.reshape(*depth.shape, 3).astype(np.float32)


def _surfaces(points: Grid, roughness: Grid, cell_side: Grid) -> Iterator[tuple[Mask, Grid]]:
    """Yield the cells of each level surface, and every cell's height above its plane."""
    step = 4
    down = np.roll(points, -step, 0) - np.roll(points, step, 0)
    across = np.roll(points, -step, 1) - np.roll(points, step, 1)
    normals = np.cross(down, across)
    level = (np.abs(normals[..., 2]) > 0.9 * np.linalg.norm(normals, axis=-1)) & (points[..., 2] < 0)
    level[:step] = level[-step:] = level[:, :step] = level[:, -step:] = False  # their neighbours wrap round
    for _ in range(_MOST_SURFACES):
        if not level.any():
            return
        counts, edges = np.histogram(points[level, 2], np.arange(-REACH, 0.03, 0.03))
        heights = points[..., 2] - (edges[counts.argmax()] + 0.015)
        for margin in (0.03, 0.01):  # a pose is never quite level, so the plane is fitted
            near = level & (np.abs(heights) < roughness + margin)
            basis = np.column_stack([points[near, :2], np.ones(near.sum())])
            a, b, c = np.linalg.lstsq(basis, points[near, 2], rcond=None)[0]
            heights = points[..., 2] - (a * points[..., 0] + b * points[..., 1] + c)
        surface = level & (np.abs(heights) < roughness)
        level &= ~near & ~surface
        # A cell covers more of a surface, the flatter the angle at which it is seen.
        slant = np.linalg.norm(points[surface], axis=-1) / -points[surface, 2]
        if (cell_side[surface] ** 2 * slant).sum() >= _LEAST_AREA and np.hypot(a, b) < 0.2:
            yield surface, heights


def _over(surface: Mask, points: Grid, heights: Grid) -> Mask:
    """Return the cells within the surface's outline on the floor plan, apart from those of tall things."""
    side = round(4 * REACH / _PLAN_CELL)
    known = ~np.isnan(heights)
    on_plan = np.clip(np.nan_to_num(points) / _PLAN_CELL + side / 2, 0, side - 1).astype(int)
    x, y = on_plan[..., 0], on_plan[..., 1]
    plan = np.zeros((side, side), np.uint8)
    plan[y[surface], x[surface]] = 1
    # Closing bridges the shadows that things cast in the depth, and keeps two tables two.
    plan = cv2.morphologyEx(plan, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)).astype(np.uint8)
    for outline in cv2.findContours(plan, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        inside = cv2.contourArea(outline) * _PLAN_CELL**2 >= _LEAST_AREA / 2
        cv2.fillConvexPoly(plan, cv2.convexHull(outline), int(inside))
    tall = np.zeros_like(plan)
    high = known & (heights > _TALLEST)
    tall[y[high], x[high]] = 1
    plan[cv2.dilate(tall, np.ones((5, 5), np.uint8)) > 0] = 0
    return np.asarray(known & (plan[y, x] > 0))


def _unlike(colours: Grid, surface: Mask) -> Mask:
    """Return the cells whose colour differs from that of the surface around them."""
    weights = surface.astype(np.float32)
    for _ in range(2):  # the second time, the flat things themselves are left out of the surface's colour
        share = cv2.blur(weights, (41, 21))[..., None]
        usual = cv2.blur(colours * weights[..., None], (41, 21)) / np.maximum(share, 1e-3)
        # Shadows change the lightness most, so it counts less.
        unlike = np.linalg.norm((colours - usual) * (0.5, 1, 1), axis=-1) > _STANDS_OUT
        weights = (surface & ~unlike).astype(np.float32)
    return np.asarray(unlike & (share[..., 0] > 0.2))
