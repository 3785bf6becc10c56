"""Hands each stored keyframe to the annotators once, at its full size if that is still at hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from cachetools import FIFOCache

from shallowstream_ros.ingest.locating import Locator
from shallowstream_ros.steps import Steps
from shallowstream_ros.store import backlog
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.tracks import is_settled
from shallowstream_ros.types import Detection, Frame, Picture

_HELD_BYTES = 96 * 2**20  # of pictures at their full size: 35 of 1280 by 720


@dataclass(frozen=True)
class Capture:
    """What a camera gave for a keyframe."""

    picture: Picture
    """Upright."""
    detections: Sequence[Detection] | None = None
    """From the robot's own detector, if that looked at it."""


class Annotator(Protocol):
    def annotate(self, keyframe: Keyframe, capture: Capture) -> Steps[None]:
        """Store what the keyframe shows. The work may be dropped at any step, and begun again.

        It is given a keyframe a second time if its view turns out to last.
        """

    def forget(self) -> None:
        """Keep nothing of the keyframes so far."""


class Novelty:
    """What each camera's keyframes have added since some dear work was last done on one."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[Keyframe, float]] = {}

    def up_to(self, keyframe: Keyframe) -> float:
        """A new run or a new event is wholly new."""
        last, total = self._sums.get(keyframe.camera, (None, 0.0))
        if last is None or last.id != keyframe.id:
            is_new = last is None or last.run != keyframe.run
            total += math.inf if is_new else max(keyframe.novelty, float(keyframe.event == keyframe.id))
            self._sums[keyframe.camera] = keyframe, total
        return total

    def spend(self, keyframe: Keyframe) -> None:
        self._sums[keyframe.camera] = keyframe, 0.0

    def forget(self) -> None:
        self._sums.clear()


class Annotating:
    """Keyframes go in order, but those from before the memory was opened go last."""

    def __init__(self, store: Store, locator: Locator, annotators: Sequence[Annotator]) -> None:
        self._store = store
        self._locator = locator
        self._annotators = annotators
        self._last_old = backlog.last_id(store)
        self._held: FIFOCache[int, tuple[Picture, Frame]] = FIFOCache(
            _HELD_BYTES, lambda held: held[0].nbytes
        )
        self._unsettled: dict[str, tuple[int, Capture]] = {}  # each camera's last, until its view has lasted

    def note(self, key: int, picture: Picture, frame: Frame) -> None:
        """Take note of a new keyframe. The frame is kept for its detections, which may come after it."""
        if self._annotators and picture.nbytes <= _HELD_BYTES:
            self._held[key] = picture, replace(frame, image=np.empty((0, 0, 3), np.uint8), depth=None)

    def due(self) -> bool:
        key = self._next()
        return bool(self._newly_settled()) or (key is not None and not self._locator.awaits(key))

    def is_new(self, key: int) -> bool:
        """Tell whether a keyframe has come since the memory was opened."""
        return key > self._last_old

    def first_new(self) -> int | None:
        """Return the first keyframe that has come since the memory was opened, and still waits."""
        return self._first_after(self._last_old)

    def annotate_next(self) -> Steps[None]:
        if settled := self._newly_settled():
            yield from self._annotate(*self._unsettled[settled.camera])
            self._unsettled.pop(settled.camera, None)
        elif key := self._next():
            if capture := self._capture(key):
                yield from self._annotate(key, capture)
            backlog.note_annotated(self._store, key)
            self._held.pop(key, None)

    def forget(self) -> None:
        self._held.clear()
        self._unsettled.clear()
        for annotator in self._annotators:
            annotator.forget()

    def _annotate(self, key: int, capture: Capture) -> Steps[None]:
        for keyframe in self._store.keyframes([key]):
            for annotator in self._annotators:
                yield from annotator.annotate(keyframe, capture)
            if is_settled(keyframe):
                self._unsettled.pop(keyframe.camera, None)
            else:
                self._unsettled[keyframe.camera] = key, capture

    def _newly_settled(self) -> Keyframe | None:
        ids = [key for key, _ in self._unsettled.values()]
        return next(filter(is_settled, self._store.keyframes(ids)), None) if ids else None

    def _next(self) -> int | None:
        return self.first_new() or self._first_after(0)

    def _first_after(self, key: int) -> int | None:
        return backlog.first_unannotated(self._store, key) if self._annotators else None

    def _capture(self, key: int) -> Capture | None:
        if key in self._held:
            picture, frame = self._held[key]
            return Capture(picture, frame.detections() if callable(frame.detections) else frame.detections)
        stored = self._store.picture(key)
        return None if stored is None else Capture(stored)
