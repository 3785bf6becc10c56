"""Finds the keyframes that best match a question."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from shallowstream_ros.encoders.base import Probe
from shallowstream_ros.index.groups import same_view
from shallowstream_ros.index.kernels import FEWEST_KEYS, late_interaction
from shallowstream_ros.index.products import Floats, Ints
from shallowstream_ros.index.tree import Tree
from shallowstream_ros.index.walk import best_of, walk
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import Codes

_SMALL = 2  # budgets' worth of keyframes, up to which all are scored
_UNIT_FRAMES = 16
_GRAFT_VALUES = 1 << 21  # keys times width, for one call of `upkeep`
_SCORE_VALUES = 1 << 22  # the same, between two pauses of a search
_ECHO = 0.7  # the share of one keyframe's surprise that is expected of the rest of its event


class Index:
    """`load` reads keyframes' keys from the store, in the order asked for.

    `capacity` limits the fine nodes, and `fan_out` those in a coarse node.
    """

    def __init__(
        self,
        load: Callable[[Sequence[int]], Codes],
        width: int,
        device: torch.device,
        *,
        capacity: int = 65_536,
        fan_out: int = 256,
    ) -> None:
        self._load = load
        self._width = width
        self._device = device
        self.tree = Tree(width, capacity, fan_out)
        self._buffer: set[int] = set()  # added, and not yet grafted
        self._closed: deque[Sequence[int]] = deque()  # events that wait to be grafted
        self._grafted = False  # since the tree was last found to be in balance
        self._tokens = 64  # in the frames last read

    def __len__(self) -> int:
        return len(self._buffer) + len(self.tree.units.slots)

    @property
    def busy(self) -> bool:
        """Whether `upkeep` may have anything to do."""
        return bool(self._closed) or self._grafted or bool(self.tree.units.hidden)

    def add(self, ids: Iterable[int]) -> None:
        """Make keyframes searchable at once."""
        self._buffer.update(id for id in ids if id not in self.tree.units.slots)

    def close_event(self, ids: Sequence[int]) -> None:
        """Say that these added keyframes form a finished event, which `upkeep` may graft."""
        if ids:
            self._closed.append(tuple(ids))

    def remove(self, ids: Iterable[int]) -> None:
        """Hide keyframes at once; `upkeep` frees their space."""
        for id in ids:
            self._buffer.discard(id)
            self.tree.units.hide(id)

    def upkeep(self) -> bool:
        """Do one short piece of waiting work. Returns False if there was none."""
        if self.tree.rebalance():
            return True
        self._grafted = bool(self._closed)
        if not self._closed:
            return False
        event = self._closed[0]
        count = min(_UNIT_FRAMES, self._frames_in(_GRAFT_VALUES))
        rest = (*self._graft_some(sorted(self._buffer.intersection(event[:count]))), *event[count:])
        self._closed.popleft()  # only now, so that a failed read is tried again
        if rest:
            self._closed.appendleft(rest)
        return True

    def search(
        self, probe: Probe, count: int, budget: int, allowed: NDArray[np.int64] | None = None
    ) -> Steps[list[tuple[int, float]]]:
        """Return the best `count` of the `allowed` ids with their exact scores, best first.

        Keyframes not yet grafted are all scored. Of the others `budget` are (at least `count`), or all if 0.
        """
        units = self.tree.units
        ids = np.fromiter(self._buffer, np.int64, len(self._buffer))
        wanted = units.live
        if allowed is not None:
            ids = ids[np.isin(ids, allowed)]
            wanted = wanted & np.isin(units.ids, allowed)
        budget = budget and max(budget, count)
        if not budget or np.count_nonzero(wanted) <= _SMALL * budget:
            chosen = np.sort(units.ids[wanted])
            found = yield from self._score(probe, chosen)
        else:
            chosen, found = yield from self._explore(probe, budget, wanted)
        ids.sort()
        scores = np.concatenate([found, (yield from self._score(probe, ids))])
        ids = np.concatenate([chosen, ids])
        hits: list[tuple[int, float]] = []
        for place in np.lexsort((ids, -scores)):
            if len(hits) >= count or scores[place] == -np.inf:
                break
            if (id := int(ids[place])) in self._buffer or id in units.slots:  # or removed during a pause
                hits.append((id, float(scores[place])))
        return hits

    def _graft_some(self, ids: list[int]) -> list[int]:
        """Graft the first keyframes that show one view, drop those that have gone, and return the others."""
        if not ids:
            return []
        codes = self._read(ids)
        kept = np.flatnonzero(np.count_nonzero(codes.scales.numpy(), axis=1) >= FEWEST_KEYS).tolist()
        count = same_view(codes.select(kept)) if kept else 0
        if count:
            self.tree.graft([ids[at] for at in kept[:count]], codes.select(kept[:count]))
        rest = [ids[at] for at in kept[count:]]
        self._buffer.difference_update(set(ids).difference(rest))
        return rest

    def _explore(self, probe: Probe, budget: int, wanted: NDArray[np.bool_]) -> Steps[tuple[Ints, Floats]]:
        """Spend half the budget on one keyframe each of the best events, and the rest where that points."""
        slots, estimates = walk(self.tree, probe, budget, wanted)
        order = np.argsort(-estimates, kind="stable")
        slots, estimates = slots[order], estimates[order]
        ids, events = self.tree.units.ids[slots], self.tree.units.units[slots]  # slots may be reused
        _, firsts, event = np.unique(events, return_index=True, return_inverse=True)
        scouts = np.sort(firsts)[: budget // 2]
        scouted = yield from self._score(probe, ids[scouts])
        present = scouts[scouted > -np.inf]
        if len(present):
            surprise = scouted[scouted > -np.inf] - estimates[present]
            correction = np.zeros(len(firsts), np.float32)
            correction[event[present]] = _ECHO * (surprise - surprise.mean())
            estimates += correction[event]
        others = np.delete(np.arange(len(ids)), scouts)
        rest = ids[others[best_of(estimates[others], budget - len(scouts))]]
        scores = yield from self._score(probe, rest)
        return np.concatenate([ids[scouts], rest]), np.concatenate([scouted, scores])

    def _score(self, probe: Probe, ids: Ints) -> Steps[Floats]:
        scores = np.empty(len(ids), np.float32)
        start = 0
        while start < len(ids):
            part = slice(start, start + self._frames_in(_SCORE_VALUES))
            scores[part] = late_interaction(probe, self._read(ids[part].tolist()), self._device).numpy()
            start = part.stop
            yield None
        return scores

    def _read(self, ids: Sequence[int]) -> Codes:
        codes = self._load(ids)
        self._tokens = max(codes.scales.shape[1], 16)
        return codes

    def _frames_in(self, values: int) -> int:
        return max(1, values // (self._tokens * self._width))
