"""A snapshot of how the engine is doing, for diagnostics."""

from dataclasses import dataclass
from typing import Literal

from shallowstream_ros.ingest.camera import CameraHealth
from shallowstream_ros.metrics import Percentiles, WatchCounts
from shallowstream_ros.types import MemoryInfo


@dataclass(frozen=True)
class Health:
    """The whole engine."""

    state: Literal["loading", "ready", "failed"]
    fault: str
    """What is wrong with the model, the store or a thread; empty once the cause has gone."""
    warning: str
    """What it is doing without."""
    device: str
    cameras: dict[str, CameraHealth]
    stages: dict[str, Percentiles]
    memory: MemoryInfo | None
    keeps_things: bool
    has_detector: bool
    damaged: tuple[int, ...]
    """Keyframes whose pictures do not decode."""
    watches: dict[str, WatchCounts]
    requests: int
    """Requests in hand."""
    resident_bytes: int
    device_bytes: int
