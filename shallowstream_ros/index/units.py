"""The grafted keyframes. A unit is a run of one event that shows one view; its keys are put in groups."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.index.groups import GROUPS
from shallowstream_ros.index.nodes import RowNumbers, grown
from shallowstream_ros.index.products import Ints

_PADDING = GROUPS  # the group of a padding token, whose node is always 0


class Units:
    """A keyframe has a slot. Removal hides it at once, and `purge` later frees the slot for another."""

    BY_SLOT = ("ids", "live", "units", "groups")
    BY_UNIT = ("sizes", "nodes")

    def __init__(self) -> None:
        self.slots: dict[int, int] = {}  # by keyframe id
        self.slot_numbers = RowNumbers()
        self.ids: Ints = np.zeros(1, np.int64)  # by slot, like the next three
        self.live: NDArray[np.bool_] = np.zeros(1, np.bool_)
        self.units: Ints = np.zeros(1, np.int64)
        self.groups: NDArray[np.uint8] = np.zeros((1, 0), np.uint8)  # [slots, tokens]
        self.unit_numbers = RowNumbers()
        self.sizes: Ints = np.zeros(1, np.int64)  # slots in each unit
        self.nodes: NDArray[np.int32] = np.zeros((1, GROUPS + 1), np.int32)  # each group's fine node, or 0
        self.hidden: list[int] = []

    def insert(self, ids: Sequence[int], real: NDArray[np.bool_], group: Ints, nodes: Ints) -> None:
        """Record a unit: which of [frames, tokens] are keys, each key's group, and each group's fine node."""
        (unit,) = self.unit_numbers.take(1)
        end = self.unit_numbers.end
        self.sizes, self.nodes = grown(self.sizes, end), grown(self.nodes, end)
        self.sizes[unit], self.nodes[unit, : len(nodes)] = len(ids), nodes

        slots = self.slot_numbers.take(len(ids))
        end = self.slot_numbers.end
        if (wider := real.shape[1] - self.groups.shape[1]) > 0:
            self.groups = np.pad(self.groups, ((0, 0), (0, wider)), constant_values=_PADDING)
        self.ids, self.live = grown(self.ids, end), grown(self.live, end)
        self.units, self.groups = grown(self.units, end), grown(self.groups, end)
        self.ids[slots], self.live[slots], self.units[slots] = ids, True, unit
        self.groups[slots] = _PADDING
        frame, token = real.nonzero()
        self.groups[slots[frame], token] = group
        self.slots.update(zip(ids, slots.tolist(), strict=True))

    def nodes_of(self, slots: Ints) -> NDArray[np.int32]:
        """Return the fine node of each key, [slots, tokens], with 0 for padding."""
        places = self.units[slots, None] * (GROUPS + 1) + self.groups[slots]
        nodes: NDArray[np.int32] = self.nodes.take(places)
        return nodes

    def renumber(self, numbers: NDArray[np.int32]) -> None:
        """Move the groups of each fine node n to `numbers[n]`."""
        end = self.unit_numbers.end
        self.nodes[:end] = numbers.take(self.nodes[:end])

    def restore(self) -> None:
        """Work out the rest from the arrays, once those have been loaded. No slot is hidden."""
        self.slot_numbers.restore(self.live)
        self.unit_numbers.restore(self.sizes > 0)
        self.slots = dict(zip(self.ids[self.live].tolist(), np.flatnonzero(self.live).tolist(), strict=True))

    def hide(self, id: int) -> None:
        if (slot := self.slots.pop(id, None)) is not None:
            self.live[slot] = False
            self.hidden.append(slot)

    def purge(self, count: int) -> NDArray[np.int32]:
        """Free some hidden slots. Returns the fine node of each group of the units that this emptied."""
        slots = np.array(self.hidden[-count:])
        del self.hidden[-count:]
        self.slot_numbers.give_back(slots)
        self.ids[slots] = self.groups[slots] = 0
        units, gone = np.unique(self.units[slots], return_counts=True)
        self.sizes[units] -= gone
        emptied = units[self.sizes[units] == 0]
        self.unit_numbers.give_back(emptied)
        nodes = self.nodes[emptied]
        self.nodes[emptied] = 0
        used: NDArray[np.int32] = nodes[nodes > 0]
        return used
