"""Where the robot was at a given time, from a pose topic or from the tf tree."""

import threading

from shallowstream_ros.inputs.records import Transform
from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.inputs.tracks import Motion, Track, cleaned
from shallowstream_ros.types import SECOND, Pose

HOLD_NS = SECOND // 2
"""How far from a sample of the robot's motion a stamp may lie."""
CORRECTION_HOLD_NS = 30 * SECOND
"""The same for a correction above it, such as map to odom, which is slow and often post-dated."""
MAX_SAMPLES = 4096
MAX_SPARE_SAMPLES = 64
"""Samples kept of a transform that does not place the robot, such as an arm's joint."""
MAX_TRACKS = 1024

_POSE_TOPIC = "/"
"""The key of the pose topic's track. No frame has this name, since names lose their leading slashes."""


class PoseBuffer:
    """A bounded, thread-safe history of transforms. A pose topic wins over tf while it is fresh."""

    def __init__(self, map_frame: str = "map", base_frame: str = "base_link") -> None:
        self._map = map_frame.lstrip("/")
        self._base = base_frame.lstrip("/")
        self._tracks: dict[str, Track] = {}  # by child frame
        self._lock = threading.Lock()

    def add_pose(self, transform: Transform) -> None:
        """Take a message of a pose topic. The pose keeps the message's own frame."""
        if sample := cleaned(transform):
            self._add(_POSE_TOPIC, sample, static=False)

    def add_transform(self, transform: Transform, static: bool = False) -> None:
        """Take a transform from /tf or /tf_static."""
        sample = cleaned(transform)
        if sample and sample.parent and sample.child and sample.parent != sample.child:
            self._add(sample.child, sample, static)

    def rewind(self, stamp_ns: int) -> None:
        """Forget what came before the clock jumped back to `stamp_ns`."""
        with self._lock:
            self._rewind(stamp_ns)

    def lookup(self, stamp_ns: int) -> Pose | None:
        """Return the robot's pose at this time, or None if nothing fresh enough is known."""
        with self._lock:
            track = self._tracks.get(_POSE_TOPIC)
            if track and (motion := track.at(stamp_ns, HOLD_NS)):
                return motion.pose(track.parent)
            return self._lookup_in_tree(stamp_ns)

    def _add(self, key: str, sample: Transform, static: bool) -> None:
        with self._lock:
            needed = {_POSE_TOPIC, *self._ancestry(self._base), *self._ancestry(self._map)}
            track = self._tracks.get(key)
            if track and not static and not track.static and track.parent == sample.parent:
                if sample.stamp_ns <= 0:
                    return
                if sample.stamp_ns >= track.newest_ns - JUMP_NS:
                    track.add(sample, MAX_SAMPLES if key in needed else MAX_SPARE_SAMPLES)
                    return
                if key in needed:
                    self._rewind(sample.stamp_ns)
            self._tracks[key] = Track(sample, static)
            if len(self._tracks) > MAX_TRACKS:
                del self._tracks[next((name for name in self._tracks if name not in needed), key)]

    def _rewind(self, stamp_ns: int) -> None:
        self._tracks = {
            key: track
            for key, track in self._tracks.items()
            if track.static or track.newest_ns <= stamp_ns + JUMP_NS
        }

    def _ancestry(self, frame: str) -> list[str]:
        """Return the frame and those above it, up to the root or to where the tree loops."""
        frames = [frame]
        while (track := self._tracks.get(frames[-1])) and track.parent not in frames:
            frames.append(track.parent)
        return frames

    def _lookup_in_tree(self, stamp_ns: int) -> Pose | None:
        above_base, above_map = self._ancestry(self._base), self._ancestry(self._map)
        meeting = next((frame for frame in above_base if frame in above_map), above_base[-1])
        reached, base, moves = self._climb(above_base, meeting, stamp_ns, HOLD_NS)
        if base is None:
            return None
        if reached == self._map:
            return base.pose(reached)
        if reached in above_map:
            top, origin, _ = self._climb(
                above_map, reached, stamp_ns, CORRECTION_HOLD_NS if moves else HOLD_NS
            )
            if origin and top == reached:
                return (origin.inverse() @ base).pose(self._map)
        # Fixed transforms alone, such as base_footprint to base_link, do not say where the robot is.
        return base.pose(reached) if moves else None

    def _climb(
        self, frames: list[str], goal: str, stamp_ns: int, hold_ns: int
    ) -> tuple[str, Motion | None, bool]:
        """Chain transforms from `frames[0]` toward `goal` while they are fresh.

        Return the frame reached, the first frame's place in it, and whether a moving transform was used.
        """
        reached, total, moves = frames[0], None, False
        for frame in frames[: frames.index(goal)]:
            track = self._tracks[frame]
            # Some robots publish their height above base_footprint as a moving transform.
            on_robot = track.parent.endswith("footprint")
            motion = track.at(stamp_ns, CORRECTION_HOLD_NS if moves else hold_ns)
            if motion is None:
                break
            reached, total = track.parent, motion @ total if total else motion
            moves = moves or not (track.static or on_robot)
        return reached, total, moves
