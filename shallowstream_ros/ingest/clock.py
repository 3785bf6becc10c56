"""Gives each frame a time since its input began, whatever its camera's clock does."""

import itertools
from dataclasses import dataclass

from shallowstream_ros.inputs.stamps import JUMP_NS
from shallowstream_ros.types import SECOND, WALL_CLOCK_NS, Frame

GAP_NS = 10 * SECOND
"""A camera that is silent for longer has had a gap, or its clock has stepped."""
_TOGETHER_NS = 2 * SECOND  # how far apart frames of one moment may arrive
_SETTLING_NS = SECOND  # for which a camera may still send frames from before another's clock went back
_MOST_DELAY_NS = 600 * SECOND  # stamps that are further from the receiver's clock are on another clock
_OTHER_CLOCK_NS = 3600 * SECOND  # the same between two cameras, where there is no receiver's clock


@dataclass(eq=False)
class Stretch:
    """One camera's frames with no gap or step between them. A later frame can show that it lies elsewhere."""

    camera: str
    epoch: int
    """Rises when a clock goes back. Each epoch becomes a run of the store."""
    first_ns: int
    shift_ns: int
    """Added to a stamp, it gives the time since the input began."""


@dataclass(frozen=True)
class Moment:
    """A frame's place in time."""

    clock: "Clock"
    stretch: Stretch
    stamp_ns: int
    received_ns: int
    steady_ns: int
    order: int

    @property
    def elapsed_ns(self) -> int:
        return self.stamp_ns + self.stretch.shift_ns


class Clock:
    """Stamps set the pace, since a replay may run at any speed. One thread uses it at a time.

    The order of arrival, and the receiver's clock where frames have one, tell a gap from a step of a
    clock, and hold cameras together whose clocks disagree.
    """

    def __init__(self, recording: str = "") -> None:
        self.recording = recording
        """A recording's fingerprint, or empty for live input."""
        self.first_stamp_ns = 0
        self.wall_ns: int | None = None
        """The wall clock's time when the input began, once that is known."""
        self.moved: list[Stretch] = []
        """Stretches whose shift has changed, for the user of the clock to take away."""
        self._last: dict[str, Moment] = {}
        self._before: dict[str, Moment] = {}  # the last of each camera's stretch before its present one
        self._epoch = self._epoch_start_ns = 0
        self._order = itertools.count()

    def place(self, frame: Frame, steady_ns: int = 0) -> Moment:
        """`steady_ns` is the time of arrival on a clock that never steps; by default, `received_ns`."""
        camera, stamp_ns, steady_ns = frame.camera, frame.stamp_ns, steady_ns or frame.received_ns
        last = self._last.get(camera)
        if not self._last:
            self.first_stamp_ns, stretch = stamp_ns, Stretch(camera, 0, stamp_ns, -stamp_ns)
        elif last is None:
            shift_ns = self._shift(
                camera, stamp_ns, steady_ns, _TOGETHER_NS if steady_ns else _OTHER_CLOCK_NS
            )
            stretch = Stretch(camera, self._epoch, stamp_ns, shift_ns)
        else:
            stretch = self._follow(last, frame, steady_ns)
            if stretch is not last.stretch:
                self._before[camera] = last
        moment = self._last[camera] = Moment(
            self, stretch, stamp_ns, frame.received_ns, steady_ns, next(self._order)
        )
        self._note_wall(moment, last)
        return moment

    def newest_ns(self) -> int:
        """Return the time of the newest frame."""
        return max((moment.elapsed_ns for moment in self._last.values()), default=0)

    def now_ns(self, steady_ns: int) -> int | None:
        """Return the present, which goes on while no frame comes, or None before the first frame."""
        if not self._last:
            return None
        delay_ns = min((last.received_ns - last.stamp_ns for last in self._last.values()), key=abs)
        return self._expected(steady_ns) + (delay_ns if 0 < delay_ns < _MOST_DELAY_NS else 0)

    def _follow(self, last: Moment, frame: Frame, steady_ns: int) -> Stretch:
        old, stamp_ns = last.stretch, frame.stamp_ns
        advance_ns, waited_ns = stamp_ns - last.stamp_ns, _waited(last, steady_ns)
        receiver_step_ns = frame.received_ns - last.received_ns - (waited_ns or 0)
        stepped = (
            advance_ns < -JUMP_NS
            or _is_wall(stamp_ns) != _is_wall(last.stamp_ns)
            or (waited_ns is not None and advance_ns - waited_ns > _MOST_DELAY_NS)
            or (waited_ns is not None and min(advance_ns - waited_ns, receiver_step_ns) > _TOGETHER_NS)
        )
        broken = stepped or advance_ns > GAP_NS
        if broken and (shift_ns := self._return(last, stamp_ns, steady_ns)) is not None:
            return Stretch(old.camera, self._epoch, stamp_ns, shift_ns)
        if not stepped:
            time_ns = stamp_ns + old.shift_ns
            self._gather_others(last, time_ns)
            # A frame that lies well before those that came ahead of it is from a clock that stood still.
            stepped = bool(steady_ns) and time_ns < self.newest_ns() - GAP_NS
            if not (stepped or broken or self._left_behind(old, time_ns)):
                return old
        shift_ns = self._shift(old.camera, stamp_ns, steady_ns, _TOGETHER_NS) if stepped else old.shift_ns
        # Cameras on one clock go back together, and only the first of them starts an epoch.
        if advance_ns < -JUMP_NS and old.epoch == self._epoch:
            self._epoch, self._epoch_start_ns = self._epoch + 1, stamp_ns + shift_ns
        return Stretch(old.camera, self._epoch, stamp_ns, shift_ns)

    def _left_behind(self, stretch: Stretch, time_ns: int) -> bool:
        return stretch.epoch != self._epoch and time_ns - self._epoch_start_ns >= _SETTLING_NS

    def _return(self, last: Moment, stamp_ns: int, steady_ns: int) -> int | None:
        """If a clock that strayed has come back, move the stray stretch and return the old shift."""
        if (before := self._before.get(last.stretch.camera)) is None:
            return None
        stray, away_ns, waited_ns = last.stretch, stamp_ns - before.stamp_ns, _waited(before, steady_ns)
        length_ns = last.stamp_ns - stray.first_ns
        if not length_ns < away_ns < abs(stray.first_ns - before.stamp_ns) / 2:
            return None
        if waited_ns is not None and away_ns - waited_ns > _MOST_DELAY_NS:
            return None
        time_ns = stamp_ns + before.stretch.shift_ns
        self._move(last, time_ns - min((away_ns - length_ns) // 2, SECOND))
        return before.stretch.shift_ns

    def _gather_others(self, last: Moment, time_ns: int) -> None:
        """What came between two of a camera's frames was filmed between them, so move new stretches there."""
        for other in self._last.values():
            if other.order > last.order and other.stamp_ns - other.stretch.first_ns < GAP_NS:
                due_ns = last.elapsed_ns + (_waited(last, other.steady_ns) or 1)
                if (
                    not last.elapsed_ns - _TOGETHER_NS
                    <= other.elapsed_ns
                    <= max(time_ns, due_ns) + _TOGETHER_NS
                ):
                    self._move(other, due_ns)

    def _move(self, moment: Moment, time_ns: int) -> None:
        moment.stretch.shift_ns = time_ns - moment.stamp_ns
        self.moved.append(moment.stretch)

    def _shift(self, camera: str, stamp_ns: int, steady_ns: int, tolerance_ns: int) -> int:
        """Put a frame where it is expected, by another camera's shift if that comes near enough."""
        expected_ns = self._expected(steady_ns)
        shifts = (last.stretch.shift_ns for name, last in self._last.items() if name != camera)
        near = (shift_ns for shift_ns in shifts if abs(stamp_ns + shift_ns - expected_ns) <= tolerance_ns)
        return next(near, expected_ns - stamp_ns)

    def _expected(self, steady_ns: int) -> int:
        latest = max(self._last.values(), key=lambda moment: moment.order)
        return self.newest_ns() + (_waited(latest, steady_ns) or 1)

    def _note_wall(self, moment: Moment, last: Moment | None) -> None:
        """A node trusts its own clock. A bag's log time may be a later copy's, so its stamps go first."""
        told = [moment.stamp_ns, moment.received_ns][:: 1 if self.recording else -1]
        if last is None:
            stepped = False
        elif moment.received_ns:
            stepped = abs(moment.received_ns - last.received_ns - moment.steady_ns + last.steady_ns) > SECOND
        else:
            stepped = len(self._last) == 1 and moment.stretch is not last.stretch
        if (self.wall_ns is None or stepped) and (wall_ns := next(filter(_is_wall, told), None)):
            self.wall_ns = wall_ns - moment.elapsed_ns


def _is_wall(stamp_ns: int) -> bool:
    return stamp_ns >= WALL_CLOCK_NS


def _waited(since: Moment, steady_ns: int) -> int | None:
    """Return the time that has passed for the receiver, unless it has no clock or that has stepped too."""
    if 0 < since.steady_ns <= steady_ns and _is_wall(since.steady_ns) == _is_wall(steady_ns):
        return steady_ns - since.steady_ns
    return None
