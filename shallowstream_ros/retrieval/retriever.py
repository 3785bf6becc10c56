"""From scores to evidence: distinct moments, in the order asked for."""

from collections.abc import Sequence

from shallowstream_ros.index.history import Hits
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.retrieval.selection import distinct_first
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence

_GOOD = 0.9  # of the best score
_CHUNK = 32
_SPARE = 56  # hits beyond those asked for, among which to find other moments


class Retriever:
    """`allowed` is always the ids in the request's scope, oldest first, or None for all of them."""

    def __init__(self, store: Store, scoring: Scoring) -> None:
        self._store = store
        self._scoring = scoring

    def moments(
        self, text: Text, allowed: Sequence[int] | None, order: Order, count: int, budget: int
    ) -> Steps[Hits]:
        """Like `rank`, but a second frame of one moment comes only if there is no other moment left."""
        hits = yield from self.rank(text, allowed, order, count + _SPARE, budget)
        if not self._scoring.diversity:
            return hits[:count]
        scores, keyframes = dict(hits), self._store.keyframes([key for key, _ in hits])
        chosen = distinct_first(keyframes, self._scoring.descriptors, self._scoring.profile.unrelated, count)
        return [(key, scores[key]) for key in (chosen if order == Order.BEST else scores) if key in chosen]

    def rank(
        self,
        text: Text,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        good_share: float = _GOOD,
    ) -> Steps[Hits]:
        """Return the best hits; or, in order of time, the latest or earliest of the good ones."""
        if order == Order.BEST:
            return (yield from self._scoring.search(text, count, budget, allowed))
        wide = max(count, budget or len(self._store.ids()))
        hits = yield from self._scoring.search(text, wide, budget, allowed)
        if not hits:
            return []
        least = hits[0][1] - (1 - good_share) * abs(hits[0][1])
        good = {key: score for key, score in hits if score >= least}
        step = -1 if order == Order.LATEST else 1

        # A search that comes back full of good matches may have left some out. The scope is then halved
        # until each part's search has room, starting at the wanted end and stopping once there are enough.
        parts = [(self._store.ids() if allowed is None else allowed)[::step]] if len(good) >= wide else []
        certain = 0  # good matches in the parts that have been searched in full
        while parts and certain < count:
            part = parts.pop()
            hits = yield from self._scoring.search(text, wide, budget, part)
            found = {key: score for key, score in hits if score >= least}
            good = found | good
            if len(found) >= wide and len(part) > wide:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                certain += len(found)
        return [(key, good[key]) for key in self._store.in_order(good)[::step][:count]]

    def describe(self, hits: Hits, text: Text | None = None) -> Steps[list[Evidence]]:
        """Turn hits into evidence. With a text, mark what matched in each."""
        scores, evidence = dict(hits), []
        for start in range(0, len(hits), _CHUNK):
            yield None
            for keyframe in self._store.keyframes([key for key, _ in hits[start : start + _CHUNK]]):
                found = keyframe.evidence(scores[keyframe.id])
                evidence.append(self._scoring.marked(text, found) if text else found)
        kept = set(self._store.in_order(scores))  # some may have been forgotten during a pause
        return [found for found in evidence if found.id in kept]
