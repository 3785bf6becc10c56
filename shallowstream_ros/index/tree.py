"""The index's hierarchy: coarse nodes hold fine nodes, which hold groups of keys. It is never rebuilt."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.index.groups import gather
from shallowstream_ros.index.nodes import Nodes
from shallowstream_ros.index.products import Floats, Ints, lengths, quantise
from shallowstream_ros.index.units import Units
from shallowstream_ros.store.codecs import Codes

_ROUTES = 2  # coarse nodes in which a new group looks for its fine node
_PURGED = 1024  # removed keyframes freed at a time
_THINNED = 16  # one fine node in this many should merge when their coarse node is thinned
_LEAST_TOLERANCE = 0.02


class Tree:
    """At most `capacity` fine nodes, and `fan_out` in a coarse one, once `rebalance` has caught up.

    Two things share a fine node if the squared error that this adds (Ward's cost) is within a tolerance,
    which rises while the tree is full. So what is seen often blurs first, and what is unusual last.
    """

    def __init__(self, width: int, capacity: int, fan_out: int) -> None:
        self.coarse = Nodes(width)
        self.fine = Nodes(width)
        self.children: dict[int, Ints] = {}  # fine nodes by coarse node, the longest unthinned first
        self.units = Units()
        self._capacity = capacity
        self._fan_out = fan_out
        self._tolerance = _LEAST_TOLERANCE

    def graft(self, ids: Sequence[int], codes: Codes) -> None:
        """Add one unit. Each group of its keys joins a fine node that is near enough, or founds one."""
        group, balls, longest = gather(codes)
        self.fine.longest_key = self.coarse.longest_key = max(self.fine.longest_key, longest)
        parents, nodes = self._route(balls.centres)
        novel = np.flatnonzero(nodes == 0)
        nodes[novel] = self.fine.take(len(novel))
        for parent in set(parents[novel].tolist()):
            born = nodes[novel[parents[novel] == parent]]
            self.children[parent] = np.concatenate([self.children.get(parent, born[:0]), born])
        self.fine.absorb(nodes, balls)
        self.coarse.absorb(parents, balls)
        self.units.insert(ids, codes.scales.numpy() != 0, group, nodes)
        if len(self.fine) < 0.9 * self._capacity:
            self._tolerance = max(_LEAST_TOLERANCE, 0.99 * self._tolerance)

    def rebalance(self) -> bool:
        """Free some removed keyframes, or split or thin one coarse node. False if none is needed."""
        if self.units.hidden:
            self._purge()
        elif overfull := [node for node, below in self.children.items() if len(below) > self._fan_out]:
            self._split(overfull[0])
        elif len(self.fine) > self._capacity:
            self._thin(next(iter(self.children)))
        else:
            return False
        return True

    def erase(self, ids: Iterable[int]) -> set[int]:
        """Take keyframes out, with the centroids made from them. Returns all that left, to be grafted again.

        A unit's keys are grouped together, so it leaves whole. Only a fine node that it shared with alike
        things of other units stays, as their mean.
        """
        units = self.units
        touched = np.unique(units.units[[units.slots[key] for key in ids if key in units.slots]])
        nodes = units.nodes[touched]
        parents = (
            [parent for parent, below in self.children.items() if np.isin(below, nodes).any()]
            if len(touched)
            else []
        )
        left: set[int] = set(units.ids[units.live & np.isin(units.units, touched)].tolist())
        for key in left:
            units.hide(key)
        while units.hidden:
            self._purge()
        for parent in self.children.keys() & parents:
            self._adopt(parent, self.children[parent])
        return left

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return all that `from_arrays` needs, with nothing in it of removed keyframes."""
        while self.units.hidden:
            self._purge()
        limits = [self._capacity, self._fan_out, self._tolerance, self.fine.longest_key]
        return {
            **{f"{part}.{name}": getattr(table, name)[:end] for part, table, name, end in self._columns()},
            "limits": np.array(limits),
            "parents": np.array(list(self.children), np.int64),
            "counts": np.array([len(below) for below in self.children.values()], np.int64),
            "children": np.concatenate([np.zeros(0, np.int64), *self.children.values()]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Tree":
        capacity, fan_out, tolerance, longest_key = arrays["limits"].tolist()
        tree = cls(arrays["fine.values"].shape[1], int(capacity), int(fan_out))
        for part, table, name, _ in tree._columns():
            setattr(table, name, arrays[f"{part}.{name}"])
        for level in (tree.coarse, tree.fine):
            level.restore(level.weights > 0)
            level.longest_key = longest_key
        tree.units.restore()
        below = np.split(arrays["children"], arrays["counts"].cumsum())
        tree.children = dict(zip(arrays["parents"].tolist(), below, strict=False))
        tree._tolerance = tolerance
        return tree

    def _columns(self) -> list[tuple[str, object, str, int]]:
        """Return each array's part, owner and name, and the number of its rows that have been used."""
        units = self.units
        tables: list[tuple[str, object, Sequence[str], int]] = [
            ("coarse", self.coarse, Nodes.COLUMNS, self.coarse.end),
            ("fine", self.fine, Nodes.COLUMNS, self.fine.end),
            ("slots", units, Units.BY_SLOT, units.slot_numbers.end),
            ("units", units, Units.BY_UNIT, units.unit_numbers.end),
        ]
        return [(part, table, name, end) for part, table, names, end in tables for name in names]

    def _route(self, centres: Floats) -> tuple[Ints, Ints]:
        """Return the coarse and fine node for each of [groups, width]; fine node 0 if none is near enough."""
        count = len(centres)
        if not self.children:
            return self.coarse.take(1).repeat(count), np.zeros(count, np.int64)
        values, scales = quantise(centres)
        tried = self._nearest_coarse(centres)[:, :_ROUTES].T.ravel()  # [routes * groups]
        found, costs = np.zeros_like(tried), np.zeros(len(tried), np.float32)
        squares = np.square(lengths(centres))
        for parent in set(tried.tolist()):
            places, below = np.flatnonzero(tried == parent), self.children[parent]
            asking, weights = places % count, self.fine.weights[below]
            distances = squares[asking, None] + np.square(self.fine.lengths[below])
            distances -= 2 * self.fine.dots(values[asking], scales[asking], below)
            distances *= weights / (weights + 1)
            found[places], costs[places] = below[distances.argmin(1)], distances.min(1)
        best = costs.reshape(-1, count).argmin(0) * count + np.arange(count)
        joins = costs[best] <= self._tolerance
        return np.where(joins, tried[best], tried[:count]), np.where(joins, found[best], 0)

    def _nearest_coarse(self, centres: Floats) -> Ints:
        """Return [centres, coarse nodes], by falling cosine."""
        coarse = self.coarse.used()
        alignment = self.coarse.dots(*quantise(centres), coarse) / (self.coarse.lengths[coarse] + 1e-9)
        return coarse[np.argsort(-alignment, axis=1)]

    def _split(self, parent: int) -> None:
        """Cut a coarse node in two by 2-means, leaving each side at least a quarter."""
        below = self.children[parent]
        points = self.fine.balls(below).centres / (self.fine.lengths[below, None] + 1e-9)
        points -= points.mean(0)
        axis, quarter = points[lengths(points).argmax()], max(1, len(below) // 4)
        for _ in range(6):
            along = np.einsum("ij,j->i", points, axis)
            order = along.argsort()
            cut = int(np.clip((along < 0).sum(), quarter, len(below) - quarter))
            axis = points[order[cut:]].mean(0) - points[order[:cut]].mean(0)
        self._adopt(parent, below[order[:cut]])
        self._adopt(int(self.coarse.take(1)[0]), below[order[cut:]])

    def _thin(self, parent: int) -> None:
        """Merge the cheapest pairs of one coarse node's children, and adjust the tolerance to suit."""
        below = self.children.pop(parent)
        if len(below) <= max(1, self._fan_out // 8) and self.children:  # too few to pair: join a neighbour
            centre = self.coarse.balls(np.array([parent])).centres
            self.coarse.give_back(np.array([parent]))
            parent = int(self._nearest_coarse(centre)[0, 0])
            below = np.concatenate([self.children.pop(parent), below])
        weights, squares = self.fine.weights[below], np.square(self.fine.lengths[below])
        dots = self.fine.dots(self.fine.values[below], self.fine.scales[below], below)
        costs = (squares[:, None] + squares - 2 * dots) / (1 / weights[:, None] + 1 / weights)
        costs = np.maximum(costs, costs.T)  # equal but for rounding, which could leave no mutual pair
        np.fill_diagonal(costs, np.inf)
        nearest, own = costs.argmin(1), np.arange(len(below))
        moved = (nearest[nearest] == own) & (nearest < own) & (costs.min(1) <= self._tolerance)
        if moved.any():
            sources, targets = below[moved], below[nearest[moved]]
            self.fine.absorb(targets, self.fine.balls(sources))
            self.fine.give_back(sources)
            numbers = np.arange(self.fine.end, dtype=np.int32)
            numbers[sources] = targets
            self.units.renumber(numbers)
        self._tolerance *= 1.01 if moved.sum() < len(below) / _THINNED else 0.99
        self._adopt(parent, below[~moved])

    def _purge(self) -> None:
        nodes, groups = np.unique(self.units.purge(_PURGED).astype(np.int64), return_counts=True)
        self.fine.weights[nodes] -= groups
        emptied = nodes[self.fine.weights[nodes] == 0]
        if not len(emptied):
            return
        self.fine.give_back(emptied)
        for parent, below in list(self.children.items()):
            self.children[parent] = below[self.fine.weights[below] > 0]
            if not len(self.children[parent]):
                del self.children[parent]
                self.coarse.give_back(np.array([parent]))

    def _adopt(self, parent: int, below: Ints) -> None:
        """Make these a coarse node's children, and fit it to them afresh."""
        self.children[parent] = below
        self.coarse.weights[parent] = 0
        self.coarse.absorb(np.full(len(below), parent), self.fine.balls(below))
