"""Where the robot and its cameras were at a given time, from a pose topic and from the tf tree."""

import threading
from collections.abc import Callable, Sequence

from shallowstream_ros.corrections import SPACING_NS, Anchor, Trail, Trajectory
from shallowstream_ros.inputs.mounting import DEFAULT_BASE, ancestry
from shallowstream_ros.inputs.records import MAX_STAMP_NS, Transform
from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.inputs.tracks import Track, cleaned
from shallowstream_ros.inputs.tree import ANY_LENS, CORRECTION_HOLD_NS, HOLD_NS, MAX_SAMPLES, Lens, TfTree
from shallowstream_ros.rigid import Motion
from shallowstream_ros.types import SECOND, Pose

_MOST_CARRIED = 1.0  # metres for which odometry carries on a pose topic that should not fall silent
_MAX_LISTED = 12
_OTHER_CLOCK_NS = 60 * SECOND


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
        self.source = source
        self._tf_places = tf_places
        self._topic: Track | None = None
        self._topic_child = ""
        self._held = False
        self._odometry: Track | None = None  # from a topic, beside the pose topic
        self._at_last_pose: tuple[int, Motion] | None = None  # the odometry, which its history may outlast
        self._trails: dict[str, Trail] = {}  # by robot
        self._last_fixes: dict[str, Transform] = {}  # the last that each robot's trail was told of
        self._tree = TfTree(self._map, self._base)
        self._lock = threading.Lock()

    def add_pose(self, transform: Transform, held: bool = False) -> None:
        """Take a message of a pose topic, in its own frame. A `held` one stands until the next."""
        if (sample := cleaned(transform)) is None:
            return
        with self._lock:
            self._topic_child, self._held = sample.child, held
            self._topic = self._with_sample(self._topic, sample)
            self._update_trails()

    def add_odometry(self, transform: Transform) -> None:
        """Take a message of the odometry that goes with a localiser's pose topic, for where tf has none."""
        if sample := cleaned(transform):
            with self._lock:
                self._odometry = self._with_sample(self._odometry, sample)
                self._update_trails()

    def add_trajectory(self, read: Callable[[], Trajectory | None], lens: Lens) -> None:
        """Take the optimised path of a camera's robot."""
        if trail := self.trail(lens):
            trail.offer(read)

    def add_transform(self, transform: Transform, static: bool = False) -> None:
        """Take a transform from /tf or /tf_static."""
        sample = cleaned(transform)
        if not (sample and sample.parent and sample.child and sample.parent != sample.child):
            return
        with self._lock:
            if self._tf_places and not static and self._tree.steps_back(sample):
                self._rewind(sample.stamp_ns)
            self._tree.add(sample, static)
            if self._tree.is_known_to_place(sample.child):
                self._update_trails(sample)

    def follow(self, lens: Lens) -> None:
        """Keep the full history of all that places this camera."""
        with self._lock:
            self._tree.follow(lens)

    def rewind(self, stamp_ns: int) -> None:
        """Forget what came before the clock jumped back to `stamp_ns`."""
        with self._lock:
            self._rewind(stamp_ns)

    def lookup(self, stamp_ns: int, lens: Lens = ANY_LENS) -> Pose | None:
        """Return the pose of a camera's robot at this time, or None if nothing fresh enough is known."""
        with self._lock:
            robot = self._robot(lens)
            if self._topic and (motion := self._from_topic(self._topic, stamp_ns, robot)):
                pose: Pose | None = motion.pose(self._topic.parent)
            else:
                pose = self._tree.pose_of(robot, stamp_ns) if self._tf_places else None
            trail = self._trails.get(robot)
            if pose and trail and (carried := trail.carried()):
                frame, fix = carried
                odometry = self._odometry_at(robot, stamp_ns)
                return (fix @ odometry).pose(frame) if odometry else pose
            return pose

    def anchor(self, stamp_ns: int, lens: Lens) -> Anchor | None:
        """Return where a camera's robot was in its odometry."""
        with self._lock:
            robot = self._robot(lens)
            trail = self._trails.get(robot) or self._extend_trail(robot, stamp_ns)
            odometry = self._odometry_at(robot, stamp_ns)
            if trail is None or odometry is None:
                return None
            return Anchor(trail.at(stamp_ns), stamp_ns, tuple(odometry.rows().tolist()))

    def trail(self, lens: Lens) -> Trail | None:
        with self._lock:
            return self._trails.get(self._robot(lens))

    def travel(self, start_ns: int, end_ns: int, lens: Lens) -> Motion:
        """Return where the robot was at the start, as seen from where it was at the end, if that is known."""
        with self._lock:
            start, end = (self._odometry_at(self._robot(lens), moment) for moment in (start_ns, end_ns))
            return end.inverse() @ start if start and end else Motion.none()

    def mount(self, stamp_ns: int, lens: Lens, frame: str = "") -> Pose | None:
        """Return the pose in a camera's robot of the camera's frame, or of another sensor's."""
        with self._lock:
            robot = self._robot(lens)
            motion = self._tree.between(robot, frame or lens.frame_id, stamp_ns)
            return motion.pose(robot) if motion else None

    def between(self, frame: str, other: str, stamp_ns: int) -> Motion | None:
        """Return where `other` is in `frame`."""
        with self._lock:
            return self._tree.between(frame, other, stamp_ns)

    def parent(self, frame: str) -> str:
        with self._lock:
            return self._tree.shape.parents.get(frame, "")

    def children(self, frame: str) -> list[str]:
        with self._lock:
            return [child for child, parent in self._tree.shape.parents.items() if parent == frame]

    def why_no_pose(self, stamp_ns: int, lens: Lens = ANY_LENS) -> str:
        """Say why `lookup` finds nothing, in words that are the same for each frame with that cause."""
        with self._lock:
            if not self._tf_places or not self._tree.tracks:
                return self._untimely(self._topic, stamp_ns)
            robot, parents = self._robot(lens), self._tree.shape.parents
            chain = ancestry(parents, robot)
            moving = [self._tree.tracks[frame] for frame in chain[:-1] if not self._tree.tracks[frame].static]
            if stale := [track for track in moving if track.at(stamp_ns, HOLD_NS) is None]:
                return self._untimely(stale[0], stamp_ns)
            frames = sorted({*parents, *parents.values()})
            listed = ", ".join(frames[:_MAX_LISTED]) + (", ..." if len(frames) > _MAX_LISTED else "")
            if robot not in frames:
                fault = f"has no frame {robot}; set base_frame to the robot's"
            else:
                fault = f"has no link from {self._map} or odom down to {chain[-1]}"
            return f"{self.source} {fault}{self._hint()} (its frames are {listed})"

    def why_no_mount(self, lens: Lens, frame: str = "") -> str:
        """Say why `mount` finds nothing."""
        with self._lock:
            if not (frame := frame or lens.frame_id):
                return "the camera's frame_id is empty"
            robot, parents = self._robot(lens), self._tree.shape.parents
            chain = ancestry(parents, frame)
            if set(chain) & set(ancestry(parents, robot)):
                return f"tf has no transform from {robot} to {frame} at the frame's stamp"
            return f"tf has no link from {robot} to {chain[-1]}{self._hint()}"

    def is_guess(self, lens: Lens) -> bool:
        """Tell whether only names say that this camera is on the robot whose pose it gets."""
        with self._lock:
            robot, parents = self._robot(lens), self._tree.shape.parents
            joined = set(ancestry(parents, lens.frame_id)) & set(ancestry(parents, robot))
            return self._tf_places and robot != self._base and not joined

    def _hint(self) -> str:
        if any(track.static for track in self._tree.tracks.values()):
            return ""
        return "; nothing came on tf_static: publish it, or if this is a split bag, give its first file too"

    def _untimely(self, track: Track | None, stamp_ns: int) -> str:
        if track is None:
            return f"nothing has come on {self.source}"
        if track.is_lost(stamp_ns):
            return f"{self.source} says that it is lost"
        if not track.oldest_ns - _OTHER_CLOCK_NS < stamp_ns < track.newest_ns + _OTHER_CLOCK_NS:
            return (
                f"the camera's stamps are over a minute from those on {self.source}; "
                "unless that has stopped, their clocks differ"
            )
        return f"{self.source} has no pose within {HOLD_NS / SECOND:g} s of the frame's stamp"

    def _with_sample(self, track: Track | None, sample: Transform) -> Track:
        """Return a topic's track with a sample added, or a new one after a change of frame or of clock."""
        if track is None or track.parent != sample.parent:
            return Track(sample, static=False)
        if 0 < sample.stamp_ns < track.newest_ns - JUMP_NS:
            self._rewind(sample.stamp_ns)
            return Track(sample, static=False)
        if sample.stamp_ns > 0:
            track.add(sample, MAX_SAMPLES)
        return track

    def _robots(self) -> set[str]:
        return {self._robot(lens) for lens in self._tree.lenses - {ANY_LENS} or self._tree.lenses}

    def _odometry_frame(self, robot: str) -> str:
        """With no other odometry, a pose topic is that."""
        track = self._odometry or self._topic
        return self._tree.shape.odometry(robot) or (track.parent if track else "")

    def _odometry_at(self, robot: str, stamp_ns: int) -> Motion | None:
        """Return the robot's place in its odometry."""
        if frame := self._tree.shape.odometry(robot):
            return self._tree.between(frame, robot, stamp_ns)
        track = self._odometry or self._topic
        return track.at(stamp_ns, HOLD_NS) if track else None

    def _odometry_until(self, robot: str) -> int:
        """Return the stamp up to which a robot's odometry is known, or 0."""
        chain = ancestry(self._tree.shape.parents, robot)
        if frame := self._tree.shape.odometry(robot):
            tracks = [self._tree.tracks[name] for name in chain[: chain.index(frame)]]
            return min(track.newest_ns for track in tracks if not track.static)
        track = self._odometry or self._topic
        return track.newest_ns if track else 0

    def _update_trails(self, transform: Transform | None = None) -> None:
        """Follow each robot's odometry, and its localiser's fixes: from the pose topic, or this transform."""
        for robot in self._robots():
            until_ns = self._odometry_until(robot)
            if (trail := self._extend_trail(robot, until_ns)) is None:
                continue
            if self._topic and self._topic.parent != trail.frame_id:
                sample = self._topic.before(until_ns)  # a later one waits for the odometry that goes with it
            elif transform and self._tf_places and trail.frame_id != self._map:
                above = transform.child in ancestry(self._tree.shape.parents, trail.frame_id)
                sample = transform if above else None
            else:
                sample = None
            if sample and _is_news(sample, self._last_fixes.get(robot)):
                self._last_fixes[robot] = sample
                self._localise(
                    robot, self._extend_trail(robot, until_ns, always=True) or trail, sample, transform
                )

    def _localise(self, robot: str, trail: Trail, sample: Transform, transform: Transform | None) -> None:
        if sample is not transform:
            if odometry := self._odometry_at(robot, sample.stamp_ns):
                fix = Motion.of(sample) @ odometry.inverse()
                trail.localise(sample.stamp_ns, sample.parent, fix, MAX_STAMP_NS)
            return
        # Where tf does not reach the map's frame, poses are in its root, such as rover/map.
        root, map_root = (
            ancestry(self._tree.shape.parents, name)[-1] for name in (trail.frame_id, self._map)
        )
        world = self._map if root == map_root else root
        if in_world := self._tree.between(world, trail.frame_id, sample.stamp_ns, CORRECTION_HOLD_NS):
            if self._tree.tracks[sample.child].static:
                trail.localise(0, world, in_world, MAX_STAMP_NS)
            else:
                trail.localise(sample.stamp_ns, world, in_world, CORRECTION_HOLD_NS)

    def _extend_trail(self, robot: str, stamp_ns: int, always: bool = False) -> Trail | None:
        """Return a robot's trail, with a new sample if one is due."""
        trail, frame = self._trails.get(robot), self._odometry_frame(robot)
        if trail and trail.frame_id == frame and stamp_ns - trail.newest_ns < (1 if always else SPACING_NS):
            return trail
        if (odometry := self._odometry_at(robot, stamp_ns)) is None:
            return trail
        if trail is None or trail.frame_id != frame:
            trail = self._trails[robot] = Trail(frame, stamp_ns, odometry)
        elif frame != self._map and trail.is_reset_by(odometry):
            trail = self._trails[robot] = trail.restart(stamp_ns, odometry)
        else:
            trail.extend(stamp_ns, odometry)
        return trail

    def _robot(self, lens: Lens) -> str:
        """Odometry names the frame whose pose it gives."""
        if self._topic_child and self._base == DEFAULT_BASE and self._topic_child in self._tree.shape.frames:
            return self._topic_child
        return self._tree.shape.robot(lens)

    def _rewind(self, stamp_ns: int) -> None:
        def staying(track: Track | None) -> Track | None:
            return track if track and track.newest_ns <= stamp_ns + JUMP_NS else None

        self._tree.rewind(stamp_ns)
        self._topic, self._odometry = staying(self._topic), staying(self._odometry)
        self._trails = {key: one for key, one in self._trails.items() if one.newest_ns <= stamp_ns + JUMP_NS}

    def _from_topic(self, track: Track, stamp_ns: int, robot: str) -> Motion | None:
        """A pose topic that has fallen silent is carried on by odometry. A held one stands without, too."""
        if motion := track.at(stamp_ns, HOLD_NS):
            return motion
        if (last := track.before(stamp_ns)) is None or last.lost:
            return None
        if then := self._odometry_at(robot, last.stamp_ns):
            self._at_last_pose = last.stamp_ns, then
        elif self._at_last_pose and self._at_last_pose[0] == last.stamp_ns:
            then = self._at_last_pose[1]
        now = self._odometry_at(robot, stamp_ns)
        if then and now and (self._held or then.apart(now)[0] <= _MOST_CARRIED):
            return Motion.of(last) @ then.inverse() @ now
        return Motion.of(last) if self._held else None


def only_fixes(topics: Sequence[str]) -> str:
    """Return what to add to the cause of a missing pose, where these topics have satellite fixes."""
    if not topics:
        return ""
    return (
        f"; the fixes on {', '.join(topics)} have no heading, so they are no poses: "
        "make odometry of them with robot_localization's navsat_transform"
    )


def _is_news(fix: Transform, last: Transform | None) -> bool:
    """Localisers repeat their fix many times a second."""
    if fix.lost or last is None:
        return not fix.lost
    changed = (fix.position, fix.orientation) != (last.position, last.orientation)
    return changed or abs(fix.stamp_ns - last.stamp_ns) >= SECOND
