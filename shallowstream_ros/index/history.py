"""One encoder's keys of one memory, searchable. A writer and a reader follow the store in the same way."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.flat import scan
from shallowstream_ros.index.index import Index
from shallowstream_ros.index.kernels import warm_up
from shallowstream_ros.index.saved import load_tree, save_tree
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import Codes, stored_keys
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store

Hits = list[tuple[int, float]]

_WORTH_SAVING = 256  # keyframes; fewer are grafted again in a moment
_STALE = 0.02  # the share of the keyframes that may change before the copy is saved again


class History:
    """It needs no model: `encoder` only names the keys, and probes are handed to it."""

    def __init__(self, store: Store, encoder: str, width: int, indexed: bool, device: torch.device) -> None:
        self._store = store
        self._encoder = encoder
        self._width = width
        self._indexed = indexed
        self._device = device
        self._index = Index(self.codes, width, device)
        self._mark: int | None = None
        self._open: dict[str, tuple[int, list[int]]] = {}  # each camera's last event, and its ungrafted ids
        self._unsaved = 0  # keyframes that have come or gone since the copy was saved
        self._has_copy = False
        self._without: tuple[object, set[int]] = (None, set())
        if indexed:
            if tree := load_tree(store, encoder):
                self._index.tree, self._has_copy = tree, True
            warm_up(device, width)
        self._known = set(self._index.tree.units.slots)
        self.catch_up(erase=not store.database.read_only)

    def __len__(self) -> int:
        return len(self._known)

    def __contains__(self, key: int) -> bool:
        return key in self._known

    def without(self, other: "History") -> set[int]:
        """Return the keyframes that have keys here and not there."""
        marks = (self._mark, other._mark)
        if self._without[0] != marks:
            self._without = marks, self._known - other._known
        return self._without[1]

    def catch_up(self, erase: bool = False) -> None:
        """Follow the store. With `erase`, what has gone leaves no trace in the tree."""
        mark, changed = self._store.changes(self._mark)
        if changed != []:
            present = self._store.keyed(self._encoder, changed)
            gone = (self._known if changed is None else self._known.intersection(changed)) - present
            new = present - self._known
            if erase:
                new |= self._index.tree.erase(gone) - gone
            self._index.remove(gone)
            self._add(self._store.events_of(new))
            self._known -= gone
            self._unsaved += len(gone) + len(new)
        self._mark = mark

    def forget(self) -> None:
        """Follow a store that has just forgotten something, which also erased the copy."""
        self.catch_up(erase=True)
        self._has_copy, self._unsaved = False, len(self)

    @property
    def busy(self) -> bool:
        """Whether `upkeep` has anything to do."""
        due = max(_WORTH_SAVING, _STALE * len(self)) if self._has_copy else 1
        return self._indexed and (self._index.busy or self._worth_saving(due))

    def upkeep(self) -> None:
        """Do a little of the tree's waiting work, or else save it."""
        if not self._index.upkeep():
            self.save()

    def save(self) -> None:
        if self._worth_saving(1):
            save_tree(self._store, self._encoder, self._index.tree)
            self._has_copy, self._unsaved = True, 0

    def codes(self, ids: Sequence[int]) -> Codes:
        return stored_keys(self._store, keys_table(self._encoder), ids, self._width)

    def scores(self, probe: Probe, ids: Sequence[int]) -> Steps[Tensor]:
        return scan(probe, ids, self.codes, self._device)

    def search(self, probe: Probe, count: int, budget: int, allowed: Collection[int] | None) -> Steps[Hits]:
        """Return the best ids among those allowed, with their scores, best first."""
        if self._indexed:
            only = None if allowed is None else np.fromiter(allowed, np.int64)
            return (yield from self._index.search(probe, count, budget, only))
        ids = sorted(self._known if allowed is None else self._known.intersection(allowed))
        best = (yield from self.scores(probe, ids)).topk(min(count, len(ids)))
        return list(zip([ids[place] for place in best.indices.tolist()], best.values.tolist(), strict=True))

    def _worth_saving(self, changes: float) -> bool:
        large = len(self._index.tree.units.slots) >= _WORTH_SAVING
        return large and self._unsaved >= changes and not self._store.database.read_only

    def _add(self, rows: list[tuple[int, int, str]]) -> None:
        ids = [key for key, _, _ in rows]
        self._known.update(ids)
        if self._indexed:
            self._index.add(ids)
            for key, event, camera in rows:
                last, members = self._open.get(camera, (0, []))
                if event != last:
                    self._index.close_event(members)
                    self._open[camera] = last, members = event, []
                members.append(key)
