"""Gathers the other frames that may help with a question, once its best frame is known."""

from collections.abc import Sequence

from shallowstream_ros.index.history import Hits
from shallowstream_ros.retrieval.retriever import Retriever
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.retrieval.selection import diverse
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence

_POOL = 16
_PASSED_OVER = 0.5  # a hit that leads the best frame by this logit failed its look, or is from the wrong time


class Gatherer:
    def __init__(self, store: Store, scoring: Scoring, retriever: Retriever) -> None:
        self._store = store
        self._scoring = scoring
        self._retriever = retriever

    def gather(
        self,
        best: Evidence,
        text: Text | None,
        hits: Hits,
        side: str,
        allowed: Sequence[int] | None,
        count: int,
        patient: bool,
    ) -> Steps[list[Evidence]]:
        """Return up to `count` frames: the best, its neighbour on the `side` asked about, and unlike hits.

        Frames after the first add little to an answer, so only a `patient` caller waits for their towers.
        """
        hits = hits[: max(_POOL, 2 * count)]
        prefilled = self._store.embedded(key for key, _ in hits)
        pool = {best.id: best.score} | {key: score for key, score in hits if patient or key in prefilled}
        lead = self._scoring.seen_logit(max(pool.values())) - self._scoring.seen_logit(best.score)
        if lead > _PASSED_OVER and not patient:
            same_event = {k.id for k in self._store.keyframes(list(pool)) if k.event == best.event}
            pool = {key: score for key, score in pool.items() if key in same_event or key == best.id}
        ids = list(pool)
        places = diverse(list(pool.values()), self._scoring.descriptors(ids), count, self._scoring.diversity)
        chosen = [ids[at] for at in places]

        others: dict[int, float] = {}
        neighbour = self._store.neighbour(best, later=side == "after") if side else None
        if neighbour and (allowed is None or neighbour in allowed):
            others[neighbour] = 0.0
        others |= {key: pool[key] for key in chosen[1:]}
        described = yield from self._retriever.describe(list(others.items())[: count - 1], text)
        return [best, *described]
