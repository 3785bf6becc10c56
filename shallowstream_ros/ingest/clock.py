"""Places frames on one timeline, through clock jumps and cameras whose clocks disagree."""

from dataclasses import dataclass

from shallowstream_ros.types import SECOND

_JUMP = SECOND // 2
_SETTLING = SECOND
_OTHER_CLOCK = 3600 * SECOND


@dataclass
class Epoch:
    """A stretch in which the clock ran forward. It becomes a run of the store with its first keyframe."""

    source: str
    number: int
    first_stamp_ns: int
    elapsed_ns: int = 0
    run: tuple[int, int] | None = None  # the store's number for it, and its offset


@dataclass
class _Clock:
    epoch: Epoch
    origin_ns: int
    stamp_ns: int
    left_behind_ns: int | None = None  # the camera's stamp when another camera's clock jumped


class Timeline:
    """`source` is a recording's fingerprint, or empty for live input."""

    def __init__(self, source: str = "") -> None:
        self._source = source
        self._epoch: Epoch | None = None
        self._clocks: dict[str, _Clock] = {}

    def place(self, camera: str, stamp_ns: int) -> tuple[Epoch, int]:
        """Return a frame's epoch, and the time since that epoch began."""
        epoch = self._epoch or Epoch(self._source, 0, stamp_ns)
        clock = self._clocks.get(camera)
        if clock and stamp_ns < clock.stamp_ns - _JUMP:
            # Cameras on one clock jump together, and only the first of them starts an epoch.
            if clock.epoch is epoch:
                epoch = Epoch(self._source, epoch.number + 1, stamp_ns)
            clock = None
        elif clock and clock.epoch is not epoch:
            clock.left_behind_ns = clock.left_behind_ns or stamp_ns
            if stamp_ns - clock.left_behind_ns >= _SETTLING:
                clock = None
        if clock is None:
            shared = abs(stamp_ns - epoch.first_stamp_ns - epoch.elapsed_ns) < _OTHER_CLOCK
            clock = _Clock(epoch, epoch.first_stamp_ns if shared else stamp_ns - epoch.elapsed_ns, stamp_ns)
        clock.stamp_ns = stamp_ns
        clock.epoch.elapsed_ns = max(clock.epoch.elapsed_ns, stamp_ns - clock.origin_ns)
        self._epoch, self._clocks[camera] = epoch, clock
        return clock.epoch, stamp_ns - clock.origin_ns
