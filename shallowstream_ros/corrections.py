"""What a localiser later learns about the past, and how that moves poses. docs/positions.md has the rule.

Odometry never jumps, so a pose is kept beside its place in the odometry, from which it can be put anew.
A *fix* is where the odometry's origin lies in the map: in tf, the transform from map to odom.
"""

import logging
import math
import threading
from array import array
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.rigid import Floats, Motion, between_samples
from shallowstream_ros.types import SECOND

SPACING_NS = SECOND // 10
"""The time between two samples of a trail."""

_MARGIN_NS = SECOND // 2  # by which a frame's stamp may lie outside the samples that gave its pose
_JUMP = (0.3, math.radians(10))  # metres and radians by which one fix must move the robot to correct the past
_MOST_DRIFT = (0.25, math.radians(2))  # what odometry can lose in a metre
_STILL = 1e-3  # metres or radians, like the next
_EXACTLY = 1e-5
_AT_ORIGIN = 0.1  # metres, here and below
_RESET_STEP = 1.0
_RESET = " before its reset at "
MAX_SAMPLES = 200_000  # past it, every other one goes
_MAX_CORRECTIONS = 1024
_MARKS = 257  # evenly along a way, at which a gradual correction is worked out
_COLUMNS = 9  # of a sample: its stamp, the metres travelled, and its position and orientation

logger = logging.getLogger(__name__)


class Trajectory(NamedTuple):
    """The robot's poses, as an optimiser now holds them to have been."""

    frame_id: str
    stamps_ns: NDArray[np.int64]
    poses: Motion


@dataclass(frozen=True, eq=False)
class Correction:
    """Moves each pose from `start_ns` to `stamp_ns` by a share of the way to where a new fix puts it.

    The fixes and the shares are given at `stamps_ns`, and interpolated between those.
    """

    start_ns: int
    stamp_ns: int
    frame_id: str
    stamps_ns: NDArray[Any]
    fixes: Motion
    shares: Floats

    def apply(
        self, stamps_ns: NDArray[Any], poses: Motion, odometry: Motion, in_frame: NDArray[Any]
    ) -> Motion:
        """A pose that is not `in_frame`, but in some other than this correction's, goes all the way."""
        targets = between_samples(self.stamps_ns, self.fixes, stamps_ns) @ odometry
        return poses.toward(targets, np.where(in_frame, np.interp(stamps_ns, self.stamps_ns, self.shares), 1))


class Trail:
    """One robot's odometry since its last reset, and the corrections so far. Any thread may use it."""

    def __init__(self, frame_id: str, stamp_ns: int, odometry: Motion) -> None:
        self.frame_id = frame_id
        """That of the odometry."""
        self.newest_ns = stamp_ns
        self.trajectories = 0
        """How many have been used."""
        self.unused = ""
        """Why the last trajectory could not be used."""
        self._start_ns = stamp_ns - _MARGIN_NS
        self._samples = array("d", [stamp_ns, 0.0, *odometry.rows()])
        self._newest = odometry
        self._standing = False
        self._before: Trail | None = None
        self._fix: tuple[str, Motion] | None = None
        self._fixed_ns = self._changed_ns = self._optimised_ns = self._corrected_ns = self._start_ns
        self._carried: tuple[str, Motion] | None = None
        self._offered: tuple[Callable[[], Trajectory | None], int] | None = None
        self._corrections: deque[Correction] = deque(maxlen=_MAX_CORRECTIONS)
        self._lock = threading.RLock()

    def corrections(self) -> list[Correction]:
        """Return them in order. A trajectory is read only now, so one that is replaced costs nothing."""
        with self._lock:
            offered = self._offered
        trajectory = offered[0]() if offered else None
        with self._lock:
            if offered and self._offered:  # or another thread has used it meanwhile
                if self._offered is offered:
                    self._offered = None
                cause = self._optimise(trajectory, offered[1])
                if cause not in ("", self.unused):
                    logger.warning("a path on trajectory_topic is not used: %s", cause)
                self.unused = cause
            return list(self._corrections)

    def carried(self) -> tuple[str, Motion] | None:
        """Return the last trajectory's frame and fix, where no localiser gives later poses a better one."""
        return self._carried

    def is_reset_by(self, odometry: Motion) -> bool:
        """Tell whether the odometry has leapt back to its origin, as it does when its driver restarts."""
        at_origin = np.linalg.norm(odometry.position) < _AT_ORIGIN
        return bool(at_origin and np.linalg.norm(self._newest.position) > _RESET_STEP)

    def extend(self, stamp_ns: int, odometry: Motion) -> None:
        with self._lock:
            if stamp_ns <= self.newest_ns:
                return
            metres, radians = odometry.apart(self._newest)
            travelled, standing = self._samples[1 - _COLUMNS], max(metres, radians) < _STILL
            if standing and self._standing:  # a stop needs only its first and last sample
                self._samples[-_COLUMNS] = stamp_ns
            else:
                self._samples.extend([stamp_ns, travelled + metres, *odometry.rows()])
                self._newest = odometry
            self.newest_ns, self._standing = stamp_ns, standing
            if len(self._samples) > MAX_SAMPLES * _COLUMNS:
                self._samples = array("d", self._table()[::2].tobytes())

    def localise(self, stamp_ns: int, frame_id: str, fix: Motion, hold_ns: int) -> None:
        """Take a localiser's fix. Poses were without one if the last is more than `hold_ns` old."""
        with self._lock:
            stamp_ns = max(stamp_ns, self.newest_ns)
            if self._fix is None or self._fix[0] != frame_id:
                self._correct(
                    stamp_ns, frame_id, fix, self._start_ns if self._fix is None else self._fixed_ns
                )
            else:
                metres, radians = (fix @ self._newest).apart(self._fix[1] @ self._newest)
                jumped = metres > _JUMP[0] or radians > _JUMP[1]
                if jumped and is_zero(fix):
                    self._correct(stamp_ns, frame_id, fix, self._start_ns)
                elif stamp_ns - self._fixed_ns > hold_ns:
                    self._correct(stamp_ns, frame_id, fix, self._fixed_ns, gradually=True)
                elif jumped:
                    least_way = max(metres / _MOST_DRIFT[0], radians / _MOST_DRIFT[1])
                    self._jump(stamp_ns, frame_id, fix, least_way)
                if max(metres, radians) > _STILL:
                    self._changed_ns, self._carried = stamp_ns, None
            self._fix, self._fixed_ns = (frame_id, fix), stamp_ns

    def offer(self, read: Callable[[], Trajectory | None]) -> None:
        """Take a trajectory, in place of any that has not been read yet."""
        with self._lock:
            self._offered = read, self.newest_ns

    def restart(self, stamp_ns: int, odometry: Motion) -> "Trail":
        """Return the trail from a reset on. Poses that are still in the old frame get another name for it."""
        following = Trail(self.frame_id, stamp_ns, odometry)
        following._before = self
        following._start_ns = following._changed_ns = self.newest_ns + 1
        with self._lock:
            self._before = None
            if self._fix is None and self._carried is None:
                name = f"{self.frame_id}{_RESET}{stamp_ns // SECOND}"
                self._correct(self.newest_ns - _MARGIN_NS, name, Motion.none(), self._start_ns)
        return following

    def at(self, stamp_ns: int) -> "Trail":
        """Return this trail, or for a stamp from before the last reset, the one before it."""
        return self._before if self._before and stamp_ns < self._start_ns else self

    def _jump(self, stamp_ns: int, frame_id: str, fix: Motion, least_way: float) -> None:
        """Drift takes at least `least_way` metres to grow so large. With less behind it, it was no drift."""
        stamps_ns, travelled = self._table()[:, :2].T
        if travelled[-1] < least_way:
            self._correct(stamp_ns, frame_id, fix, self._start_ns)
        else:
            start_ns = int(np.interp(travelled[-1] - least_way, travelled, stamps_ns))
            self._correct(stamp_ns, frame_id, fix, min(start_ns, self._changed_ns), gradually=True)

    def _correct(
        self, stamp_ns: int, frame_id: str, fix: Motion, start_ns: int, gradually: bool = False
    ) -> None:
        """Move the poses since `start_ns` all the way, or each by its share of the distance travelled."""
        self.corrections()  # a trajectory that came first goes first
        start_ns = max(start_ns, self._optimised_ns)
        stamps_ns, fixes, shares = np.array([stamp_ns]), fix[None], np.ones(1)
        if gradually and self._fix:
            table = self._table()
            all_ns, travelled = table[:, :2].T
            marks = np.linspace(np.interp(start_ns, all_ns, travelled), travelled[-1], _MARKS)
            if marks[-1] - marks[0] > _AT_ORIGIN:
                stamps_ns, shares = np.interp(marks, travelled, all_ns), np.linspace(0, 1, _MARKS)
                stamps_ns[-1] = all_ns[np.searchsorted(travelled, marks[-1])]  # where it came to a stop
                way = between_samples(all_ns, Motion.from_rows(table[:, 2:]), stamps_ns).position
                fixes = _bent(way, shares, self._fix[1], fix)
        self._add(Correction(start_ns, stamp_ns, frame_id, stamps_ns, fixes, shares))

    def _optimise(self, trajectory: Trajectory | None, stamp_ns: int) -> str:
        """Add the correction that a trajectory gives, or return why it gives none."""
        if trajectory is None or not trajectory.frame_id:
            return "it is damaged, or has no frame_id"
        stamps_ns, first = np.unique(trajectory.stamps_ns, return_index=True)
        if len(stamps_ns) < len(trajectory.stamps_ns) / 2:
            return "its poses do not each have a stamp of their own"
        known = (stamps_ns >= self._start_ns) & (stamps_ns <= self.newest_ns + _MARGIN_NS)
        if not known.any():
            return "none of its poses has a stamp within the odometry that has been heard"
        table, stamps_ns = self._table(), stamps_ns[known]
        odometry = between_samples(table[:, 0], Motion.from_rows(table[:, 2:]), stamps_ns)
        fixes = trajectory.poses[first[known]] @ odometry.inverse()
        start_ns = self._start_ns if not known[0] else max(int(stamps_ns[0]) - _MARGIN_NS, self._start_ns)
        while self._corrections and self._corrections[-1].start_ns >= start_ns:
            self._corrections.pop()
        if self._changed_ns == self._start_ns:  # no localiser is at work, so this holds for what follows too
            self._carried, stamp_ns = (trajectory.frame_id, fixes[-1]), self.newest_ns
        shares = np.ones(len(stamps_ns))
        self._add(Correction(start_ns, stamp_ns, trajectory.frame_id, stamps_ns, fixes, shares))
        self._optimised_ns = int(stamps_ns[-1])
        self.trajectories += 1
        return ""

    def _add(self, correction: Correction) -> None:
        """It reaches a little past its stamp, and always past the one before, which orders them."""
        self._corrected_ns = max(correction.stamp_ns + _MARGIN_NS, self._corrected_ns + 1)
        self._corrections.append(replace(correction, stamp_ns=self._corrected_ns))

    def _table(self) -> Floats:
        return np.array(self._samples).reshape(-1, _COLUMNS)


def _bent(way: Floats, shares: Floats, old: Motion, new: Motion) -> Motion:
    """Return a fix for each point of a way, [n, 3], such that going its share toward it undoes steady drift.

    An error of heading bends all that follows it. So each step is turned by its share of the change of
    heading, the steps are joined again, and what is still missing at the end is spread over them.
    """
    before, after = old.apply(way), new.apply(way)
    steps = old.toward(new, (shares[:-1] + shares[1:]) / 2).turn(np.diff(way, axis=0))
    joined = np.cumsum([before[0], *steps], axis=0)
    wanted = joined + shares[:, None] * (after[-1] - joined[-1])
    targets = before + (wanted - before) / np.maximum(shares, shares[1])[:, None]
    return Motion(new.position + targets - after, np.tile(new.orientation, (len(way), 1)))


def is_zero(fix: Motion) -> bool:
    """Tell whether a map lies exactly on the odometry, which is where SLAM starts a new one."""
    return bool(max(fix.apart(Motion.none())) < _EXACTLY)


def is_reset(frame_id: str) -> bool:
    """Tell whether a frame is that of an odometry which has since started again."""
    return _RESET in frame_id


class Anchor(NamedTuple):
    """Where a robot was in its odometry, by which its pose at that time can be corrected."""

    trail: Trail
    stamp_ns: int
    odometry: tuple[float, ...]
    """A position and a quaternion."""
