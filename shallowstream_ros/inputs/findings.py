"""Says where a camera's pose, calibration and range come from, and what is missing or implausible."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.sight import Shot, Sight
from shallowstream_ros.lenses import fitted


class Finding(NamedTuple):
    found: bool
    text: str
    """Where it comes from, or why it cannot be had."""


def pose_finding(shot: Shot) -> Finding:
    if pose := shot.poses.lookup(shot.stamp_ns, shot.lens):
        return Finding(True, f"from {shot.poses.source}, in {pose.frame_id}")
    return Finding(False, shot.poses.why_no_pose(shot.stamp_ns, shot.lens))


def mount_finding(sight: Sight, shot: Shot) -> Finding:
    def describe() -> str:
        axes = sight.axes[sight.topic]
        mount = axes.mount(shot.poses, shot.lens, shot.stamp_ns)
        optical, reason = axes.convention or (True, "")
        turned = f"; tf turns its pictures by {degrees} degrees" if (degrees := sight.rotation(shot)) else ""
        kind = "optical" if optical else "body"
        return f"{shot.lens.frame_id} on {mount.frame_id}, with {kind} axes ({reason}){turned}"

    return _tried(describe)


def calibration_finding(sight: Sight, shot: Shot, size: tuple[int, int] | None) -> Finding:
    """`size` is that of the pictures, if it is known."""

    def describe() -> str:
        optics = sight.unmounted_optics(shot)
        optics = fitted(optics, *(size or (optics.width, optics.height)))
        return f"from {sight.calibration(shot).topic}, {optics.model or 'plumb_bob'}"

    return _tried(describe)


def has_calibration(sight: Sight, shot: Shot) -> bool:
    with suppress(FrameError):
        return bool(sight.calibration(shot))
    return False


def range_finding(sight: Sight, shot: Shot) -> Finding:
    """This decodes the frame's depth."""

    def describe() -> str:
        sight.depth(shot)
        return f"from {sight.range_source}"

    return _tried(describe)


def _tried(describe: Callable[[], str]) -> Finding:
    try:
        return Finding(True, describe())
    except FrameError as error:
        return Finding(False, str(error))
