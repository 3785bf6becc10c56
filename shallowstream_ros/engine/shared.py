"""What the engine shares with the threads around it. It outlasts a failed load of the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shallowstream_ros.faults import Faults
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.picking import Picking
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import Alert, Change

if TYPE_CHECKING:
    from shallowstream_ros.index.shard import Shards

NodeClock = Callable[[], tuple[int, int]]
"""Gives the node's time, and the time on a clock that never steps, in nanoseconds."""


@dataclass
class Shared:
    """The engine's driver alone writes these fields. The callbacks are called on the model's thread."""

    settings: Settings
    live: bool
    """Whether frames come at their own pace and may be dropped, or wait for the model."""
    paused: bool = False
    clock: NodeClock | None = None
    on_alert: Callable[[Alert], None] = lambda alert: None
    on_change: Callable[[Change], None] = lambda change: None
    on_forget: Callable[[list[Alert]], None] = lambda alerts: None
    """Is given the watches whose evidence has just been forgotten."""
    shards: "Shards | None" = None
    """Where a fleet's indexes are held, if not in this process."""
    intake: Intake = field(default_factory=Intake)
    metrics: Metrics = field(default_factory=Metrics)
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        self.picking = Picking(self.intake, self.metrics, self.faults, lossless=not self.live)
