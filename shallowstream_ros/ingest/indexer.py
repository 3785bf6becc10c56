"""Takes keyframes from the intake, through the encoder, into the store."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from shallowstream_ros.encoders.base import Encoded, Encoder
from shallowstream_ros.ingest.batch import BatchSize
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.clock import Stretch
from shallowstream_ros.ingest.events import Events
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.locating import Locator
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import blobs_of
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Prefill, Progress, Store

_SAME_VIEW = 0.9  # the cosine of two glances from which one's prefill can stand for both


class Indexer:
    def __init__(
        self,
        encoder: Encoder,
        store: Store,
        intake: Intake,
        timeline: Timeline,
        locator: Locator,
        metrics: Metrics,
        batch: int,
        batch_when_behind: bool = False,
    ) -> None:
        self.batch = BatchSize(batch)
        self._locator = locator
        self._only_when_behind = batch_when_behind
        self._encoder = encoder
        self._store = store
        self._intake = intake
        self._timeline = timeline
        self._metrics = metrics
        self._events = Events(encoder.unrelated)
        self._views: WeakKeyDictionary[Stretch, tuple[int, Tensor]] = WeakKeyDictionary()  # the last distinct

    def index_next(
        self, source: str, in_order: bool, on_keyframe: Callable[[Keyframe, Candidate], None]
    ) -> Steps[None]:
        """Index one keyframe, or a batch of one from each camera. Any that fail go back in their queue."""
        cameras = [candidate.frame.camera for candidate in self._intake.waiting()]
        # On a CPU a batch gives up patch reuse, so it is for when some camera has a second keyframe waiting.
        alone = self._only_when_behind and (in_order or len(set(cameras)) == len(cameras))
        taken = self._intake.take(1 if alone else self.batch.now, in_order)
        try:
            for candidate, encoded in zip(taken, (yield from self._encode(taken)), strict=True):
                if not candidate.forgotten:
                    on_keyframe(self._add(candidate, encoded, source, not in_order), candidate)
        finally:
            for candidate in taken:
                if not candidate.id:
                    self._intake.give_back(candidate)

    def forget(self, ids: Collection[int]) -> None:
        self._events.forget(ids)
        self._views.clear()
        self._locator.forget()

    def _encode(self, taken: Sequence[Candidate]) -> Steps[list[Encoded]]:
        pixels = [self._encoder.prepare(c.picture) if c.pixels is None else c.pixels for c in taken]
        return self.batch.encode(self._encoder, pixels, [c.frame.camera for c in taken])

    def _prefill(self, stretch: Stretch, summary: Tensor) -> Prefill:
        key, last = self._views.get(stretch, (0, torch.zeros_like(summary)))
        cosine = float(summary @ last)
        return Prefill(novelty=1 - cosine, stand_in=key if cosine >= _SAME_VIEW else 0)

    def _add(self, candidate: Candidate, encoded: Encoded, source: str, live: bool) -> Keyframe:
        start, stretch = time.perf_counter(), candidate.moment.stretch
        self._timeline.update()
        event, novelty = self._events.judge(stretch, encoded.keys)
        whereabouts = self._locator.find(candidate)
        keyframe = self._timeline.place(candidate, whereabouts, source)
        grid = encoded.embedding.grid if encoded.embedding else (0, 0)
        keyframe = replace(keyframe, event=event, novelty=novelty, grid=grid)
        blobs = {**blobs_of(self._encoder.name, encoded), **whereabouts.blobs(), "images": candidate.jpeg}
        prefill = None if encoded.summary is None else self._prefill(stretch, encoded.summary)
        recording = candidate.moment.clock.recording
        progress = (
            Progress(recording, candidate.number, self._intake.digests(candidate)) if recording else None
        )
        new = self._store.add(keyframe, blobs, progress, prefill)
        if prefill and not prefill.stand_in and encoded.summary is not None:
            self._views[stretch] = new, encoded.summary
        candidate.id, candidate.pixels = new, None
        self._intake.give_back(candidate, starts_event=not event)
        self._events.add(stretch, new, event, encoded.keys)
        self._timeline.stored(candidate, keyframe)
        self._locator.stored(candidate, replace(keyframe, id=new), whereabouts, live)
        self._metrics.record("store", time.perf_counter() - start)
        self._metrics.record("searchable", time.monotonic() - candidate.arrived)
        return replace(keyframe, id=new, event=event or new)
