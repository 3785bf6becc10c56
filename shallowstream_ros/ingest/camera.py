"""One camera's frames on their way to the index, and the count of what became of them."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low, pstdev

from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import Moment
from shallowstream_ros.ingest.picker import Picker
from shallowstream_ros.types import SECOND

_RECENT = 5.0  # seconds
_SILENT_PERIODS = 5  # A camera is silent once so many frames in a row have failed to come,
_SILENT_NS = 3 * SECOND  # and for at least so long;
_SLOWEST_NS = 60 * SECOND  # or for so long, while its rate is not known.


@dataclass(frozen=True)
class CameraHealth:
    """One camera's frames. Always, received = skipped + dropped + rejected + indexed + queued."""

    received: int
    skipped: int
    dropped: int
    rejected: int
    indexed: int
    queued: int
    events: int
    lag: float
    """Seconds from arrival to indexed: of the oldest waiting keyframe, or else of a recent one."""
    rate: float
    """Frames a second that have arrived lately."""
    jitter_ms: float
    """The standard deviation of the time between arrivals."""
    silence: float
    """Seconds since the last frame arrived."""
    rejection: str
    """Why frames have been rejected in the last few seconds; empty if none were."""
    with_depth: int = 0
    no_depth: str = ""
    """Why the last keyframe has no depth, if it should have."""
    size: tuple[int, int] | None = None
    """The last keyframe's width and height."""


@dataclass
class Camera:
    """The picker is the picking thread's alone. The intake's lock guards the rest."""

    picker: Picker
    pending: set[Candidate] = field(default_factory=set)  # received, and not yet counted as anything else
    inbox: deque[Candidate] = field(default_factory=deque)
    queue: deque[Candidate] = field(default_factory=deque)
    taken: list[Candidate] = field(default_factory=list)
    newest: Candidate | None = None
    last_picked: Candidate | None = None
    counts: Counter[str] = field(default_factory=Counter)
    arrivals: deque[float] = field(default_factory=lambda: deque(maxlen=512))
    rejections: dict[str, float] = field(default_factory=dict)  # each cause, and when it was last met
    lag: tuple[float, float] = (0.0, 0.0)  # of the last keyframe, and when it was indexed
    no_depth: str = ""
    served: float = 0.0
    frames: int = 0  # of the current recording
    done: int = 0  # of the current recording, by an earlier run
    digests: deque[tuple[int, int]] = field(default_factory=deque)  # not yet stored, each after its number
    last_moment: Moment | None = None
    periods: deque[int] = field(default_factory=lambda: deque(maxlen=9))  # the latest times between frames

    @property
    def period_ns(self) -> int:
        return median_low(self.periods) if self.periods else 0

    def is_silence(self, length_ns: int) -> bool:
        """Tell whether so long a wait for a frame is a gap, or only this camera's pace."""
        if not self.periods:
            return length_ns > _SLOWEST_NS
        return length_ns > max(_SILENT_NS, _SILENT_PERIODS * self.period_ns)

    def health(self) -> CameraHealth:
        now, counts = time.monotonic(), self.counts
        outcomes = {name: counts[name] for name in ("skipped", "dropped", "rejected", "indexed")}
        gaps = [b - a for a, b in pairwise(moment for moment in self.arrivals if now - moment < _RECENT)]
        waits = [now - candidate.arrived for candidate in (*self.taken, *self.queue)]
        return CameraHealth(
            received=counts["received"],
            **outcomes,
            queued=len(self.pending),
            events=counts["events"],
            lag=max([*waits, self.lag[0] if now - self.lag[1] < _RECENT else 0.0]),
            rate=len(gaps) / sum(gaps) if sum(gaps) else 0.0,
            jitter_ms=pstdev(gaps) * 1000 if gaps else 0.0,
            silence=now - self.arrivals[-1],
            rejection=next(
                (cause for cause, met in reversed(self.rejections.items()) if now - met < _RECENT), ""
            ),
            with_depth=counts["with_depth"],
            no_depth=self.no_depth,
            size=self.last_picked.size if self.last_picked else None,
        )
