"""Weighs signals by the fitted lines. Every chance in a reply comes from here, so all can be refitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from shallowstream_ros.encoders.confidences import Confidences
from shallowstream_ros.types import Evidence


@dataclass(frozen=True)
class Judgement:
    line: str
    """The name of a line in `Confidences`."""
    signals: Mapping[str, float]
    offset: float | None
    """That of the frame that a look was at. None for a judgement of a reply."""


@dataclass
class Judge:
    confidences: Confidences
    on_judgement: Callable[[Judgement], None] = lambda judgement: None
    """Calibration listens here for its examples."""

    def logit(self, line: str, signals: Mapping[str, float], frame: Evidence | None = None) -> float:
        self.on_judgement(Judgement(line, signals, frame.offset if frame else None))
        return self.confidences.line(line).logit(signals)
