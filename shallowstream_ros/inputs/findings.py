"""Says where a camera's pose, calibration and range come from, and what is missing or implausible."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from shallowstream_ros.errors import FrameError
from shallowstream_ros.inputs.sight import Sight, Snapshot
from shallowstream_ros.lenses import fitted


class Finding(NamedTuple):
    found: bool
    text: str
    """Where it comes from, or why it cannot be had."""


def pose_finding(snapshot: Snapshot) -> Finding:
    if pose := snapshot.poses.lookup(snapshot.stamp_ns, snapshot.lens):
        return Finding(True, f"from {snapshot.poses.source}, in {pose.frame_id}")
    return Finding(False, snapshot.poses.why_no_pose(snapshot.stamp_ns, snapshot.lens))


def mount_finding(sight: Sight, snapshot: Snapshot) -> Finding:
    def describe() -> str:
        axes = sight.axes[sight.topic]
        mount = axes.mount(snapshot.poses, snapshot.lens, snapshot.stamp_ns)
        optical, reason = axes.convention or (True, "")
        turned = (
            f"; tf turns its pictures by {degrees} degrees" if (degrees := sight.rotation(snapshot)) else ""
        )
        kind = "optical" if optical else "body"
        return f"{snapshot.lens.frame_id} on {mount.frame_id}, with {kind} axes ({reason}){turned}"

    return _tried(describe)


def calibration_finding(sight: Sight, snapshot: Snapshot, size: tuple[int, int] | None) -> Finding:
    """`size` is that of the pictures, if it is known."""

    def describe() -> str:
        optics = sight.unmounted_optics(snapshot)
        optics = fitted(optics, *(size or (optics.width, optics.height)))
        return f"from {sight.calibration(snapshot).topic}, {optics.model or 'plumb_bob'}"

    return _tried(describe)


def has_calibration(sight: Sight, snapshot: Snapshot) -> bool:
    with suppress(FrameError):
        return bool(sight.calibration(snapshot))
    return False


def range_finding(sight: Sight, snapshot: Snapshot) -> Finding:
    """This decodes the frame's depth."""

    def describe() -> str:
        sight.depth(snapshot)
        return f"from {sight.range_source}"

    return _tried(describe)


def _tried(describe: Callable[[], str]) -> Finding:
    try:
        return Finding(True, describe())
    except FrameError as error:
        return Finding(False, str(error))
