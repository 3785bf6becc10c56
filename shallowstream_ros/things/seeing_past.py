"""What one view's depth shows, and another view sees straight through."""

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.boxes import Box
from shallowstream_ros.geometry import View
from shallowstream_ros.lenses import cells, directions, pixels
from shallowstream_ros.things.alignment import parts_of

REACH = 5.0
"""Metres, within which depth can tell that something large has gone."""

_MARGIN = 0.12  # metres, for the error of a pose; that of the depth grows with the square of the range
_MARGIN_GROWTH = 0.02
_WINDOW = 1 / 32  # the share of the picture's width by which a pose's error may shift an edge
_LEAST_AREA = 0.06  # square metres


def seen_past(source: View, target: View) -> NDArray[np.bool_]:
    """Return the cells of the source's depth whose points the target shows to be empty air."""
    assert source.depth is not None and target.depth is not None
    rows, columns = np.nonzero(source.depth <= REACH)
    rays = directions(
        source.optics,
        (columns + 0.5) * source.optics.width / source.depth.shape[1] - 0.5,
        (rows + 0.5) * source.optics.height / source.depth.shape[0] - 0.5,
    )
    points = rays * (source.depth[rows, columns] / np.maximum(rays[:, 2], 0.01))[:, None]
    local = (target.motion.inverse() @ source.motion).apply(points)
    inside, u, v = pixels(target.optics, local)
    side = 2 * round(_WINDOW * target.depth.shape[1] / 2) + 1
    # A hole in the depth may be something dark or shiny, so it counts as something near.
    nearest = cv2.erode(np.nan_to_num(target.depth, nan=0.0), np.ones((side, side), np.uint8))
    depth = local[inside, 2]
    farther = np.maximum(depth, source.depth[rows, columns][inside])
    behind = nearest[cells(target.optics, nearest.shape, u, v)] - depth
    past = np.zeros(source.depth.shape, bool)
    past[rows[inside], columns[inside]] = behind > _MARGIN + _MARGIN_GROWTH * farther**2
    return past


def share_seen_past(source: View, target: View, box: Box, depth: float, size: float) -> float:
    """Return how much of a thing the target sees past. `box` and `depth` are the thing's in the source."""
    assert source.depth is not None
    own = box.cut(np.abs(source.depth - depth) < size / 2)
    return float((box.cut(seen_past(source, target)) & own).sum() / max(own.sum(), 1))


def parts_seen_past(source: View, target: View) -> list[Box]:
    """Box each large part of the source that the target sees past, in the picture as it was taken."""
    assert source.depth is not None
    past = cv2.morphologyEx(seen_past(source, target).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    cell = source.optics.width / source.depth.shape[1] / source.optics.fx
    areas = np.where(past, (source.depth * cell) ** 2, 0.0)
    return [box for box, _ in parts_of(past) if box.cut(areas).sum() >= _LEAST_AREA]
