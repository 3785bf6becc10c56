"""The tf tree, with a bounded history of each of its transforms."""

import logging
from typing import NamedTuple

from shallowstream_ros.inputs.mounting import DEFAULT_BASE, ancestry, odometry_frame, robot_frame
from shallowstream_ros.inputs.records import Transform
from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.inputs.tracks import Track
from shallowstream_ros.rigid import Motion
from shallowstream_ros.types import SECOND, Pose

HOLD_NS = SECOND // 2
"""How far from a sample of the robot's motion a stamp may lie."""
CORRECTION_HOLD_NS = 30 * SECOND
"""The same for a correction above it, such as map to odom, which is slow and often post-dated."""
MAX_SAMPLES = 4096
MAX_SPARE_SAMPLES = 64
"""Samples kept of a transform that places neither the robot nor a camera."""
MAX_TRACKS = 4096
"""Moving frames. Past it, the stalest of those that place neither the robot nor a camera are dropped."""
MAX_FIXED_TRACKS = 20_000
"""Fixed frames, which are sent only once, and so are never dropped to make room."""

_MAX_LENSES = 1024
_SMALL_TREE = 256  # frames
_log = logging.getLogger(__name__)


class Lens(NamedTuple):
    """A camera's frame and its topic, which tell which robot it is on."""

    frame_id: str = ""
    topic: str = ""


ANY_LENS = Lens()


class Shape:
    """What follows from the tree's links alone. It is made anew when one of them changes."""

    def __init__(self, tracks: dict[str, Track], map_frame: str, base_frame: str, lenses: set[Lens]) -> None:
        self.parents = {frame: track.parent for frame, track in tracks.items()}
        self.frames = {*self.parents, *self.parents.values()}
        self.rigid: dict[tuple[str, str], Motion] = {}
        self._moving = {frame for frame, track in tracks.items() if not track.static}
        self._map, self._base = map_frame, base_frame
        self._odometries: dict[str, str] = {}
        self._robots: dict[Lens, str] = {}
        self._robots = {lens: self.robot(lens) for lens in lenses}
        tops = (map_frame, *self._robots.values())
        self.placing = {frame for top in tops for frame in ancestry(self.parents, top)}
        self.needed = self.placing.union(*(ancestry(self.parents, lens.frame_id) for lens in lenses))

    def odometry(self, robot: str) -> str:
        if robot not in self._odometries:
            self._odometries[robot] = odometry_frame(self.parents, self._moving, robot)
        return self._odometries[robot]

    def robot(self, lens: Lens) -> str:
        if self._base != DEFAULT_BASE:
            return self._base
        return self._robots.get(lens) or robot_frame(self.parents, self._moving, self._map, *lens)


class TfTree:
    """For one thread at a time."""

    def __init__(self, map_frame: str, base_frame: str) -> None:
        self.tracks: dict[str, Track] = {}
        """By child frame."""
        self.lenses = {ANY_LENS}
        self._map = map_frame
        self._base = base_frame
        self._shape: Shape | None = None
        self._needed: set[str] = set()  # as the last shape had it
        self._since_shape = 0  # transforms that have come since that shape was made
        self._fixed_count = 0
        self._warned = False

    @property
    def shape(self) -> Shape:
        return self._shape or self._reshape()

    def add(self, sample: Transform, static: bool) -> None:
        self._since_shape += 1
        key, track = sample.child, self.tracks.get(sample.child)
        if track is None or track.static != static or track.parent != sample.parent:
            self._link(sample, static)
        elif static:
            self.tracks[key] = Track(sample, static)
            if self._shape:
                self._shape.rigid.clear()
        elif 0 < sample.stamp_ns < track.newest_ns - JUMP_NS:
            self.tracks[key] = Track(sample, static)
        elif sample.stamp_ns > 0:
            track.add(sample, MAX_SAMPLES if key in self._needed else MAX_SPARE_SAMPLES)
        # A shape costs a look at every frame, so a large tree that keeps changing gets few.
        if self._shape is None and self._since_shape >= len(self.tracks):
            self._reshape()

    def steps_back(self, sample: Transform) -> bool:
        """Tell whether a moving transform shows that the robot's clock has jumped back."""
        track = self.tracks.get(sample.child)
        if track is None or track.static or track.parent != sample.parent:
            return False
        return 0 < sample.stamp_ns < track.newest_ns - JUMP_NS and sample.child in self.shape.placing

    def is_known_to_place(self, frame: str) -> bool:
        """Tell whether a frame's transform places a robot, if that is cheap to find out."""
        return (self._shape is not None or len(self.tracks) < _SMALL_TREE) and frame in self.shape.placing

    def follow(self, lens: Lens) -> None:
        if lens not in self.lenses and len(self.lenses) < _MAX_LENSES:
            self.lenses.add(lens)
            self._shape = None

    def rewind(self, stamp_ns: int) -> None:
        self.tracks = {
            key: track
            for key, track in self.tracks.items()
            if track.static or track.newest_ns <= stamp_ns + JUMP_NS
        }
        self._shape = None

    def between(self, frame: str, other: str, stamp_ns: int, hold_ns: int = HOLD_NS) -> Motion | None:
        """Return where `other` is in `frame`."""
        tree = self.shape
        if (frame, other) in tree.rigid:
            return tree.rigid[frame, other]
        chains = ancestry(tree.parents, frame), ancestry(tree.parents, other)
        shared = set(chains[1])
        if (meeting := next((name for name in chains[0] if name in shared), None)) is None:
            return None
        places, rigid = [], True
        for chain in chains:
            total = Motion.none()
            for track in (self.tracks[name] for name in chain[: chain.index(meeting)]):
                if (motion := track.at(stamp_ns, hold_ns)) is None:
                    return None
                total, rigid = motion @ total, rigid and track.static
            places.append(total)
        motion = places[0].inverse() @ places[1]
        if rigid and frame in tree.frames:
            tree.rigid[frame, other] = motion
        return motion

    def pose_of(self, robot: str, stamp_ns: int) -> Pose | None:
        """Return its pose in the map, or else in the highest frame that fresh transforms reach."""
        above_base, above_map = (ancestry(self.shape.parents, frame) for frame in (robot, self._map))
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
            track = self.tracks[frame]
            # Some robots publish their height above base_footprint as a moving transform.
            on_robot = track.parent.endswith("footprint")
            motion = track.at(stamp_ns, CORRECTION_HOLD_NS if moves else hold_ns)
            if motion is None:
                break
            reached, total = track.parent, motion @ total if total else motion
            moves = moves or not (track.static or on_robot)
        return reached, total, moves

    def _reshape(self) -> Shape:
        self._shape = Shape(self.tracks, self._map, self._base, self.lenses)
        self._needed = self._shape.needed
        self._since_shape = 0
        return self._shape

    def _link(self, sample: Transform, static: bool) -> None:
        """Start a frame's track, in place of any that it has."""
        earlier = self.tracks.get(sample.child)
        fixed_count = self._fixed_count + int(static) - int(bool(earlier and earlier.static))
        if fixed_count > MAX_FIXED_TRACKS:
            if not self._warned:
                self._warned = True
                _log.warning(
                    "tf has more fixed frames than the limit of %d; leaving out %s and any further ones",
                    MAX_FIXED_TRACKS,
                    sample.child,
                )
            return
        self._fixed_count = fixed_count
        self.tracks[sample.child] = Track(sample, static)
        self._shape = None
        # Many go at once, since each round of dropping needs a new shape.
        if len(self.tracks) - fixed_count > MAX_TRACKS + MAX_TRACKS // 4:
            needed = self.shape.needed
            moving = [name for name, track in self.tracks.items() if not track.static]
            moving.sort(key=lambda name: (name in needed, self.tracks[name].newest_ns))
            for name in moving[:-MAX_TRACKS]:
                del self.tracks[name]
            self._shape = None
