"""Which frame of a tf tree is the robot that carries a camera. A tree is each frame's parent, by frame."""

import re
from collections.abc import Collection, Mapping

DEFAULT_BASE = "base_link"

_WORLD = re.compile(r"(^|[/_])(map|odom|odometry|world|earth|utm)(_(?!.*(link|optical))\w+)?$", re.IGNORECASE)
_BODIES = (DEFAULT_BASE, "base_footprint", "base", "body", "chassis")
_PART = re.compile(r"base|body|chassis|link|optical", re.IGNORECASE)


def ancestry(parents: Mapping[str, str], frame: str) -> list[str]:
    """Return the frame and those above it, up to the root or to where the tree loops."""
    frames = {frame: None}  # in order, and quick to search
    while frame in parents and parents[frame] not in frames:
        frame = parents[frame]
        frames[frame] = None
    return list(frames)


def is_world(frame: str) -> bool:
    """Tell whether a frame's name is that of a map or an odometry."""
    return bool(_WORLD.search(frame))


def is_body(frame: str) -> bool:
    """Tell whether a frame's name is that of a robot's body, whose z points up."""
    return _leaf(frame) in _BODIES


def odometry_frame(parents: Mapping[str, str], moving: Collection[str], robot: str) -> str:
    """Return the frame in which a robot's odometry gives its pose, or nothing if it has none."""
    chain = ancestry(parents, robot)
    # Some robots publish their height above base_footprint as a moving transform.
    driven = [
        n for n, frame in enumerate(chain[:-1]) if frame in moving and not chain[n + 1].endswith("footprint")
    ]
    above = chain[driven[0] + 1 :] if driven else [""]
    return next((frame for frame in above if "odom" in _leaf(frame).lower()), above[0])


def robot_frame(
    parents: Mapping[str, str], moving: Collection[str], world: str, lens: str, topic: str
) -> str:
    """Return the robot's frame, from a camera's own frame and its topic's name; base_link if none is found.

    `moving` are the frames whose transforms are not static, and `world` is the map's frame.
    """
    chain = ancestry(parents, lens)
    fixed = [frame for frame in chain[1:] if frame == world or _WORLD.search(frame)]
    on_robot = chain[: chain.index(fixed[0])] if fixed else chain
    if DEFAULT_BASE in chain[:-1]:
        return DEFAULT_BASE
    if named := [frame for frame in on_robot if _leaf(frame) == DEFAULT_BASE and frame in parents]:
        return named[-1]
    # A camera that does its own odometry has the robot hang from it.
    if DEFAULT_BASE in parents and set(ancestry(parents, DEFAULT_BASE)[1:]) & set(on_robot):
        return DEFAULT_BASE
    if fixed:
        return on_robot[-1]
    if not _PART.search(chain[-1]) and (moved := [frame for frame in chain[:-1] if frame in moving]):
        return moved[-1]
    return _guess(parents, world, chain[-1], topic) or (
        chain[-1] if _leaf(chain[-1]) in _BODIES else DEFAULT_BASE
    )


def _guess(parents: Mapping[str, str], world: str, top: str, topic: str) -> str:
    """Choose by names alone, for a camera that tf does not join to the world. `top` is as far as it does."""
    carried = [
        frame
        for frame, parent in parents.items()
        if "odom" in _leaf(parent).lower() and frame != world and not _WORLD.search(frame)
    ]
    bodies = [frame for name in _BODIES for frame in parents if _leaf(frame) == name]
    robots: dict[str, list[str]] = {}
    for frame in bodies + carried:
        if ancestry(parents, frame)[-1] != top:  # or it is no better placed than the camera
            robots.setdefault(_prefix(frame), []).append(frame)
    names = f"/{top}/{topic.strip('/')}"
    own = max((prefix for prefix in robots if prefix and f"/{prefix}/" in names), key=len, default=None)
    if own is None:
        if _prefix(top) and _leaf(top) in _BODIES:  # another robot's, whose odometry is missing
            return ""
        own = next(iter(robots)) if len(robots) == 1 and not _prefix(top) else ""
    frames = robots.get(own, [])
    return frames[0] if frames and (frames[0] in bodies or len(frames) == 1) else ""


def _prefix(frame: str) -> str:
    return frame.rpartition("/")[0]


def _leaf(frame: str) -> str:
    return frame.rpartition("/")[2]
