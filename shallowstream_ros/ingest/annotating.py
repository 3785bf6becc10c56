"""Hands each stored keyframe to the annotators once, at its full size if that is still at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from cachetools import FIFOCache

from shallowstream_ros.ingest.locating import Locator
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Detection, Frame, Picture

_KEPT_PICTURES = 16


@dataclass(frozen=True)
class Capture:
    """What a camera gave for a keyframe."""

    picture: Picture
    """Upright."""
    detections: Sequence[Detection] | None = None
    """From the robot's own detector, if that looked at it."""


class Annotator(Protocol):
    def annotate(self, keyframe: Keyframe, capture: Capture) -> Steps[None]:
        """Store the keyframe's observations. The work may be dropped at any step, and begun again."""

    def has_chores(self) -> bool:
        """Tell whether it has work on keyframes that it has been given already."""

    def do_chore(self) -> Steps[None]: ...

    def forget(self) -> None:
        """Keep nothing of the keyframes so far."""


class Annotating:
    """Keyframes go in order, but those from before the memory was opened go last."""

    def __init__(self, store: Store, locator: Locator, annotators: Sequence[Annotator]) -> None:
        self._store = store
        self._locator = locator
        self._annotators = annotators
        self._last_old: int = store.database.rows("SELECT coalesce(max(id), 0) FROM keyframes")[0][0]
        self._held: FIFOCache[int, tuple[Picture, Frame]] = FIFOCache(_KEPT_PICTURES)

    def note(self, key: int, picture: Picture, frame: Frame) -> None:
        """Take note of a new keyframe. The frame is kept for its detections, which may come after it."""
        if self._annotators:
            self._held[key] = picture, replace(frame, image=np.empty((0, 0, 3), np.uint8))

    def due(self) -> bool:
        if any(annotator.has_chores() for annotator in self._annotators):
            return True
        key = self._next()
        return key is not None and not self._locator.awaits(key)

    def is_new(self, key: int) -> bool:
        """Tell whether a keyframe has come since the memory was opened."""
        return key > self._last_old

    def first_new(self) -> int | None:
        """Return the first keyframe that has come since the memory was opened, and still waits."""
        return self._first_after(self._last_old)

    def annotate_next(self) -> Steps[None]:
        for annotator in self._annotators:
            if annotator.has_chores():
                return (yield from annotator.do_chore())
        if (key := self._next()) is None:
            return
        if capture := self._capture(key):
            for annotator in self._annotators:
                for keyframe in self._store.keyframes([key]):
                    yield from annotator.annotate(keyframe, capture)
        with self._store.database.transaction() as sql:
            sql.execute("DELETE FROM unannotated WHERE id = ?", (key,))
        self._held.pop(key, None)

    def forget(self) -> None:
        self._held.clear()
        for annotator in self._annotators:
            annotator.forget()

    def _next(self) -> int | None:
        return self.first_new() or self._first_after(0)

    def _first_after(self, key: int) -> int | None:
        if not self._annotators:
            return None
        rows = self._store.database.rows("SELECT id FROM unannotated WHERE id > ? ORDER BY id LIMIT 1", key)
        return rows[0][0] if rows else None

    def _capture(self, key: int) -> Capture | None:
        if key in self._held:
            picture, frame = self._held[key]
            return Capture(picture, frame.detections() if callable(frame.detections) else frame.detections)
        stored = self._store.picture(key)
        return None if stored is None else Capture(stored)
