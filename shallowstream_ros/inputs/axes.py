"""Which way a sensor's frame looks, and which way up its pictures are.

REP 103 has pictures stamped with an optical frame, whose z points forward. Simulators and some drivers name
the camera's body instead, whose x does.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.mounting import is_body
from shallowstream_ros.inputs.poses import PoseBuffer
from shallowstream_ros.inputs.tree import Lens
from shallowstream_ros.rigid import BODY_TO_OPTICAL, Motion
from shallowstream_ros.types import Pose

_UP = (0.0, 0.0, 1.0)
_LINK = re.compile(r"link($|[/:])|::", re.IGNORECASE)  # also as in Gazebo's model/link/sensor
_Z_DOWN = re.compile(r"(^|[/_])(ned|frd)$", re.IGNORECASE)

# How much each sign counts against a reading of a frame's axes.
_ROLLED = 1.0
_LOOKS_UP = 1.5
_AGAINST_ITS_NAME = 0.75  # a link is a body, and REP 103 makes any other frame of a picture optical
_NOT_FORWARD = 0.5

_LEVEL = 0.5  # the least share of "up" that must lie in the picture's plane, for it to have a top
_NEAR_A_QUARTER = 35  # degrees


class Convention(NamedTuple):
    optical: bool
    reason: str


class Axes:
    """One topic's. Its frame's convention is decided once, so that an arm's motion cannot change it."""

    def __init__(self, setting: str = "") -> None:
        self.convention: Convention | None = None
        """That of the last frame that was looked up."""
        self._setting = setting
        self._decided: dict[str, Convention] = {}
        self._rotation = 0

    def mount(self, poses: PoseBuffer, lens: Lens, stamp_ns: int, frame: str = "") -> Pose:
        """Return the optical pose on a camera's robot of its own frame or another, or raise `FrameError`."""
        frame = frame or lens.frame_id
        convention = None
        if self._setting:
            convention = Convention(self._setting == "optical", "set by camera_axes")
        elif "optical" in frame.lower():
            convention = Convention(True, "by its name")
        elif len(optical := [child for child in poses.children(frame) if "optical" in child.lower()]) == 1:
            convention = Convention(True, f"those of {optical[0]}")
            frame = optical[0]
        if (mount := poses.mount(stamp_ns, lens, frame)) is None:
            raise FrameError(poses.why_no_mount(lens, frame))
        convention = convention or self._decided.get(frame)
        if convention is None:
            convention = _judged(frame, Motion.of(mount), poses.between(poses.parent(frame), frame, stamp_ns))
            self._decided = {frame: convention}
        self.convention = convention
        return mount if convention.optical else (Motion.of(mount) @ BODY_TO_OPTICAL).pose(mount.frame_id)

    def rotation(self, mount: Pose, robot: Pose | None) -> int:
        """Return the degrees clockwise that turn a picture upright. Where that is unclear, as the last one.

        A frame that is not named as a body may be an IMU's, with any axes, so the world's up must agree.
        """
        if _Z_DOWN.search(mount.frame_id) or (robot and _Z_DOWN.search(robot.frame_id)):
            return 0
        on_robot = _quarter_turn(Motion.of(mount))
        in_world = _quarter_turn(Motion.of(robot) @ Motion.of(mount)) if robot else None
        agreed = on_robot == in_world or (in_world is None and is_body(mount.frame_id))
        if on_robot is not None and agreed:
            self._rotation = on_robot
        return self._rotation


def _judged(frame: str, mount: Motion, from_parent: Motion | None) -> Convention:
    if from_parent and from_parent.apart(BODY_TO_OPTICAL)[1] < math.radians(5):
        return Convention(True, "by its turn from its parent")
    by_name = _AGAINST_ITS_NAME if _LINK.search(frame) else -_AGAINST_ITS_NAME
    optical = _unlikeliness(mount) + by_name < _unlikeliness(mount @ BODY_TO_OPTICAL)
    return Convention(optical, "judged from its name and how it is mounted")


def _unlikeliness(optical: Motion) -> float:
    """Most cameras are mounted upright, and look ahead, however far they are tilted down."""
    right, down, forward = optical.turn(np.eye(3))
    rolled = abs(right[2]) > 0.5 or down[2] > 0.15
    ahead = (right[1] < -0.7 and not rolled) or forward[0] > max(abs(forward[1]), 0.1)
    signs = ((_ROLLED, rolled), (_LOOKS_UP, forward[2] > 0.7), (_NOT_FORWARD, not ahead))
    return sum(weight for weight, shows in signs if shows)


def _quarter_turn(optical: Motion) -> int | None:
    right, down, _ = optical.inverse().turn(_UP)
    degrees = math.degrees(math.atan2(-right, -down))
    nearest = round(degrees / 90) * 90
    clear = math.hypot(right, down) >= _LEVEL and abs(degrees - nearest) <= _NEAR_A_QUARTER
    return nearest % 360 if clear else None
