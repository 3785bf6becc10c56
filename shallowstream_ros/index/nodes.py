"""One level of the index: nodes, each a ball around all the keys below it."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from shallowstream_ros.index.products import Bytes, Floats, Ints, lengths, product, quantise

Array = TypeVar("Array", bound=NDArray[Any])


class Balls(NamedTuple):
    centres: Floats  # [balls, width]
    radii: Floats
    weights: Floats


def grown(array: Array, rows: int) -> Array:
    """Return the array with at least this many rows. New ones are zero, and cost no memory until written."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger  # type: ignore[return-value]


def sum_by(group: Ints, rows: Floats, groups: int) -> Floats:
    """Add up the [rows, width] that belong to each group."""
    total = torch.zeros(groups, rows.shape[1])
    return total.index_add_(0, torch.from_numpy(group), torch.from_numpy(rows)).numpy()


class RowNumbers:
    """Hands out row numbers from 1, first those that were given back."""

    def __init__(self) -> None:
        self.end = 1  # no row from here on is in use
        self._free: list[int] = []

    def __len__(self) -> int:
        return self.end - 1 - len(self._free)

    def take(self, count: int) -> Ints:
        reused = [self._free.pop() for _ in range(min(count, len(self._free)))]
        start, self.end = self.end, self.end + count - len(reused)
        return np.array([*reused, *range(start, self.end)], np.int64)

    def give_back(self, rows: Ints) -> None:
        self._free += rows.tolist()

    def restore(self, used: NDArray[np.bool_]) -> None:
        """Start again from a table with these rows in use."""
        self.end, self._free = len(used), (np.flatnonzero(~used[1:]) + 1).tolist()


class Nodes(RowNumbers):
    """Centroids are kept in int8, and radii are measured from the centroid as kept."""

    COLUMNS = ("values", "scales", "lengths", "radii", "weights")

    def __init__(self, width: int) -> None:
        super().__init__()
        self.values: Bytes = np.zeros((1, width), np.int8)
        self.scales: Floats = np.zeros(1, np.float32)
        self.lengths: Floats = np.zeros(1, np.float32)
        self.radii: Floats = np.zeros(1, np.float32)
        self.weights: Floats = np.zeros(1, np.float32)  # groups of keys below; 0 if the node is free
        self.longest_key = 0.0

    def used(self) -> Ints:
        return np.flatnonzero(self.weights[: self.end])

    def take(self, count: int) -> Ints:
        """Return new nodes, which are empty until they `absorb` something."""
        nodes = super().take(count)
        self.values, self.scales = grown(self.values, self.end), grown(self.scales, self.end)
        self.lengths, self.radii = grown(self.lengths, self.end), grown(self.radii, self.end)
        self.weights = grown(self.weights, self.end)
        return nodes

    def give_back(self, rows: Ints) -> None:
        super().give_back(rows)
        for name in self.COLUMNS:  # a free node says nothing of the keys that it held
            getattr(self, name)[rows] = 0

    def balls(self, nodes: Ints) -> Balls:
        return Balls(self.values[nodes] * self.scales[nodes, None], self.radii[nodes], self.weights[nodes])

    def dots(self, values: Bytes, scales: Floats, nodes: Ints | slice) -> Floats:
        """Return [vectors, nodes]: the products of quantised vectors with centroids."""
        dots = product(values, self.values[nodes])
        dots *= self.scales[nodes]
        dots *= scales[:, None]
        return dots

    def absorb(self, nodes: Ints, balls: Balls) -> None:
        """Put each ball into its node. The centroid moves to the mean, and the radius still covers all."""
        nodes, group = np.unique(nodes, return_inverse=True)
        before, radii, held = self.balls(nodes)
        total = held + np.bincount(group, balls.weights).astype(np.float32)
        mean = sum_by(group, balls.centres * (balls.weights / total[group])[:, None], len(nodes))
        mean += before * (held / total)[:, None]
        values, scales = quantise(mean)
        after = values * scales[:, None]
        radii = np.where(held > 0, radii + lengths(after - before), 0)
        np.maximum.at(radii, group, balls.radii + lengths(balls.centres - after[group]))
        self.values[nodes], self.scales[nodes], self.weights[nodes] = values, scales, total
        self.lengths[nodes] = lengths(after)
        self.radii[nodes] = np.minimum(radii, self.lengths[nodes] + self.longest_key)
