"""Fills in a reply's `Timing`."""

import time
from dataclasses import replace

from shallowstream_ros.types import Timing


class Stopwatch:
    """Make it when a request arrives."""

    def __init__(self) -> None:
        self._arrived = self._mark = time.monotonic()
        self.timing = Timing()

    def lap(self, name: str) -> None:
        """Note the time since the last lap."""
        start, self._mark = self._mark, time.monotonic()
        self.timing = replace(self.timing, **{name: (self._mark - start) * 1000})

    def total(self, name: str) -> None:
        """Note the time since the request arrived."""
        self.timing = replace(self.timing, **{name: (time.monotonic() - self._arrived) * 1000})
