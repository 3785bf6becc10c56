"""Depth images and point clouds, from wherever they were taken, to the depth behind a camera's pixels."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.records import Cloud
from shallowstream_ros.lenses import cells, depth_points, directions, fitted, pixels, same_shape
from shallowstream_ros.rigid import BODY_TO_OPTICAL, Floats, Motion
from shallowstream_ros.types import Depth, Optics

MAX_POINTS = 10_000_000

_USED_POINTS = 100_000  # about so many of a source's are projected
_CELLS = 40_000
_FLOATS = {7: "f4", 8: "f8"}  # by PointField's datatype
_SAME_MOUNT = (0.002, 0.003)  # metres and radians
_SAME_RAYS = 0.003  # radians
_WIDEST_GAP = math.radians(3)  # between two of a lidar's points on one surface
_BEHIND = 0.8  # of the inverse depth of the surface around a point, under which that surface hides it


def in_metres(depth: Depth, unit: float | None) -> NDArray[np.float32]:
    """Return floats, with NaN for what is unknown. Without a `unit`, REP 118 gives it."""
    whole = depth.dtype.kind != "f"
    with np.errstate(over="ignore", invalid="ignore"):
        metres = depth.astype(np.float32) * np.float32(unit or (0.001 if whole else 1.0))
        known = (metres > 0) & np.isfinite(metres) & (depth != 65535)  # which is how sensors saturate
    return np.where(known, metres, np.float32("nan"))


def cloud_points(cloud: Cloud) -> Floats:
    """Return an even share of a cloud's points that are known, as [n, 3], or raise `FrameError`."""
    fields = {field.name: field for field in cloud.fields}
    if not all(name in fields and fields[name].datatype in _FLOATS for name in "xyz"):
        raise FrameError("the cloud has no x, y and z of floats")
    count = cloud.width * cloud.height
    if count > MAX_POINTS:
        raise FrameError(f"the cloud has more points than the limit of {MAX_POINTS:,}")
    if not count:
        return np.empty((0, 3))
    order = ">" if cloud.is_bigendian else "<"
    strides = max(cloud.row_step, cloud.width * cloud.point_step), cloud.point_step
    # A regular step could fall on the same few of a lidar's beams every time.
    chosen = (
        np.arange(count)
        if count <= _USED_POINTS
        else np.random.default_rng(0).integers(0, count, _USED_POINTS)
    )
    rows, columns = np.divmod(np.sort(chosen), cloud.width)
    shape, data = (cloud.height, cloud.width), np.frombuffer(cloud.data, np.uint8)
    try:
        planes: list[NDArray[np.float64]] = [
            np.ndarray(shape, order + _FLOATS[fields[name].datatype], data, fields[name].offset, strides)
            for name in "xyz"
        ]
    except (TypeError, ValueError):
        raise FrameError("the cloud's data is shorter than its size and steps require") from None
    with np.errstate(invalid="ignore"):
        points = np.array([plane[rows, columns] for plane in planes], float)
    return np.asarray(points[:, (np.abs(points) < 1e9).all(0) & points.any(0)].T)


def image_points(optics: Optics, metres: NDArray[np.float32]) -> Floats:
    return depth_points(optics, metres, math.ceil(math.sqrt(metres.size / _USED_POINTS)))


def looking_along_z(points: Floats) -> Floats:
    """Return a camera's own points in its optical axes. Gazebo's are in its body's, whatever their frame."""
    along_x, _, along_z = (points > 0).sum(0)
    return BODY_TO_OPTICAL.inverse().apply(points) if along_x > along_z else points


def is_aligned(depth: Optics, camera: Optics) -> bool:
    """Tell whether each pixel of a depth image has the same ray as the camera's in that place."""
    metres, radians = Motion.of(depth.mount).apart(Motion.of(camera.mount))
    size = camera.width, camera.height
    if (
        metres > _SAME_MOUNT[0]
        or radians > _SAME_MOUNT[1]
        or not same_shape(size, (depth.width, depth.height))
    ):
        return False
    u, v = np.array([0.1, 0.5, 0.9, 0.3]) * camera.width, np.array([0.1, 0.5, 0.9, 0.7]) * camera.height
    gaps = directions(fitted(depth, *size), u, v) - directions(camera, u, v)
    return bool(np.abs(gaps).max() <= _SAME_RAYS)


def rendered(optics: Optics, points: Floats) -> NDArray[np.float32]:
    """Return the nearest depth in each cell of a grid over the picture, from points in its optical frame.

    Cells between the points stay unknown, since nothing says that they were clear.
    """
    scale = min(math.sqrt(_CELLS / (optics.width * optics.height)), 1.0)
    rows, columns = max(round(optics.height * scale), 1), max(round(optics.width * scale), 1)
    inside, u, v = pixels(optics, points)
    nearness = np.zeros((rows, columns), np.float32)
    np.maximum.at(nearness, cells(optics, nearness.shape, u, v), (1 / points[inside, 2]).astype(np.float32))
    # A sensor beside the camera sees behind things. Such points show through the gaps in a nearer surface.
    side = 2 * min(math.ceil(_WIDEST_GAP * optics.fx * scale / 2), 16) + 1
    surface = cv2.morphologyEx(nearness, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    seen = (nearness > 0) & (nearness >= _BEHIND * surface)
    return np.divide(1, nearness, out=np.full_like(nearness, np.nan), where=seen)
