"""A snapshot of how the engine is doing, for diagnostics."""

from dataclasses import dataclass
from typing import Literal

from shallowstream_ros.types import MemoryInfo


@dataclass(frozen=True)
class Percentiles:
    """Milliseconds, over a stage's recent runs."""

    p50: float
    p95: float
    max: float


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


@dataclass(frozen=True)
class Health:
    """The whole engine."""

    state: Literal["loading", "ready", "failed"]
    fault: str
    """What is wrong with the model or the store; empty once the cause has gone."""
    device: str
    cameras: dict[str, CameraHealth]
    stages: dict[str, Percentiles]
    memory: MemoryInfo | None
    requests: int
    """Requests in hand."""
    resident_bytes: int
    device_bytes: int
