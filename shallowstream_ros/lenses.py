"""From a camera's pixels to directions in its optical frame, and back, for one or for many at once.

A pixel is always one of the camera's own, before any turning or scaling. Whole numbers are pixels' centres.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shallowstream_ros.errors import FrameError
from shallowstream_ros.rigid import Floats
from shallowstream_ros.types import Optics

FISHEYE = ("equidistant", "fisheye")

_COEFFICIENTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4, "fisheye": 4}
_SAME_SHAPE = 0.02  # how far the proportions of two pictures of one view may differ
_NUDGE = 1e-6


def same_shape(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Tell whether two sizes can be the same picture at two scales."""
    return abs(one[0] * other[1] - one[1] * other[0]) <= _SAME_SHAPE * one[0] * other[1]


def fitted(optics: Optics, width: int, height: int) -> Optics:
    """Return optics for a picture of this size, in plain numbers. Raises `FrameError` if there are none."""
    distortion = [float(value) for value in optics.distortion]
    numbers = [optics.fx, optics.fy, optics.cx, optics.cy, *distortion]
    if not all(map(math.isfinite, numbers)) or min(optics.fx, optics.fy, optics.width, optics.height) <= 0:
        raise FrameError("the camera is not calibrated")
    while distortion and not distortion[-1]:
        distortion.pop()
    if len(distortion) > _COEFFICIENTS.get(optics.model or "plumb_bob", -1) and (
        distortion or optics.model not in ("none", "pinhole")
    ):
        raise FrameError(
            f"the lens model '{optics.model[:40]}' with {len(distortion)} coefficients is not supported; "
            "use the camera's rectified topic"
        )
    if not same_shape((width, height), (optics.width, optics.height)):
        raise FrameError(
            f"the calibration is for {optics.width}x{optics.height}, and the pictures are {width}x{height}"
        )
    across, down = width / optics.width, height / optics.height
    return replace(
        optics,
        width=width,
        height=height,
        fx=float(optics.fx * across),
        fy=float(optics.fy * down),
        cx=float((optics.cx + 0.5) * across - 0.5),
        cy=float((optics.cy + 0.5) * down - 0.5),
        distortion=tuple(distortion),
    )


def directions(optics: Optics, u: ArrayLike, v: ArrayLike) -> Floats:
    """Return pixels' unit directions, as [3] or [n, 3]."""
    x, y = (np.asarray(u) - optics.cx) / optics.fx, (np.asarray(v) - optics.cy) / optics.fy
    if optics.distortion:
        x, y = _undistorted(optics, x, y)
    radius = np.maximum(np.hypot(x, y), 1e-12)
    angle = radius if optics.model in FISHEYE else np.arctan(radius)
    scale = np.sin(angle) / radius
    return np.array([x * scale, y * scale, np.cos(angle)]).T


def pixels(optics: Optics, points: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Return which of these points, [n, 3], are in the picture, and the u and v of those."""
    ahead = np.flatnonzero(points[:, 2] > 1e-6)
    x, y, z = points[ahead].T
    radius = np.maximum(np.hypot(x, y), 1e-12)
    flat_radius = np.arctan2(radius, z) if optics.model in FISHEYE else radius / z
    x, y = x * flat_radius / radius, y * flat_radius / radius
    if optics.distortion:
        x, y = _distorted(optics, x, y)
    u, v = optics.fx * x + optics.cx, optics.fy * y + optics.cy
    inside = (u >= -0.5) & (u < optics.width - 0.5) & (v >= -0.5) & (v < optics.height - 0.5)
    inside &= flat_radius <= _turning_point(optics)
    return ahead[inside], u[inside], v[inside]


def cells(optics: Optics, shape: tuple[int, ...], u: Floats, v: Floats) -> tuple[NDArray[np.intp], ...]:
    """Return the rows and the columns that hold these pixels, in a grid over the whole picture."""
    rows, columns = (v + 0.5) * shape[0] / optics.height, (u + 0.5) * shape[1] / optics.width
    return np.minimum(rows.astype(np.intp), shape[0] - 1), np.minimum(columns.astype(np.intp), shape[1] - 1)


def depth_points(optics: Optics, depth: NDArray[np.float32], step: int = 1) -> Floats:
    """Return the known points, [n, 3], of every `step`th cell of a grid of metres over the whole picture."""
    rows, columns = (step * index for index in np.nonzero(~np.isnan(depth[::step, ::step])))
    u = (columns + 0.5) * optics.width / depth.shape[1] - 0.5
    v = (rows + 0.5) * optics.height / depth.shape[0] - 0.5
    rays = directions(optics, u, v)
    ahead = rays[:, 2] > 0.01
    return np.asarray(rays[ahead] * (depth[rows, columns][ahead] / rays[ahead, 2])[:, None])


def _distorted(optics: Optics, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Move points from where a flawless lens puts them, in focal lengths from the centre."""
    square, coefficients = x * x + y * y, (*optics.distortion, *[0.0] * 8)
    if optics.model in FISHEYE:
        k1, k2, k3, k4 = coefficients[:4]
        radial = 1 + square * (k1 + square * (k2 + square * (k3 + square * k4)))
        return x * radial, y * radial
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients[:8]
    radial = 1 + square * (k1 + square * (k2 + square * k3))
    radial = radial / (1 + square * (k4 + square * (k5 + square * k6)))
    return (
        x * radial + 2 * p1 * x * y + p2 * (square + 2 * x * x),
        y * radial + 2 * p2 * x * y + p1 * (square + 2 * y * y),
    )


def _undistorted(optics: Optics, wanted_x: Floats, wanted_y: Floats) -> tuple[Floats, Floats]:
    """Undo the distortion by Newton's method."""
    x, y = wanted_x, wanted_y
    for _ in range(20):
        got_x, got_y = _distorted(optics, x, y)
        error_x, error_y = got_x - wanted_x, got_y - wanted_y
        if (np.hypot(error_x, error_y) < 1e-7).all():
            break
        a, c = np.subtract(_distorted(optics, x + _NUDGE, y), (got_x, got_y)) / _NUDGE
        b, d = np.subtract(_distorted(optics, x, y + _NUDGE), (got_x, got_y)) / _NUDGE
        # Where the model has turned back, no direction fits better, and the point stays.
        determinant = np.where(a * d - b * c > 0, a * d - b * c, np.inf)
        move_x, move_y = (d * error_x - b * error_y) / determinant, (a * error_y - c * error_x) / determinant
        damping = np.maximum(1.0, 4 * np.hypot(move_x, move_y))
        x, y = x - move_x / damping, y - move_y / damping
    return x, y


def _turning_point(optics: Optics) -> float:
    """Far outside the view a lens's polynomial turns back, and would put points in the picture."""
    if not optics.distortion:
        return math.inf
    radii = np.linspace(0, 6, 600)
    falls = np.flatnonzero(np.diff(_distorted(optics, radii, 0 * radii)[0]) <= 0)
    return float(radii[falls[0] if len(falls) else -1])
