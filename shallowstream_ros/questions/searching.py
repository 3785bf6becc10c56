"""Serves a search: the quick ranking of frames, which the full model does not confirm."""

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.requests import MAX_RESULTS, Order, Search
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.retrieval.retriever import Retriever
from shallowstream_ros.retrieval.scoring import Scoring
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.types import SearchResult

DEFAULT_RESULTS = 8
_UNCONFIRMED = 1.0  # a search has no second opinion, so its bar is this much higher


class Searching:
    def __init__(
        self, store: Store, scoring: Scoring, retriever: Retriever, frames: Frames, places: Places
    ) -> None:
        self._places = places
        self._store = store
        self._scoring = scoring
        self._retriever = retriever
        self._frames = frames

    def search(
        self, search: Search, allowed: list[int] | None, budget: int, stopwatch: Stopwatch
    ) -> Steps[SearchResult]:
        store, retriever, count = self._store, self._retriever, search.max_results or DEFAULT_RESULTS
        if not store.cameras():
            raise EmptyError("the memory is empty: no frame has been indexed yet")
        nearest = search.order == Order.NEAREST
        order, wanted = (Order.LATEST, MAX_RESULTS) if nearest else (search.order, count)
        if search.text.strip():
            text = yield from self._scoring.read(search.text)
            stopwatch.lap("gate_ms")
            hits = yield from (retriever.rank if nearest else retriever.moments)(
                text, allowed, order, wanted, budget
            )
            evidence = yield from retriever.describe(hits, None if nearest else text)
            seen = max(
                (chance(self._scoring.seen_logit(hit.score) - _UNCONFIRMED) for hit in evidence), default=0.0
            )
        else:
            ids = store.ids() if allowed is None else allowed
            by_order = {Order.BEST: spread(ids, count), Order.LATEST: ids[::-1], Order.EARLIEST: ids}
            evidence = [keyframe.evidence() for keyframe in store.keyframes(by_order[order][:wanted])]
            seen = float(bool(evidence))
        if nearest:
            distance = self._places.distance_from(search.scope.near if search.scope.radius else None)
            evidence = sorted(evidence, key=lambda frame: distance(frame, None))[:count]
        stopwatch.lap("search_ms")
        shown = self._frames.with_images(evidence) if search.include_images else tuple(evidence)
        stopwatch.total("total_ms")
        return SearchResult(seen >= 0.5, seen, store.end()[1], shown, stopwatch.timing)
