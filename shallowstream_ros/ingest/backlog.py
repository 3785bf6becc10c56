"""The work on stored keyframes that can wait: their shallow prefill, and glances that they lack."""

from collections.abc import Callable, Sequence

from cachetools import FIFOCache

from shallowstream_ros.encoders.base import Encoded, Encoder
from shallowstream_ros.ingest.batch import BatchSize
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import backlog
from shallowstream_ros.store.codecs import blobs_of
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Picture

_KEPT_PICTURES = 8


class Backlog:
    """`on_keys` is called when keyframes have gained keys."""

    def __init__(self, store: Store, shallow: Encoder, batch: int, on_keys: Callable[[], None]) -> None:
        self._store = store
        self._shallow = shallow
        self._batch = BatchSize(batch)
        self._on_keys = on_keys
        self._pictures: FIFOCache[int, Picture] = FIFOCache(_KEPT_PICTURES)
        self._empty: set[bool] = set()  # the values of `distinct` for which nothing was found to wait

    def note(self, key: int, picture: Picture) -> None:
        """Take note of a new keyframe. If its turn comes soon, its own picture is better than its JPEG."""
        self._empty.clear()
        self._pictures[key] = picture

    def due(self, distinct: bool) -> bool:
        return distinct not in self._empty and False not in self._empty

    def prefill_next(self, distinct: bool, in_order: bool) -> Steps[None]:
        """Prefill a distinct view, or unless `distinct` is set any keyframe once there is none of those."""
        ids = (
            [] if in_order and not distinct else backlog.waiting(self._store, self._batch.now, True, in_order)
        )
        ids = ids or ([] if distinct else backlog.waiting(self._store, self._batch.now, False, in_order))
        if not ids:
            self._empty.add(distinct)
        # Out of order, a camera's last frame is no guide to its next, and is large to keep.
        for key, encoded in (yield from self._encode(ids, reuse=in_order)).items():
            self._keep(key, encoded)

    def prefill_one(self, key: int) -> Steps[None]:
        self._keep(key, (yield from self._encode([key], reuse=False))[key])

    def forget(self) -> None:
        self._pictures.clear()

    def _encode(self, ids: Sequence[int], reuse: bool) -> Steps[dict[int, Encoded | None]]:
        """A keyframe whose picture is damaged gives None."""
        pixels, cameras = {}, []
        for keyframe in self._store.keyframes(ids):
            picture = self._pictures.get(keyframe.id)
            if (picture := self._store.picture(keyframe.id) if picture is None else picture) is not None:
                pixels[keyframe.id] = self._shallow.prepare(picture)
                cameras.append(keyframe.camera)
        encoded = yield from self._batch.encode(self._shallow, list(pixels.values()), cameras * reuse)
        return {**dict.fromkeys(ids), **dict(zip(pixels, encoded, strict=True))}

    def _keep(self, key: int, encoded: Encoded | None) -> None:
        if encoded is None or encoded.embedding is None:
            backlog.give_up(self._store, key)
        elif backlog.stand_ins(self._store, [key]):  # it may have gone cold meanwhile
            self._store.attach(key, blobs_of(self._shallow.name, encoded), encoded.embedding.grid)
            self._on_keys()


class Backfill:
    """Gives glances, from their JPEGs, to keyframes that were indexed without. The newest go first."""

    def __init__(self, store: Store, glance: Encoder, batch: int, on_keys: Callable[[], None]) -> None:
        self._store = store
        self._glance = glance
        self._batch = BatchSize(batch)
        self._on_keys = on_keys
        done = store.keyed(glance.name).union(store.pending())  # the pending have a lane of their own
        self.waiting = [key for key in store.ids() if key not in done]

    def glance_next(self) -> Steps[None]:
        ids = self.waiting[-self._batch.now :]
        yield from self.glance_at(ids)
        del self.waiting[-len(ids) :]

    def glance_at(self, ids: Sequence[int]) -> Steps[None]:
        pictures = {kept.id: self._store.picture(kept.id) for kept in self._store.keyframes(ids)}
        pixels = {
            key: self._glance.prepare(picture) for key, picture in pictures.items() if picture is not None
        }
        encoded = yield from self._batch.encode(self._glance, list(pixels.values()), [])
        for key, glance in zip(pixels, encoded, strict=True):
            self._store.attach(key, blobs_of(self._glance.name, glance))
        for damaged in pictures.keys() - pixels.keys():
            backlog.give_up(self._store, damaged)
        self._on_keys()
