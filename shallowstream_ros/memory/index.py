"""Finds the keyframes that best match a question."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from shallowstream_ros.memory.codes import Codes
from shallowstream_ros.memory.kernels import Probe, late_interaction
from shallowstream_ros.steps import Steps


class Index:
    """`load` reads keyframes' keys from the store, in the order asked for."""

    def __init__(self, load: Callable[[Sequence[int]], Codes], width: int, device: torch.device) -> None:
        self._load = load
        self._device = device
        self._ids: set[int] = set()

    def add(self, ids: Iterable[int]) -> None:
        """Make keyframes searchable at once."""
        self._ids.update(ids)

    def close_event(self, ids: Sequence[int]) -> None:
        """Say that these added keyframes form a finished event, which `upkeep` may graft."""

    def remove(self, ids: Iterable[int]) -> None:
        self._ids.difference_update(ids)

    def upkeep(self) -> bool:
        """Do one short piece of waiting work. Returns False if there was none."""
        return False

    def search(
        self, probe: Probe, count: int, budget: int, allowed: NDArray[np.int64] | None = None
    ) -> Steps[list[tuple[int, float]]]:
        """Return the best `count` of the `allowed` ids with their exact scores, best first."""
        ids = sorted(self._ids if allowed is None else self._ids.intersection(allowed.tolist()))
        scores: list[float] = []
        for start in range(0, len(ids), 32):
            scores += late_interaction(probe, self._load(ids[start : start + 32]), self._device).tolist()
        yield
        return sorted(zip(ids, scores, strict=True), key=lambda hit: -hit[1])[:count]
