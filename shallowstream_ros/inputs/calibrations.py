"""Which CameraInfo is an image's, and the optics that it gives."""

import math
from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.names import info_topics, kinship, may_describe
from shallowstream_ros.inputs.records import Calibration
from shallowstream_ros.lenses import FISHEYE
from shallowstream_ros.rigid import Motion
from shallowstream_ros.types import Optics, Pose

_MAX_FRAMES = 256  # that one topic may describe
_OFF_CENTRE = 0.16  # of the picture: how far from its middle the optical axis may lie
_FOCAL_LENGTHS = (0.1, 100.0)  # in the picture's longer side: from 157 degrees of view to 0.6
_MOST_STRETCH = 2.0  # of a pixel


class Described(NamedTuple):
    topic: str
    info: Calibration


class Calibrations:
    """The newest of each topic and frame. One thread adds, and any may look."""

    def __init__(self) -> None:
        self.camera_frames: dict[str, str] = {}
        """The frame of each camera's newest picture."""
        self._by_topic: dict[str, dict[str, Calibration]] = {}

    def add(self, topic: str, info: Calibration) -> None:
        frames = self._by_topic.setdefault(topic, {})
        if info.frame_id in frames or len(frames) < _MAX_FRAMES:
            frames[info.frame_id] = info

    def own(self, topic: str, frame_id: str) -> Described | None:
        """Return the calibration that is in one of an image topic's usual places, and names its frame."""
        for name in info_topics(topic):
            if info := self._by_topic.get(name, {}).get(frame_id):
                return Described(name, info)
        return None

    def beside(self, topic: str, frame_id: str) -> Described | None:
        """Like `own`, but drivers often leave the frame out or misname it, which does where it is alone."""
        if found := self.own(topic, frame_id):
            return found
        for name in info_topics(topic):
            infos = list(self._by_topic.get(name, {}).values())
            if len(infos) == 1 and (not frame_id or infos[0].frame_id not in self._others(frame_id)):
                return Described(name, infos[0])
        return None

    def find(self, topic: str, frame_id: str, depth_topics: Collection[str]) -> Described | None:
        """Like `beside`, or else the nearest of its frame. Aligned depth has its camera's calibration."""
        if found := self.beside(topic, frame_id):
            return found
        others = [
            Described(name, frames[frame_id])
            for name, frames in list(self._by_topic.items())
            if frame_id in frames and any(may_describe(name, image) for image in (topic, *depth_topics))
        ]
        return max(others, key=lambda found: kinship(found.topic, topic), default=None)

    def why_none(self, topic: str, frame_id: str) -> str:
        for name in info_topics(topic):
            if frames := sorted(self._by_topic.get(name, {})):
                return f"{name} has no calibration for {frame_id}, only for {', '.join(frames[:8])}"
        return f"no calibration has come on {info_topics(topic)[0]}"

    def _others(self, frame_id: str) -> set[str]:
        return set(self.camera_frames.values()) - {frame_id, ""}


def optics_of(info: Calibration, rectified: bool, mount: Pose) -> Optics:
    """Return the optics of raw or of rectified pictures, or raise `FrameError`."""
    if rectified and info.p[0]:
        fx, cx, fy, cy = info.p[0], info.p[2], info.p[5], info.p[6]
        mount = (Motion.of(mount) @ _rectification(info).inverse()).pose(mount.frame_id)
    else:
        fx, cx, fy, cy = info.k[0], info.k[2], info.k[4], info.k[5]
    _check(info, fx, fy, cx, cy)
    roi, (across, down) = info.roi, (max(binning, 1) for binning in info.binning)
    model = "plumb_bob" if rectified else info.model.strip().lower()
    return Optics(
        width=(roi.width or info.width) // across,
        height=(roi.height or info.height) // down,
        fx=fx / across,
        fy=fy / down,
        cx=(cx - roi.x_offset + 0.5) / across - 0.5,
        cy=(cy - roi.y_offset + 0.5) / down - 0.5,
        mount=mount,
        distortion=() if rectified else _coefficients(model, info.d),
        model=model,
    )


def _check(info: Calibration, fx: float, fy: float, cx: float, cy: float) -> None:
    """Refuse numbers that were made for another size of picture, or never measured."""
    if not all(map(math.isfinite, (fx, fy, cx, cy))) or min(fx, fy, info.width, info.height) <= 0:
        raise FrameError("the camera is not calibrated")
    fault = f"the calibration cannot be for pictures of {info.width}x{info.height}"
    cropped = bool(info.roi.width)  # some drivers then give the crop's size, with the whole sensor's centre
    if not cropped and max(abs(cx / info.width - 0.5), abs(cy / info.height - 0.5)) > _OFF_CENTRE:
        raise FrameError(f"{fault}: its centre is at {cx:.0f}, {cy:.0f}; calibrate the camera at this size")
    shortest, longest = (max(info.width, info.height) * share for share in _FOCAL_LENGTHS)
    if not shortest <= fx <= longest or max(fx / fy, fy / fx) > _MOST_STRETCH:
        raise FrameError(f"{fault}: its focal lengths are {fx:.4g} and {fy:.4g} pixels; calibrate the camera")


def _coefficients(model: str, d: tuple[float, ...]) -> tuple[float, ...]:
    """Orbbec's drivers put a fisheye's four in the places that k1 to k4 have in rational_polynomial."""
    if model in FISHEYE and len(d) == 8 and not any(d[2:4] + d[6:]):
        return d[:2] + d[4:6]
    return d


def _rectification(info: Calibration) -> Motion:
    """Return the turn from the camera's axes to its rectified ones. Many drivers leave it at zero."""
    matrix = np.reshape(info.r, (3, 3))
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-2):
        return Motion.none()
    axis = cv2.Rodrigues(matrix)[0].ravel()
    half = float(np.linalg.norm(axis)) / 2
    return Motion.from_rows([0, 0, 0, *(axis * np.sinc(half / math.pi) / 2), math.cos(half)])
