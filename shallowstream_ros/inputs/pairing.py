"""Pairs one camera's frames with one topic's depth images or clouds, whichever of the two comes first."""

import weakref
from collections import deque
from dataclasses import dataclass

from shallowstream_ros.inputs.records import Cloud, RangeRecord
from shallowstream_ros.types import SECOND

MAX_GAP_NS = SECOND // 10
"""How far apart the stamps of a frame and its depth image may be."""
MAX_CLOUD_GAP_NS = SECOND // 4
"""The same for a cloud, which may come less often."""

_MAX_EARLY = 32  # depth images that are kept for frames yet to come, within the next limit
_MAX_EARLY_BYTES = 32 * 2**20
_MAX_OPEN = 128  # frames whose depth may yet come


@dataclass(frozen=True)
class Received:
    record: RangeRecord
    received_ns: int


@dataclass(eq=False)
class Pair:
    """One frame, and the best depth for it so far. The depth lives as long as the frame holds this."""

    stamp_ns: int
    received_ns: int
    depth: Received | None = None

    def offer(self, depth: Received) -> None:
        gap_ns = abs(self.lead_ns(depth))
        near = gap_ns <= (MAX_CLOUD_GAP_NS if isinstance(depth.record, Cloud) else MAX_GAP_NS)
        if near and (self.depth is None or gap_ns < abs(self.lead_ns(self.depth))):
            self.depth = depth

    def lead_ns(self, depth: Received) -> int:
        """Return how long before the frame a depth was taken."""
        stamped = self.stamp_ns > 0 and depth.record.stamp_ns > 0
        return self.stamp_ns - depth.record.stamp_ns if stamped else self.received_ns - depth.received_ns


class Pairing:
    """Feed it from one thread at a time."""

    def __init__(self) -> None:
        self._early: deque[Received] = deque(maxlen=_MAX_EARLY)
        self._open: deque[weakref.ref[Pair]] = deque(maxlen=_MAX_OPEN)

    @property
    def newest(self) -> RangeRecord | None:
        return self._early[-1].record if self._early else None

    def add_depth(self, depth: Received) -> None:
        self._early.append(depth)
        while len(self._early) > 2 and len(self._early) * len(depth.record.data) > _MAX_EARLY_BYTES:
            self._early.popleft()
        for reference in self._open:
            if pair := reference():
                pair.offer(depth)

    def add_frame(self, stamp_ns: int, received_ns: int) -> Pair:
        pair = Pair(stamp_ns, received_ns)
        for depth in self._early:
            pair.offer(depth)
        self._open.append(weakref.ref(pair))
        return pair

    def rewind(self) -> None:
        """The clock has gone back, so stamps will come again. Keep only what may be the next frame's."""
        self._open.clear()
        while len(self._early) > 1:
            self._early.popleft()
