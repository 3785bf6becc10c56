"""Takes keyframes from the intake through the tower and the shallow layers into the history."""

import time
from collections.abc import Callable, Sequence

from torch import Tensor

from shallowstream_ros.index.history import History
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.picker import View
from shallowstream_ros.model.backbone import Backbone, Embedding
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Evidence

_GPU_BATCH = 8


class Indexer:
    def __init__(
        self,
        backbone: Backbone,
        shallow: Shallow,
        history: History,
        intake: Intake,
        on_keyframe: Callable[[Evidence], None],
    ) -> None:
        self._backbone = backbone
        self._shallow = shallow
        self._history = history
        self._intake = intake
        self._on_keyframe = on_keyframe
        self._batch = _GPU_BATCH if backbone.decoder.compute.device.type == "cuda" else 1

    def index_next(self, in_order: bool = False) -> Steps[None]:
        """Index one keyframe, or on a GPU one from each camera. Any that fail go back in their queue."""
        views = self._intake.take(self._batch, in_order)
        try:
            if views:
                yield from self._index(views)
        except (MemoryError, RuntimeError):
            self._batch = max(1, len(views) // 2)
            raise
        finally:
            for view in views:
                if not view.id:
                    self._intake.settle(view)

    def save_last_seen(self) -> None:
        self._intake.save_last_seen(self._history.store.extend)

    def compress(self) -> bool:
        """Take one step towards the size budget. Returns False if there was none to take."""
        return self._history.compress(round(self._intake.settings.max_size_mb * 2**20))

    def _index(self, views: Sequence[View]) -> Steps[None]:
        timed = self._intake.metrics.timed
        pixels = [
            self._backbone.prepare(view.picture) if view.pixels is None else view.pixels for view in views
        ]
        cameras = [view.arrival.frame.camera for view in views]
        embeddings = yield from timed("tower", self._backbone.encode(pixels, cameras))
        for view, camera, embedding in zip(views, cameras, embeddings, strict=True):
            states = yield from timed("shallow_prefill", self._shallow.frame(embedding, camera))
            if view.forgotten:
                continue
            start = time.perf_counter()
            stored = self._store(view, embedding, self._history.scorer.keys(states))
            self._intake.metrics.record("store", time.perf_counter() - start)
            self._on_keyframe(stored)
        while self.compress():
            yield

    def _store(self, view: View, embedding: Embedding, keys: Tensor) -> Evidence:
        epoch = view.arrival.epoch
        self.save_last_seen()
        epoch.run = epoch.run or self._history.store.open_run(
            epoch.source, epoch.number, epoch.first_stamp_ns
        )
        progress = (epoch.source, view.arrival.number)
        stored = self._history.add(
            view.describe(*epoch.run), embedding, keys, view.jpeg, view.fresh, progress
        )
        view.id, view.pixels = stored.id, None
        self._intake.settle(view, starts_event=stored.event == stored.id)
        return stored
