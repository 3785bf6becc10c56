"""The frames that never became keyframes and should have, until the store can be told."""

import logging
from dataclasses import dataclass

from shallowstream_ros.ingest.clock import Moment
from shallowstream_ros.store.gaps import DROPPED, MAX_GAPS, TOUCHING_NS

logger = logging.getLogger(__name__)


@dataclass
class Loss:
    """A gap whose place on the timeline is not settled yet."""

    start: Moment
    cause: str
    length_ns: int
    missing_ns: int


class Losses:
    """The intake's lock guards it."""

    def __init__(self) -> None:
        self.unstored: list[Loss] = []
        self._last: dict[tuple[str, str], Loss] = {}  # by camera and cause
        self._warned: set[str] = set()

    def note(self, start: Moment, cause: str, length_ns: int, missing_ns: int = 0) -> None:
        """Add a gap, of which all is missing unless `missing_ns` says less."""
        missing_ns = missing_ns or length_ns
        camera = start.stretch.camera
        if cause == DROPPED and camera not in self._warned:
            self._warned.add(camera)
            logger.warning("%s: frames come faster than they can be indexed, and some are dropped", camera)
        last = self._last.get((camera, cause))
        if last and last.start.clock is start.clock:
            after_ns = start.elapsed_ns - last.start.elapsed_ns
            if 0 <= after_ns <= last.length_ns + TOUCHING_NS or len(self.unstored) >= MAX_GAPS:
                last.length_ns = max(last.length_ns, after_ns + length_ns)
                last.missing_ns = min(last.missing_ns + missing_ns, last.length_ns)
                return
        loss = Loss(start, cause, length_ns, missing_ns)
        self._last[camera, cause] = loss
        self.unstored.append(loss)

    def take(self) -> list[Loss]:
        taken = self.unstored
        self.unstored = []
        self._last = {}
        return taken
