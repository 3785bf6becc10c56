"""Usable stamps for cameras that send zero or repeated ones."""

from shallowstream_ros.types import SECOND

JUMP_NS = SECOND // 2
"""A step back of more than this is a restart of the clock, and not jitter."""


class StampRepair:
    """Keeps one camera's stamps in order and on its own clock.

    `clock_offset_ns` is the camera's clock minus the receiver's, where that is known. It places the
    stand-ins that come before the first good stamp.
    """

    def __init__(self, clock_offset_ns: int = 0) -> None:
        self._clock_offset_ns = clock_offset_ns
        self._good_ns = 0
        self._received_ns = 0
        self._last_ns: int | None = None
        self.capture_ns = 0
        """The last frame's time on the camera's clock, which a repaired stamp may be ahead of."""
        self.jumps = 0
        """How often the camera's clock has gone back."""

    def repair(self, stamp_ns: int, received_ns: int) -> int:
        """Return the stamp to use for the camera's next frame."""
        if stamp_ns <= 0 or stamp_ns == self._good_ns:
            repaired_ns = self._stand_in(received_ns)
        else:
            repaired_ns = self._follow(stamp_ns)
            self._good_ns = self.capture_ns = stamp_ns
        self._last_ns, self._received_ns = repaired_ns, received_ns
        return repaired_ns

    def _stand_in(self, received_ns: int) -> int:
        if self._last_ns is None:
            self.capture_ns = max(received_ns + self._clock_offset_ns, 0)
            return self.capture_ns
        elapsed_ns = max(received_ns - self._received_ns, 1)
        self.capture_ns += elapsed_ns
        return self._last_ns + elapsed_ns

    def _follow(self, stamp_ns: int) -> int:
        if self._last_ns is None:
            return stamp_ns
        if not self._good_ns:
            # Stand-ins far ahead of the first good stamp were on another clock, which cannot be kept.
            near = self._last_ns - stamp_ns < 60 * SECOND
            return max(stamp_ns, self._last_ns + 1) if near else stamp_ns
        step_ns = stamp_ns - self._good_ns
        if step_ns < -JUMP_NS:
            self.jumps += 1
            return stamp_ns
        if self._last_ns == self._good_ns or stamp_ns > self._last_ns:
            return stamp_ns
        # Stand-ins ran ahead, as during a simulator's pause. Half speed lets the camera catch up,
        # where standing still would stop everything that is paced by stamps.
        return self._last_ns + max(step_ns // 2, 1)
