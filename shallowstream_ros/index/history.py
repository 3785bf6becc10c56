"""The store and the index, kept in step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from shallowstream_ros.encoders.shallow import Scorer
from shallowstream_ros.index.index import Index
from shallowstream_ros.index.kernels import Probe, warm_up
from shallowstream_ros.ingest.events import OpenEvent
from shallowstream_ros.model.backbone import Embedding
from shallowstream_ros.requests import Scope
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import Codes, decode_keys, encode_embedding, encode_keys
from shallowstream_ros.store.retention import Compressor
from shallowstream_ros.store.store import Blob, Keyframe, Store
from shallowstream_ros.types import Evidence


class History:
    """Everything that has been indexed."""

    def __init__(self, store: Store, scorer: Scorer, unrelated: float, device: torch.device) -> None:
        self.store = store
        self.scorer = scorer
        self._unrelated = unrelated
        self._index = Index(self.codes, scorer.width, device)
        self._compressor = Compressor(store)
        self._events: dict[str, OpenEvent] = {}
        self._known: set[int] = set()
        self.refresh()
        if scorer.indexed:
            warm_up(device, scorer.width)

    def __len__(self) -> int:
        return len(self._known)

    def ids(self) -> list[int]:
        return sorted(self._known)

    def refresh(self) -> None:
        """Catch up with a store that another process, or a fault, has changed."""
        events = self.store.events()
        self._drop(list(self._known.difference(*events)))
        for event in events:
            if new := [key for key in event if key not in self._known]:
                self._known.update(new)
                self._index.add(new)
                self._index.close_event(new)

    def add(
        self,
        seen: Evidence,
        embedding: Embedding,
        keys: Tensor,
        jpeg: bytes,
        fresh: bool,
        progress: tuple[str, int],
    ) -> Evidence:
        """Store a keyframe and make it searchable. `fresh` says that a gap or a new run comes before it."""
        old = self._events.get(seen.camera, OpenEvent())
        event = OpenEvent() if fresh else old
        novelty = event.novelty(keys)
        if event.ends_before(keys, self._unrelated):
            event = OpenEvent()
        seen = replace(seen, event=event.ids[0] if event.ids else 0)
        blobs: dict[Blob, bytes] = {
            "keys": encode_keys(keys),
            "embeddings": encode_embedding(embedding.tokens),
            "images": jpeg,
        }
        new = self.store.add(Keyframe(seen, embedding.grid, novelty), blobs, *progress)
        self._known.add(new)
        self._index.add([new])
        if event is not old and (closed := [key for key in old.ids if key in self._known]):
            self._index.close_event(closed)
        self._events[seen.camera] = OpenEvent([*event.ids, new], keys)
        return replace(seen, id=new, event=seen.event or new)

    def forget(self, scope: Scope, everything: bool, map_frame: str) -> list[int]:
        try:
            return self.store.forget(scope, everything, map_frame)
        finally:
            self.refresh()

    def compress(self, budget: int) -> bool:
        """Take one step towards the size budget. Returns False if there was none to take."""
        removed = self._compressor.step(budget)
        self._drop(removed or [])
        return removed is not None

    def upkeep(self) -> bool:
        """Do a little of the index's waiting work. Returns False if there was none."""
        return self.scorer.indexed and self._index.upkeep()

    def codes(self, ids: Sequence[int]) -> Codes:
        stored = self.store.blobs("keys", ids)
        blank = bytes(4 * (4 + self.scorer.width // 2))  # a few padding tokens, for a keyframe that has gone
        return decode_keys([stored.get(key, blank) for key in ids], self.scorer.width)

    def search(
        self, probe: Probe, count: int, budget: int, allowed: Sequence[int] | None
    ) -> Steps[list[tuple[int, float]]]:
        """Return the best ids among those allowed, with their scores, best first."""
        if self.scorer.indexed:
            only = None if allowed is None else np.array(allowed, np.int64)
            return (yield from self._index.search(probe, count, budget, only))
        ids = self.ids() if allowed is None else allowed
        best = (yield from self.scorer.scan(probe, ids, self.codes)).topk(min(count, len(ids)))
        return [
            (ids[place], score)
            for place, score in zip(best.indices.tolist(), best.values.tolist(), strict=True)
        ]

    def _drop(self, ids: list[int]) -> None:
        if ids:
            self._known.difference_update(ids)
            self._index.remove(ids)
            for event in self._events.values():
                if event.ids and event.ids[-1] in ids:
                    event.last_keys = None
