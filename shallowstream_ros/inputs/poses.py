"""Where the robot and its cameras were at a given time, from a pose topic and from the tf tree."""

import logging
import threading
from typing import NamedTuple

from shallowstream_ros.inputs.mounting import DEFAULT_BASE, ancestry, robot_frame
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
"""Samples kept of a transform that places neither the robot nor a camera."""
MAX_TRACKS = 4096
"""Moving frames. Past it, the stalest of those that place neither the robot nor a camera are dropped."""
MAX_FIXED_TRACKS = 20_000
"""Fixed frames, which are sent only once, and so are never dropped to make room."""

_MAX_LENSES = 1024
_MAX_LISTED = 12
_OTHER_CLOCK_NS = 60 * SECOND
_log = logging.getLogger(__name__)


class Lens(NamedTuple):
    """A camera's frame and its topic, which tell which robot it is on."""

    frame_id: str = ""
    topic: str = ""


_ANY = Lens()


class PoseBuffer:
    """A bounded, thread-safe history of transforms. A pose topic wins over tf while it is fresh.

    The default `base_frame` stands for the frame that carries each camera. `source` names the topic that
    poses are expected on; with `tf_places` off, tf only says where the cameras are on the robot.
    """

    def __init__(
        self,
        map_frame: str = "map",
        base_frame: str = DEFAULT_BASE,
        source: str = "/tf",
        tf_places: bool = True,
    ) -> None:
        self._map = map_frame.lstrip("/")
        self._base = base_frame.lstrip("/")
        self._source = source
        self._tf_places = tf_places
        self._topic: Track | None = None
        self._topic_child = ""
        self._held = False
        self._tracks: dict[str, Track] = {}  # by child frame
        self._lenses = {_ANY}
        self._shape: _Shape | None = None
        self._needed: set[str] = set()  # as the last shape had it
        self._since_shape = 0  # transforms that have come since that shape was made
        self._fixed_count = 0
        self._warned = False
        self._lock = threading.Lock()

    def add_pose(self, transform: Transform, held: bool = False) -> None:
        """Take a message of a pose topic, in its own frame. A `held` one stands until the next."""
        if (sample := cleaned(transform)) is None:
            return
        with self._lock:
            self._topic_child, self._held, track = sample.child, held, self._topic
            if track and track.parent == sample.parent:
                if sample.stamp_ns <= 0:
                    return
                if sample.stamp_ns >= track.newest_ns - JUMP_NS:
                    track.add(sample, MAX_SAMPLES)
                    return
                self._rewind(sample.stamp_ns)
            self._topic = Track(sample, static=False)

    def add_transform(self, transform: Transform, static: bool = False) -> None:
        """Take a transform from /tf or /tf_static."""
        sample = cleaned(transform)
        if not (sample and sample.parent and sample.child and sample.parent != sample.child):
            return
        with self._lock:
            self._since_shape += 1
            key, track = sample.child, self._tracks.get(sample.child)
            if track is None or track.static != static or track.parent != sample.parent:
                self._link(sample, static)
            elif static:
                self._tracks[key] = Track(sample, static)
                if self._shape:
                    self._shape.rigid.clear()
            elif sample.stamp_ns > 0:
                self._extend(track, sample)

    def follow(self, lens: Lens) -> None:
        """Keep the full history of all that places this camera."""
        with self._lock:
            if lens not in self._lenses and len(self._lenses) < _MAX_LENSES:
                self._lenses.add(lens)
                self._shape = None

    def rewind(self, stamp_ns: int) -> None:
        """Forget what came before the clock jumped back to `stamp_ns`."""
        with self._lock:
            self._rewind(stamp_ns)

    def lookup(self, stamp_ns: int, lens: Lens = _ANY) -> Pose | None:
        """Return the pose of a camera's robot at this time, or None if nothing fresh enough is known."""
        with self._lock:
            if self._topic and (motion := self._from_topic(self._topic, stamp_ns, lens)):
                return motion.pose(self._topic.parent)
            return self._lookup_in_tree(self._robot(lens), stamp_ns) if self._tf_places else None

    def mount(self, stamp_ns: int, lens: Lens) -> Pose | None:
        """Return the pose of a camera's frame in its robot's."""
        with self._lock:
            robot = self._robot(lens)
            motion = self._between(robot, lens.frame_id, stamp_ns)
            return motion.pose(robot) if motion else None

    def between(self, frame: str, other: str, stamp_ns: int) -> Motion | None:
        """Return where `other` is in `frame`."""
        with self._lock:
            return self._between(frame, other, stamp_ns)

    def children(self, frame: str) -> list[str]:
        with self._lock:
            return [child for child, parent in self._tree().parents.items() if parent == frame]

    def why_no_pose(self, stamp_ns: int, lens: Lens = _ANY) -> str:
        """Say why `lookup` finds nothing, in words that are the same for each frame with that cause."""
        with self._lock:
            if not self._tf_places or not self._tracks:
                return self._untimely(self._topic, stamp_ns)
            robot, parents = self._robot(lens), self._tree().parents
            chain = ancestry(parents, robot)
            moving = [self._tracks[frame] for frame in chain[:-1] if not self._tracks[frame].static]
            if stale := [track for track in moving if track.at(stamp_ns, HOLD_NS) is None]:
                return self._untimely(stale[0], stamp_ns)
            frames = sorted({*parents, *parents.values()})
            listed = ", ".join(frames[:_MAX_LISTED]) + (", ..." if len(frames) > _MAX_LISTED else "")
            if robot not in frames:
                fault = f"has no frame {robot}; set base_frame to the robot's"
            else:
                fault = f"has no link from {self._map} or odom down to {chain[-1]}"
            return f"{self._source} {fault}{self._hint()} (its frames are {listed})"

    def why_no_mount(self, lens: Lens) -> str:
        """Say why `mount` finds nothing."""
        with self._lock:
            if not lens.frame_id:
                return "the camera's frame_id is empty"
            robot, parents = self._robot(lens), self._tree().parents
            chain = ancestry(parents, lens.frame_id)
            if set(chain) & set(ancestry(parents, robot)):
                return f"tf has no transform from {robot} to {lens.frame_id} at the frame's stamp"
            return f"tf has no link from {robot} to {chain[-1]}{self._hint()}"

    def is_guess(self, lens: Lens) -> bool:
        """Tell whether only names say that this camera is on the robot whose pose it gets."""
        with self._lock:
            robot, parents = self._robot(lens), self._tree().parents
            joined = set(ancestry(parents, lens.frame_id)) & set(ancestry(parents, robot))
            return self._tf_places and robot != self._base and not joined

    def _hint(self) -> str:
        if any(track.static for track in self._tracks.values()):
            return ""
        return "; nothing came on tf_static, which only the first file of a split bag has"

    def _untimely(self, track: Track | None, stamp_ns: int) -> str:
        if track is None:
            return f"nothing has come on {self._source}"
        if not track.oldest_ns - _OTHER_CLOCK_NS < stamp_ns < track.newest_ns + _OTHER_CLOCK_NS:
            return (
                f"the camera's stamps are over a minute from those on {self._source}; "
                "unless that has stopped, their clocks differ"
            )
        return f"{self._source} has no pose within {HOLD_NS / SECOND:g} s of the frame's stamp"

    def _tree(self) -> "_Shape":
        if self._shape is None:
            self._shape = _Shape(self._tracks, self._map, self._base, self._lenses)
            self._needed = self._shape.needed
            self._since_shape = 0
        return self._shape

    def _extend(self, track: Track, sample: Transform) -> None:
        key = sample.child
        if sample.stamp_ns >= track.newest_ns - JUMP_NS:
            # A shape costs a look at every frame, so a tree that keeps changing gets one only now and then.
            if self._since_shape >= len(self._tracks):
                self._tree()
            track.add(sample, MAX_SAMPLES if key in self._needed else MAX_SPARE_SAMPLES)
        elif self._tf_places and key in self._tree().placing:
            self._rewind(sample.stamp_ns)
            self._link(sample, static=False)
        else:
            self._tracks[key] = Track(sample, static=False)

    def _link(self, sample: Transform, static: bool) -> None:
        """Start a frame's track, in place of any that it has."""
        earlier = self._tracks.get(sample.child)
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
        self._tracks[sample.child] = Track(sample, static)
        self._shape = None
        # Many go at once, since each round of dropping needs a new shape.
        if len(self._tracks) - fixed_count > MAX_TRACKS + MAX_TRACKS // 4:
            needed = self._tree().needed
            moving = [name for name, track in self._tracks.items() if not track.static]
            moving.sort(key=lambda name: (name in needed, self._tracks[name].newest_ns))
            for name in moving[:-MAX_TRACKS]:
                del self._tracks[name]
            self._shape = None

    def _robot(self, lens: Lens) -> str:
        """Odometry names the frame whose pose it gives."""
        if self._topic_child and self._base == DEFAULT_BASE and self._topic_child in self._tree().frames:
            return self._topic_child
        return self._tree().robot(lens)

    def _rewind(self, stamp_ns: int) -> None:
        def stays(track: Track) -> bool:
            return track.static or track.newest_ns <= stamp_ns + JUMP_NS

        self._tracks, self._shape = {key: track for key, track in self._tracks.items() if stays(track)}, None
        self._topic = self._topic if self._topic and stays(self._topic) else None

    def _from_topic(self, track: Track, stamp_ns: int, lens: Lens) -> Motion | None:
        """A held pose is carried on by tf's odometry, where there is any."""
        if (motion := track.at(stamp_ns, HOLD_NS)) or not self._held:
            return motion
        if (last := track.before(stamp_ns)) is None:
            return None
        chain = ancestry(self._tree().parents, self._robot(lens))
        odom = next((frame for frame in chain if "odom" in frame), "")
        then, now = (self._between(odom, chain[0], moment) for moment in (last.stamp_ns, stamp_ns))
        return Motion.of(last) @ then.inverse() @ now if then and now else Motion.of(last)

    def _between(self, frame: str, other: str, stamp_ns: int) -> Motion | None:
        tree = self._tree()
        if (frame, other) in tree.rigid:
            return tree.rigid[frame, other]
        chains = ancestry(tree.parents, frame), ancestry(tree.parents, other)
        shared = set(chains[1])
        if (meeting := next((name for name in chains[0] if name in shared), None)) is None:
            return None
        places, rigid = [], True
        for chain in chains:
            total = Motion.none()
            for track in (self._tracks[name] for name in chain[: chain.index(meeting)]):
                if (motion := track.at(stamp_ns, HOLD_NS)) is None:
                    return None
                total, rigid = motion @ total, rigid and track.static
            places.append(total)
        motion = places[0].inverse() @ places[1]
        if rigid and frame in tree.frames:
            tree.rigid[frame, other] = motion
        return motion

    def _lookup_in_tree(self, robot: str, stamp_ns: int) -> Pose | None:
        above_base, above_map = (ancestry(self._tree().parents, frame) for frame in (robot, self._map))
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


class _Shape:
    """What follows from the tree's links alone. It is made anew when one of them changes."""

    def __init__(self, tracks: dict[str, Track], map_frame: str, base_frame: str, lenses: set[Lens]) -> None:
        self.parents = {frame: track.parent for frame, track in tracks.items()}
        self.frames = {*self.parents, *self.parents.values()}
        self.rigid: dict[tuple[str, str], Motion] = {}
        self._moving = {frame for frame, track in tracks.items() if not track.static}
        self._map, self._base = map_frame, base_frame
        self._robots: dict[Lens, str] = {}
        self._robots = {lens: self.robot(lens) for lens in lenses}
        tops = (map_frame, *self._robots.values())
        self.placing = {frame for top in tops for frame in ancestry(self.parents, top)}
        self.needed = self.placing.union(*(ancestry(self.parents, lens.frame_id) for lens in lenses))

    def robot(self, lens: Lens) -> str:
        if self._base != DEFAULT_BASE:
            return self._base
        return self._robots.get(lens) or robot_frame(self.parents, self._moving, self._map, *lens)
