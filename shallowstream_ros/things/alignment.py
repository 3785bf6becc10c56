"""Lays one picture over another of the same view, and finds where they differ, apart from the light."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.boxes import Box
from shallowstream_ros.pictures import shrink
from shallowstream_ros.types import Picture

_SIDE = 400
_LEAST_MATCHES = 12
_MOST_ERROR = 4.0  # pixels, here and below
_SLACK = 7  # by which parallax may shift an edge
_STILL = 2.5
_UNMOVED = 1.0
_PLAIN_PEAK = 0.3  # of a phase correlation. Moving straight ahead flattens it
_MOST_ZOOM = 1.6
_ZOOMS = (0.75, 0.83, 0.91, 1.0, 1.1, 1.21, 1.33)
_COARSE = 4
_LIKE_EDGES = 0.6  # correlations
_LIKE_PART = 0.8
_CLOSE = 0.55
_CONTRAST = 30.0  # grey levels, here and below
_TEXTURED = 10.0
_LEAST_AREA = 0.002  # shares of the picture
_MOST_CHANGED = 0.5
_AROUND = 0.5  # the width of a box's surroundings, against its own
_RIM = 0.15  # the same, of what is matched with it, so that its outline counts


class Features:
    """A small copy of a picture, and the points by which it can be matched."""

    def __init__(self, picture: Picture) -> None:
        self.picture = shrink(picture, _SIDE)
        self.size = self.picture.shape[1], self.picture.shape[0]

    @cached_property
    def grey(self) -> NDArray[Any]:
        return cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY)

    @cached_property
    def edges(self) -> NDArray[Any]:
        """A quarter of the size. Strong edges count no more than plain ones."""
        small = cv2.resize(self.grey, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA)
        light = np.log(small.astype(np.float32) + 16)
        slopes = [cv2.Sobel(light, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1))]
        return cv2.GaussianBlur(np.tanh(4 * np.dstack(slopes)), (0, 0), 1.0)

    @cached_property
    def points(self) -> tuple[Any, Any]:
        grey = cv2.createCLAHE(2.0).apply(self.grey)
        return cv2.SIFT.create(600, contrastThreshold=0.02).detectAndCompute(grey, None)


@dataclass(frozen=True, eq=False)
class Alignment:
    source: Features
    target: Features
    matrix: NDArray[np.float64]
    """From the source's pixels to the target's."""

    @cached_property
    def shift(self) -> float:
        """How many pixels the picture's parts have moved, on average."""
        points = np.array([[[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]]]) * self.source.size
        return float(np.linalg.norm(cv2.perspectiveTransform(points, self.matrix) - points, axis=-1).mean())

    @property
    def is_still(self) -> bool:
        """Whether the camera has not moved, so that no parallax can pass for a change."""
        return self.shift < _STILL

    def fit(self, besides: Box | None = None) -> float:
        """Return how well the edges agree, up to 1. A few steps on, only those that are far away still do."""
        scale, theirs = np.diag([_COARSE, _COARSE, 1.0]), self.target.edges.copy()
        ours = cv2.warpPerspective(
            self.source.edges, np.linalg.inv(scale) @ self.matrix @ scale, theirs.shape[1::-1]
        )
        if besides:
            rows, columns = theirs.shape[:2]
            left, top, right, bottom = np.round(np.multiply(besides, [columns, rows] * 2)).astype(int)
            ours[top:bottom, left:right] = theirs[top:bottom, left:right] = 0
        laid, own = (cv2.GaussianBlur(edges, (0, 0), 1.5) for edges in (ours, theirs))
        return float((laid * own).sum() / (np.linalg.norm(laid) * np.linalg.norm(own) + 1e-9))

    def is_close(self, besides: Box | None = None) -> bool:
        """Tell whether the two were taken from about one spot, whatever has become of a part."""
        return self.is_still or self.fit(besides) > _CLOSE

    def moved(self, box: Box) -> Box:
        """Return where a part of the source lies in the target. It may reach past the edges."""
        x, y = box.centre
        middles = np.array([[[box.left, y], [x, box.top], [box.right, y], [x, box.bottom]]])
        points = cv2.perspectiveTransform(middles * self.source.size, self.matrix)[0] / self.target.size
        return Box(*points.min(0).tolist(), *points.max(0).tolist())

    def found_near(self, box: Box) -> Box | None:
        """Look for a part of the source around where it should be, since parallax shifts what is near."""
        return found_near(self.source, box, self.target, self.moved(box))

    def changed(self, box: Box) -> tuple[float, float]:
        """Return the share that differs of a part of the target, and of its surroundings."""
        inner, outer = (part.clipped().cut(self.differing) for part in (box, box.grown(_AROUND)))
        return float(inner.mean()), (int(outer.sum()) - int(inner.sum())) / max(outer.size - inner.size, 1)

    def regions(self) -> list[Box]:
        """Return each part of the target that differs, the largest first."""
        return [box for box, area in parts_of(self._blobs) if area >= _LEAST_AREA * self._blobs.size]

    def outline(self, region: Box) -> float:
        """Return how sharp the target is along a region's border. A thing is; its empty spot is not."""
        window = np.ones((_SLACK, _SLACK), np.uint8)
        border = cv2.morphologyEx(self._blobs, cv2.MORPH_GRADIENT, window)
        contrast = cv2.morphologyEx(self.target.picture, cv2.MORPH_GRADIENT, window).max(-1)
        around = region.grown(_RIM).clipped()
        return float((around.cut(contrast) * around.cut(border)).sum() / max(around.cut(border).sum(), 1))

    @cached_property
    def _blobs(self) -> NDArray[Any]:
        return cv2.morphologyEx(self.differing, cv2.MORPH_CLOSE, np.ones((2 * _SLACK,) * 2, np.uint8))

    @cached_property
    def differing(self) -> NDArray[np.uint8]:
        """1 for each of the target's pixels that nothing near it in the source explains."""
        size, window = self.target.size, np.ones((_SLACK, _SLACK), np.uint8)
        inside = cv2.warpPerspective(np.ones(self.source.size[::-1], np.uint8), self.matrix, size)
        shared = cv2.erode(inside, window) > 0
        if not shared.any():
            return np.ones(size[::-1], np.uint8)
        laid = cv2.warpPerspective(self.source.picture, self.matrix, size, borderMode=cv2.BORDER_REPLICATE)
        ours, theirs = (
            cv2.GaussianBlur(picture.astype(np.float32), (5, 5), 0) for picture in (self.target.picture, laid)
        )
        theirs *= np.median(((ours + 1) / (theirs + 1))[::4, ::4][shared[::4, ::4]], axis=0)
        beyond = [
            np.maximum(one - cv2.dilate(other, window), cv2.erode(other, window) - one).max(-1)
            for one, other in ((ours, theirs), (theirs, ours))
        ]
        return np.asarray((np.maximum(*beyond) > _CONTRAST) & shared, np.uint8)


def align(source: Features, target: Features, same_pose: bool = False) -> Alignment | None:
    """Return None if they show different views. Pictures with no texture line up only by `same_pose`."""
    alignment = _unmoved(source, target) or _by_points(source, target) or _by_edges(source, target)
    if alignment is None and same_pose and source.size == target.size:
        alignment = Alignment(source, target, np.eye(3))
        return alignment if alignment.differing.mean() < _MOST_CHANGED else None
    return alignment


def found_near(source: Features, box: Box, target: Features, spot: Box) -> Box | None:
    """Return where a part of the source is in the target, if its very pixels are around a spot."""
    area = spot.grown(_AROUND).clipped()
    part = box.grown(_RIM).clipped().cut(source.picture)
    if part.std(axis=(0, 1)).max() < _TEXTURED:
        return None
    width, height = np.multiply([spot.width, spot.height], target.size) * (1 + 2 * _RIM)
    sizes = [(width * zoom, height * zoom) for zoom in _ZOOMS[2:5]]
    likeness, left, top, (across, down) = _best_match(part, area.cut(target.picture), sizes)
    corners = np.divide([left, top, left + across, top + down], target.size * 2) + [area.left, area.top] * 2
    return Box(*corners.tolist()).grown(-_RIM / (1 + 2 * _RIM)).clipped() if likeness >= _LIKE_PART else None


def parts_of(mask: NDArray[Any]) -> list[tuple[Box, int]]:
    """Return the box and the area of each connected part, the largest first."""
    rows, columns = mask.shape
    parts = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    return [
        (Box(left / columns, top / rows, (left + width) / columns, (top + height) / rows), area)
        for left, top, width, height, area in sorted(parts, key=lambda part: -part[4])
    ]


def _best_match(
    part: NDArray[Any], picture: NDArray[Any], sizes: Sequence[tuple[float, float]]
) -> tuple[float, int, int, tuple[int, int]]:
    """Return the best correlation of a part at any of these sizes, with its left, its top and that size."""
    best = -1.0, 0, 0, (1, 1)
    for width, height in sizes:
        size = round(width), round(height)
        if 4 <= size[0] <= picture.shape[1] and 4 <= size[1] <= picture.shape[0]:
            scaled = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
            _, likeness, _, (left, top) = cv2.minMaxLoc(
                cv2.matchTemplate(picture, scaled, cv2.TM_CCOEFF_NORMED)
            )
            best = max(best, (likeness, left, top, size))
    return best


def _unmoved(source: Features, target: Features) -> Alignment | None:
    """Recognise a camera that has stood still, at a tenth of the cost of matching points."""
    if source.size != target.size or min(source.size) < 2 * _SLACK:
        return None
    if min(source.grey.std(), target.grey.std()) < _TEXTURED:  # blank pictures correlate by the window alone
        return None
    window = cv2.createHanningWindow(source.size, cv2.CV_32F)
    shift, peak = cv2.phaseCorrelate(*(one.grey * window for one in (source, target)))
    return (
        Alignment(source, target, np.eye(3)) if math.hypot(*shift) < _UNMOVED and peak > _PLAIN_PEAK else None
    )


def _by_edges(source: Features, target: Features) -> Alignment | None:
    """Bare walls and doors have no corners to match. Their edges still give a shift and a zoom."""
    rows, columns = source.edges.shape[:2]
    first_row, first_column = rows // 6, columns // 6
    middle = source.edges[first_row : rows - first_row, first_column : columns - first_column]
    height, width = middle.shape[:2]
    if not middle.size or middle.std(axis=(0, 1)).min() < 0.1:  # edges of one direction could slide along it
        return None
    likeness, left, top, size = _best_match(middle, target.edges, [(width * z, height * z) for z in _ZOOMS])
    across, down = size[0] / width, size[1] / height
    matrix = [
        [across, 0, _COARSE * (left - across * first_column)],
        [0, down, _COARSE * (top - down * first_row)],
        [0, 0, 1],
    ]
    return Alignment(source, target, np.array(matrix, float)) if likeness >= _LIKE_EDGES else None


def _by_points(source: Features, target: Features) -> Alignment | None:
    (ours, our_codes), (theirs, their_codes) = source.points, target.points
    if min(len(ours), len(theirs)) < _LEAST_MATCHES:
        return None
    nearest = cv2.BFMatcher().knnMatch(our_codes, their_codes, 2)
    # A match counts if the next best is plainly worse, and each of the target's points counts once.
    pairs = {
        theirs[best.trainIdx].pt: ours[best.queryIdx].pt
        for best, second in nearest
        if best.distance < 0.8 * second.distance
    }
    if len(pairs) < _LEAST_MATCHES:
        return None
    matrix, agreeing = cv2.findHomography(
        np.array(list(pairs.values())), np.array(list(pairs)), cv2.RANSAC, _MOST_ERROR
    )
    if matrix is None or agreeing.sum() < _LEAST_MATCHES:
        return None
    alignment = Alignment(source, target, np.asarray(matrix, np.float64))
    middle = alignment.moved(Box(0.25, 0.25, 0.75, 0.75))
    is_plausible = all(1 / _MOST_ZOOM < 2 * side < _MOST_ZOOM for side in (middle.width, middle.height))
    return alignment if is_plausible and middle.share_in(Box(0, 0, 1, 1)) > 0.5 else None
