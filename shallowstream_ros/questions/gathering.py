"""Gathers the evidence for a question about the past."""

from collections.abc import Sequence
from itertools import groupby, islice

from shallowstream_ros.index.history import Hits
from shallowstream_ros.questions.answerer import Answerer
from shallowstream_ros.questions.retrieval import Retriever
from shallowstream_ros.questions.scoring import Scoring, Text
from shallowstream_ros.questions.selection import diverse, spread
from shallowstream_ros.questions.wording import Wording
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence

POOL = 16
_POSSIBLE = 0.75  # of the best score: a sighting that is worth the full model's look
_MOST_SIGHTINGS = 4
_AS_CONVINCING = 1.5  # how far a sighting's logit may fall below the best one's
_CERTAIN = 6.0
_AS_GOOD = 0.25  # in the logit of `seen`


class Gatherer:
    """`allowed` and `budget` are as for `Retriever`."""

    def __init__(self, store: Store, scoring: Scoring, retriever: Retriever, answerer: Answerer) -> None:
        self._store = store
        self._scoring = scoring
        self._retriever = retriever
        self._answerer = answerer

    def gather(
        self,
        text: Text,
        hits: Hits,
        wording: Wording,
        allowed: Sequence[int] | None,
        count: int,
        budget: int,
        patient: bool,
    ) -> Steps[list[Evidence]]:
        """Return up to `count` frames, the one that best answers the question first, from the best hits."""
        store, retriever = self._store, self._retriever
        if not text.subject:
            ids = store.ids() if allowed is None else allowed
            picked = ids[:count] if wording.order == Order.EARLIEST else spread(ids, count)[::-1]
            return [keyframe.evidence() for keyframe in store.keyframes(picked)]
        if not (evidence := (yield from retriever.describe(hits))):
            return []
        if wording.order != Order.BEST:
            hits = yield from retriever.rank(text, allowed, wording.order, 4 * POOL, budget, _POSSIBLE)
            in_order = yield from retriever.describe(hits)
            evidence = yield from self._first_sighting(in_order, evidence[0], text.subject)
        evidence = self._ready_first(evidence, patient)
        best = evidence[0]
        summary = self._scoring.descriptors([hit.id for hit in evidence])
        chosen = [evidence[place] for place in diverse([hit.score for hit in evidence], summary, count)]
        sides = ((False, wording.wants_earlier), (True, wording.wants_later))
        beside = [store.neighbour(best, later) for later, wanted in sides if wanted]
        inside = [key for key in beside if key and (allowed is None or key in allowed)]
        scores = {best.id: best.score, **dict.fromkeys(inside, 0.0), **{hit.id: hit.score for hit in chosen}}
        return (yield from retriever.describe(list(scores.items())[:count], text))

    def _ready_first(self, hits: list[Evidence], patient: bool) -> list[Evidence]:
        """Where frames of one event are as good, take one that needs no pass of the tower.

        Frames after the first add little to an answer, so only a `patient` caller waits for theirs.
        """
        ready, logit = self._store.embedded(hit.id for hit in hits), self._scoring.seen_logit
        while len(hits) > 1 and hits[0].id not in ready and self._store.picture(hits[0].id) is None:
            hits = hits[1:]  # its picture is damaged
        alike = (
            h for h in hits if h.event == hits[0].event and logit(hits[0].score) - logit(h.score) <= _AS_GOOD
        )
        best = next((hit for hit in alike if hit.id in ready), hits[0])
        return [
            best,
            *(hit for hit in hits if hit is not best and (patient or hit.id in ready)),
        ]

    def _first_sighting(
        self, in_order: list[Evidence], best: Evidence, subject: str
    ) -> Steps[list[Evidence]]:
        """Return the hits of the first event that really shows the subject.

        Scores alone cannot tell a second sighting from a scene that is merely alike, so the full model looks.
        """

        def conviction(hit: Evidence) -> Steps[float]:
            return self._scoring.seen_logit(hit.score) + (yield from self._answerer.verify([hit], subject))

        bar = None
        for event, group in islice(groupby(in_order, key=lambda hit: hit.event), _MOST_SIGHTINGS):
            hits = list(group)
            if event == best.event:
                break
            if bar is None:
                # However convincing the best one is, a sighting that is convincing in itself counts.
                bar = min((yield from conviction(best)) - _AS_CONVINCING, _CERTAIN)
            if (yield from conviction(max(hits, key=lambda hit: hit.score))) >= bar:
                return hits
        return [hit for hit in in_order if hit.event == best.event] or [best]
