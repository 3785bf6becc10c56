"""Picks one camera's keyframes, and decodes no more of its frames than that takes."""

from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import Moment
from shallowstream_ros.inputs.stamps import JUMP_NS

_LOOKS = 3  # frames decoded in each keyframe interval while nothing changes
_SLACK = 0.04  # of an interval: how early a frame may be, so that jitter does not halve a slow camera
_BLURRED = 0.7  # of the last keyframe's sharpness
_PATIENCE = 0.6  # of an interval: how long a blurred frame waits for a sharper one


class Picker:
    """One thread feeds it, in order. No other reads or writes it."""

    def __init__(self) -> None:
        self.held: Candidate | None = None
        """A blurred frame that waits for a sharper one."""
        self._reference: Candidate | None = None
        self._previous: Moment | None = None
        self._due_ns = 0
        self._next_look_ns = 0

    def start_afresh(self) -> None:
        """Take the next frame as new, whatever it shows."""
        self._reference = None

    def drop_forgotten(self) -> Candidate | None:
        """Let go of what has been forgotten. Returns the held frame if that was."""
        if self._reference and self._reference.forgotten:
            self._reference = None
        dropped, self.held = (self.held, None) if self.held and self.held.forgotten else (None, self.held)
        return dropped

    def release_before(self, candidate: Candidate, interval_ns: int) -> Candidate | None:
        """Return the held frame if it has waited long enough. Call this before `judge`."""
        held = self.held
        if held is None:
            return None
        waited_ns = candidate.frame.stamp_ns - held.frame.stamp_ns
        overdue = candidate.moment.stretch is not held.moment.stretch or waited_ns > _PATIENCE * interval_ns
        return self.release(interval_ns) if overdue else None

    def release(self, interval_ns: int) -> Candidate | None:
        """Make the held frame, if there is one, the keyframe."""
        picked, self.held = self.held, None
        if picked:
            self._due_ns = (
                max(self._due_ns, picked.frame.stamp_ns - round(_SLACK * interval_ns)) + interval_ns
            )
            self._next_look_ns = self._due_ns
            self._reference = picked.turn_upright()
        return picked

    def judge(self, candidate: Candidate, interval_ns: int) -> Candidate | None:
        """Return a keyframe, if this frame settles one. Raises `FrameError` if it is looked at and bad."""
        moment, previous, stamp_ns = candidate.moment, self._previous, candidate.frame.stamp_ns
        self._previous = moment
        if previous is None or previous.clock is not moment.clock or stamp_ns < previous.stamp_ns - JUMP_NS:
            self._due_ns = self._next_look_ns = stamp_ns - interval_ns
        if previous is None or previous.stretch is not moment.stretch:
            self._reference = None
        reference = self._reference
        # The rate may have been raised since the next look was planned.
        if reference and stamp_ns - reference.frame.stamp_ns >= interval_ns and self._due_ns > stamp_ns:
            self._due_ns = self._next_look_ns = stamp_ns - round(_SLACK * interval_ns)
        if stamp_ns < self._next_look_ns:
            self._extend(stamp_ns)
            return None
        sketch = candidate.decode().sketch
        self._next_look_ns = stamp_ns + round(interval_ns * (1 / _LOOKS - _SLACK))
        if reference and candidate.size == reference.size and not sketch.differs_from(reference.sketch):
            self._extend(stamp_ns)
            return None
        if self.held is None or sketch.sharpness * _BLURRED > self.held.sketch.sharpness:
            self.held = candidate
            if reference is None or sketch.sharpness >= _BLURRED * reference.sketch.sharpness:
                return self.release(interval_ns)
            candidate.picture = candidate.picture.copy()
        self._extend(stamp_ns)
        return None

    def _extend(self, stamp_ns: int) -> None:
        if shown := self.held or self._reference:
            shown.last_seen_ns = max(shown.last_seen_ns, stamp_ns)
