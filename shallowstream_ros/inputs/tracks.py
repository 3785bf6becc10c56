"""The recent history of one transform."""

import bisect
import math
from dataclasses import replace
from operator import attrgetter

from shallowstream_ros.inputs.records import Transform
from shallowstream_ros.rigid import Motion
from shallowstream_ros.types import SECOND

MAX_GAP_NS = 2 * SECOND
"""The widest gap between two samples that is interpolated."""
MIN_SPACING_NS = SECOND // 100

_stamp = attrgetter("stamp_ns")


def cleaned(transform: Transform) -> Transform | None:
    """Return the transform with bare frame names and a unit quaternion, or None if it is not finite."""
    norm = math.hypot(*transform.orientation)
    if not all(map(math.isfinite, (*transform.position, norm))):
        return None
    # Publishers that know only a position leave the quaternion at zero.
    x, y, z, w = (part / norm for part in transform.orientation) if norm > 1e-6 else (0.0, 0.0, 0.0, 1.0)
    parent, child = transform.parent.lstrip("/"), transform.child.lstrip("/")
    return replace(transform, parent=parent, child=child, orientation=(x, y, z, w))


class Track:
    """The samples of one transform in stamp order. It is never empty."""

    def __init__(self, first: Transform, static: bool) -> None:
        self.parent = first.parent
        self.static = static
        self._samples = [first]

    @property
    def oldest_ns(self) -> int:
        return self._samples[0].stamp_ns

    @property
    def newest_ns(self) -> int:
        return self._samples[-1].stamp_ns

    def add(self, sample: Transform, capacity: int) -> None:
        samples = self._samples
        crowded = len(samples) > 1 and self.newest_ns - samples[-2].stamp_ns < MIN_SPACING_NS
        if sample.stamp_ns == self.newest_ns or (crowded and sample.stamp_ns > self.newest_ns):
            samples[-1] = sample
        else:
            bisect.insort(samples, sample, key=_stamp)
        del samples[:-capacity]

    def before(self, stamp_ns: int) -> Transform | None:
        index = bisect.bisect_right(self._samples, stamp_ns, key=_stamp)
        return self._samples[index - 1] if index else None

    def is_lost(self, stamp_ns: int) -> bool:
        index = bisect.bisect_right(self._samples, stamp_ns, key=_stamp)
        return any(sample.lost for sample in self._samples[max(index - 1, 0) : index + 1])

    def at(self, stamp_ns: int, hold_ns: int) -> Motion | None:
        """Interpolate, or else take the nearest sample if it is within `hold_ns`."""
        if self.static:
            return Motion.of(self._samples[-1])
        index = bisect.bisect_right(self._samples, stamp_ns, key=_stamp)
        around = self._samples[max(index - 1, 0) : index + 1]
        if around[0].stamp_ns == stamp_ns:
            around = around[:1]
        if any(sample.lost for sample in around):
            return None
        before, after = around[0], around[-1]
        gap_ns = after.stamp_ns - before.stamp_ns
        if before.stamp_ns < stamp_ns < after.stamp_ns and gap_ns <= max(MAX_GAP_NS, hold_ns):
            return Motion.of(before).toward(Motion.of(after), (stamp_ns - before.stamp_ns) / gap_ns)
        nearest = min(around, key=lambda sample: abs(sample.stamp_ns - stamp_ns))
        return Motion.of(nearest) if abs(nearest.stamp_ns - stamp_ns) <= hold_ns else None
