"""Every crop's vector, held in RAM, so that a search for things is exact."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from shallowstream_ros.encoders.names import levels, unrounded
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import vectors_after
from shallowstream_ros.store.tracks import Observation, Track

_BLOCK = 4096  # crops that are read, or scored, in one step


@dataclass(frozen=True)
class _Block:
    things: NDArray[np.int64]
    labels: NDArray[np.str_]
    name_cosines: Tensor
    vectors: Tensor  # int8 [crops, width]

    def __add__(self, other: "_Block") -> "_Block":
        return _Block(
            np.concatenate([self.things, other.things]),
            np.concatenate([self.labels, other.labels]),
            torch.cat([self.name_cosines, other.name_cosines]),
            torch.cat([self.vectors, other.vectors]),
        )


class Vectors:
    """It learns of new crops at each search. Those that have gone stay until it has doubled, or forgets."""

    def __init__(self, store: Store, width: int) -> None:
        self._store = store
        self._width = width
        self.forget()

    def forget(self) -> None:
        self._blocks: list[_Block] = []
        self._last_number = 0
        self._most_blocks = 0
        self._renumberings = self._store.renumberings

    def close_to(self, texts: Tensor, shortfall: float, labels: Collection[str]) -> Steps[dict[int, float]]:
        """Return the things that one of [texts, width] matches nearly as well as their own names do.

        Each comes with its lead over that name. Things with one of the detector's `labels` are added.
        """
        yield from self._catch_up()
        leads: dict[int, float] = {}
        for block in list(self._blocks):
            cosines = (block.vectors.float() @ texts.T).amax(1) / levels(self._width)
            lead = (cosines - block.name_cosines).numpy()
            close = (lead > -shortfall) | np.isin(block.labels, list(labels))
            for thing, value in zip(block.things[close].tolist(), lead[close].tolist(), strict=True):
                leads[thing] = max(value, leads.get(thing, value))
            yield None
        return leads

    def _catch_up(self) -> Steps[None]:
        if self._renumberings != self._store.renumberings or len(self._blocks) > self._most_blocks > 0:
            self.forget()
        while rows := vectors_after(self._store, self._last_number, self._width, _BLOCK):
            numbers, things, labels, cosines, data = zip(*rows, strict=True)
            vectors = torch.frombuffer(bytearray().join(data), dtype=torch.int8).view(len(rows), -1)
            block = _Block(np.array(things), np.array(labels), torch.tensor(cosines), vectors)
            if self._blocks and len(self._blocks[-1].things) + len(rows) <= _BLOCK:
                block = self._blocks.pop() + block
            self._blocks.append(block)
            self._last_number = numbers[-1]
            yield None
        self._most_blocks = self._most_blocks or 2 * len(self._blocks) + 1


def vector_of(one: Observation) -> Tensor:
    assert one.crop is not None
    return unrounded(torch.frombuffer(bytearray(one.crop.vector), dtype=torch.int8))


def look_of(track: Track) -> Tensor:
    """Return one unit vector for a thing's crops. The last is the best, and counts most."""
    vectors = [vector_of(one) for one in [*track.crops, track.crops[-1]]]
    return normalize(torch.stack(vectors).sum(0), dim=0)
