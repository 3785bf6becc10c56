"""One camera's frames on their way to the index, and the count of what became of them."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import pstdev

from shallowstream_ros.engine.health import CameraHealth
from shallowstream_ros.ingest.picker import Arrival, Gate, View

_RECENT = 5.0  # seconds


@dataclass
class Camera:
    gate: Gate
    inbox: deque[Arrival] = field(default_factory=deque)
    gating: int = 0  # frames being judged, held for a sharper one, or prepared
    queue: deque[View] = field(default_factory=deque)
    working: list[View] = field(default_factory=list)
    newest: Arrival | None = None
    counts: Counter[str] = field(default_factory=Counter)
    arrivals: deque[float] = field(default_factory=lambda: deque(maxlen=512))
    rejections: dict[str, float] = field(default_factory=dict)  # each cause, and when it was last met
    lag: tuple[float, float] = (0.0, 0.0)  # of the last keyframe, and when it was indexed
    served: float = 0.0
    frames: int = 0  # of the current recording
    done: int = 0  # of the current recording, by an earlier run

    def health(self) -> CameraHealth:
        now, counts = time.monotonic(), self.counts
        outcomes = {name: counts[name] for name in ("skipped", "dropped", "rejected", "indexed")}
        gaps = [b - a for a, b in pairwise(moment for moment in self.arrivals if now - moment < _RECENT)]
        waits = [now - view.arrival.arrived for view in (*self.working, *self.queue)]
        return CameraHealth(
            received=counts["received"],
            **outcomes,
            queued=len(self.inbox) + self.gating + len(self.queue) + len(self.working),
            events=counts["events"],
            lag=max([*waits, self.lag[0] if now - self.lag[1] < _RECENT else 0.0]),
            rate=len(gaps) / sum(gaps) if sum(gaps) else 0.0,
            jitter_ms=pstdev(gaps) * 1000 if gaps else 0.0,
            silence=now - self.arrivals[-1],
            rejection=next(
                (cause for cause, met in reversed(self.rejections.items()) if now - met < _RECENT), ""
            ),
        )
