"""From text to keyframes: the shallow pass, the search, and the order of the good matches."""

import math
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from shallowstream_ros.encoders.base import descriptors
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.encoders.shallow import Reading, ShallowEncoder
from shallowstream_ros.index.history import History, Hits
from shallowstream_ros.questions.selection import matching_region
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence

_GOOD = 0.9  # of the best score
_CHUNK = 32


class Retriever:
    """`allowed` is always the ids in the request's scope, oldest first, or None for all of them."""

    def __init__(self, store: Store, history: History, encoder: ShallowEncoder, profile: Profile) -> None:
        self._store = store
        self._history = history
        self._encoder = encoder
        self._profile = profile

    def read(self, text: str) -> Steps[Reading]:
        return self._encoder.read(text)

    def score(self, reading: Reading, key: int) -> Steps[float]:
        return float((yield from self._history.scores(reading.probe, [key]))[0])

    def descriptors(self, ids: Sequence[int]) -> Tensor:
        return descriptors(self._history.codes(ids).unpack())

    def seen_logit(self, score: float) -> float:
        return (score - self._profile.seen_score) / self._profile.seen_spread

    def rank(
        self,
        reading: Reading,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        good_share: float = _GOOD,
    ) -> Steps[Hits]:
        """Return the best hits; or, in order of time, the latest or earliest of the good ones."""
        probe = reading.probe
        if order == Order.BEST:
            return (yield from self._history.search(probe, count, budget, allowed))
        wide = max(count, budget or len(self._history))
        hits = yield from self._history.search(probe, wide, budget, allowed)
        floor = hits[0][1] - (1 - good_share) * abs(hits[0][1]) if hits else 0.0
        good: dict[int, float] = {}
        step = -1 if order == Order.LATEST else 1
        while new := {key: score for key, score in hits if score >= floor and key not in good}:
            good.update(new)
            if hits[-1][1] < floor or len(hits) < wide:
                break
            # There may be more good matches than one search returns: look again beyond those found.
            edge = self._store.in_order(good)[::step][:count][-1:]
            ids = (self._store.ids() if allowed is None else allowed)[::step]
            beyond = [
                key for key in ids[: ids.index(edge[0]) if edge and edge[0] in ids else 0] if key not in good
            ]
            hits = yield from self._history.search(probe, wide, budget, beyond)
        return [(key, good[key]) for key in self._store.in_order(good)[::step][:count]]

    def describe(self, hits: Hits, reading: Reading | None = None) -> Steps[list[Evidence]]:
        """Turn hits into evidence. With a reading, mark what matched in each."""
        scores, evidence = dict(hits), []
        for start in range(0, len(hits), _CHUNK):
            yield None
            for keyframe in self._store.keyframes([key for key, _ in hits[start : start + _CHUNK]]):
                found = keyframe.evidence(scores[keyframe.id])
                if reading:
                    keys = self._history.codes([found.id]).unpack()[0]
                    found = replace(found, region=matching_region(reading.probe, keys, keyframe.grid, found))
                evidence.append(found)
        kept = set(self._store.in_order(scores)) if len(hits) > _CHUNK else scores  # some may have gone since
        return [found for found in evidence if found.id in kept]


def chance(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
