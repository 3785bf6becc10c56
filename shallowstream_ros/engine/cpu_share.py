"""Holds the work that can wait to a share of the machine's cores."""

import os
import time
from collections.abc import Callable

_BURST = 2.0  # seconds' worth of all the cores that can be saved up, or owed


class CpuShare:
    """All that the process does counts against the share, except requests."""

    def __init__(self, share: Callable[[], float]) -> None:
        self._share = share
        self._cores = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        self._credit = 0.0  # seconds of one core
        self._wall, self._cpu = time.monotonic(), time.process_time()

    def excuse(self, cpu_seconds: float) -> None:
        self._cpu += cpu_seconds

    def has_room(self) -> bool:
        wall, cpu, share = time.monotonic(), time.process_time(), self._share()
        credit = self._credit + (wall - self._wall) * share * self._cores - (cpu - self._cpu)
        self._credit = min(max(credit, -_BURST * self._cores), _BURST * share * self._cores)
        self._wall, self._cpu = wall, cpu
        return share >= 1 or (share > 0 and self._credit > 0)
