"""Takes keyframes from the intake, through the encoder, into the store."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from shallowstream_ros.encoders.base import Encoded, Encoder
from shallowstream_ros.faults import Faults, out_of_memory
from shallowstream_ros.ingest.candidate import Candidate
from shallowstream_ros.ingest.events import Events
from shallowstream_ros.ingest.intake import Intake
from shallowstream_ros.ingest.picking import pose_of
from shallowstream_ros.ingest.timeline import Timeline
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.codecs import encode_embedding, encode_keys
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.schema import keys_table
from shallowstream_ros.store.store import Store

_RECOVERY = 32  # batches that must fit before a batch size that ran out of memory is tried again


class BatchSize:
    """Halves when memory runs out, and grows back when that has stopped."""

    def __init__(self, most: int) -> None:
        self.now = self._most = most
        self._fitted = 0

    def failed(self, error: Exception, size: int) -> None:
        if out_of_memory(error):
            self.now, self._fitted = max(1, size // 2), 0

    def fitted(self) -> None:
        self._fitted += 1
        if self._fitted >= _RECOVERY:
            self.now, self._fitted = min(2 * self.now, self._most), 0


class Indexer:
    def __init__(
        self,
        encoder: Encoder,
        store: Store,
        intake: Intake,
        timeline: Timeline,
        metrics: Metrics,
        faults: Faults,
        batch: int,
    ) -> None:
        self.batch = BatchSize(batch)
        self._encoder = encoder
        self._store = store
        self._intake = intake
        self._timeline = timeline
        self._metrics = metrics
        self._faults = faults
        self._events = Events(encoder.unrelated)

    def index_next(self, source: str, in_order: bool, on_keyframe: Callable[[Keyframe], None]) -> Steps[None]:
        """Index one keyframe, or on a GPU one from each camera. Any that fail go back in their queue."""
        taken = self._intake.take(self.batch.now, in_order)
        try:
            for candidate, encoded in zip(taken, (yield from self._encode(taken)), strict=True):
                if not candidate.forgotten:
                    on_keyframe(self._add(candidate, encoded, source))
        finally:
            for candidate in taken:
                if not candidate.id:
                    self._intake.give_back(candidate)

    def forget(self, ids: Collection[int]) -> None:
        self._events.forget(ids)

    def _encode(self, taken: Sequence[Candidate]) -> Steps[list[Encoded]]:
        if not taken:
            return []
        pixels = [self._encoder.prepare(c.picture) if c.pixels is None else c.pixels for c in taken]
        try:
            encoded = yield from self._encoder.encode(pixels, [c.frame.camera for c in taken])
        except Exception as error:
            self.batch.failed(error, len(taken))
            raise
        self.batch.fitted()
        return encoded

    def _add(self, candidate: Candidate, encoded: Encoded, source: str) -> Keyframe:
        start, stretch = time.perf_counter(), candidate.moment.stretch
        self._timeline.update()
        event, novelty = self._events.judge(stretch, encoded.keys)
        keyframe = self._timeline.place(candidate, pose_of(candidate, self._faults), source)
        keyframe = replace(keyframe, event=event, novelty=novelty)
        blobs = {keys_table(self._encoder.name): encode_keys(encoded.keys), "images": candidate.jpeg}
        if embedding := encoded.embedding:
            keyframe = replace(keyframe, grid=embedding.grid)
            blobs["embeddings"] = encode_embedding(embedding.tokens)
        new = self._store.add(keyframe, blobs, candidate.moment.clock.recording, candidate.number)
        candidate.id, candidate.pixels = new, None
        self._intake.give_back(candidate, starts_event=not event)
        self._events.add(stretch, new, event, encoded.keys)
        self._timeline.stored(candidate, keyframe)
        self._metrics.record("store", time.perf_counter() - start)
        return replace(keyframe, id=new, event=event or new)
