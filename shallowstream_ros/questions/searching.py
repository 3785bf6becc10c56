"""Serves a search: the quick ranking of frames, which the full model does not confirm."""

from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance, logit_of
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.language.reader import read
from shallowstream_ros.language.writing import Fit, fit, words_on
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import MAX_RESULTS, Order, Search
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.lessons import taught_names
from shallowstream_ros.things.sighted import sightings_of
from shallowstream_ros.types import Evidence, SearchResult

DEFAULT_RESULTS = 8
_UNCONFIRMED = 1.0  # a search has no second opinion, so its bar is this much higher
_SURE_THING = 1.0  # the logit from which a thing's frame is among the results


def search(
    tools: Toolkit, request: Search, allowed: list[int] | None, budget: int, stopwatch: Stopwatch
) -> Steps[SearchResult]:
    store, retriever, count = tools.store, tools.retriever, request.max_results or DEFAULT_RESULTS
    if not store.cameras():
        raise EmptyError("the memory is empty: no frame has been indexed yet")
    nearest = request.order == Order.NEAREST
    order, wanted = (Order.LATEST, MAX_RESULTS) if nearest else (request.order, count)
    if request.text.strip():
        text = yield from tools.scoring.read(request.text)
        stopwatch.lap("gate_ms")
        things = yield from _of_things(tools, request.text, allowed, order)
        hits = yield from (retriever.rank if nearest else retriever.moments)(
            text, allowed, order, wanted, budget
        )
        evidence = yield from retriever.describe(hits, None if nearest else text)
        if things:
            evidence = _merged(tools, things, evidence, order)[:wanted]
        seen = max((chance(_logit(tools, hit)) for hit in evidence), default=0.0)
    else:
        ids = store.ids() if allowed is None else allowed
        by_order = {Order.BEST: spread(ids, count), Order.LATEST: ids[::-1], Order.EARLIEST: ids}
        evidence = [keyframe.evidence() for keyframe in store.keyframes(by_order[order][:wanted])]
        seen = float(bool(evidence))
    if nearest:
        distance = tools.places.distance_from(request.scope.near if request.scope.radius else None)
        evidence = sorted(evidence, key=lambda frame: distance(frame, None))[:count]
    stopwatch.lap("search_ms")
    shown = tools.frames.with_images(evidence) if request.include_images else tuple(evidence)
    stopwatch.total("total_ms")
    return SearchResult(seen >= 0.5, seen, store.end()[1], shown, stopwatch.timing)


def _of_things(tools: Toolkit, text: str, allowed: list[int] | None, order: Order) -> Steps[list[Evidence]]:
    """Return a frame of each visit to a thing or a sign that the text names. Its score is as sure."""
    plan = read(text, taught=taught_names(tools.store))
    sightings = []
    # A text that is no more than a word or two may be what a sign says.
    words = plan.quoted or "".join(words_on(thing.name) for thing in plan.things[:1])
    for sign in (yield from tools.signs.saying(words or text, allowed)):
        if words or fit(text, sign.text) == Fit.EXACT:
            sightings += tools.signs.sightings(sign, allowed)
    thing = plan.things[0] if len(plan.things) == 1 else None
    if tools.recogniser and thing and not (thing.anchor or thing.lacks or plan.quoted):
        matches = yield from tools.recogniser.matches(thing.name, allowed, order)
        sightings += [
            one for match in matches.considered if match.logit >= _SURE_THING for one in sightings_of(match)
        ]
    profile = tools.scoring.profile
    return [
        replace(
            one.evidence,
            score=profile.seen_score + (logit_of(one.confidence) + _UNCONFIRMED) * profile.seen_spread,
        )
        for one in sorted(sightings, key=lambda one: -one.evidence.offset)
    ]


def _merged(tools: Toolkit, things: list[Evidence], hits: list[Evidence], order: Order) -> list[Evidence]:
    """In order of time, the best of the frames that do not match must not come before a thing that does."""
    if order != Order.BEST:
        hits = [hit for hit in hits if _logit(tools, hit) >= 0]
    best: dict[int, Evidence] = {}
    for frame in sorted([*things, *hits], key=lambda frame: -frame.score):
        best.setdefault(frame.id, frame)
    kept = set(tools.store.in_order(best))  # some may have been forgotten during a pause
    frames = [frame for frame in best.values() if frame.id in kept]
    if order == Order.BEST:
        return frames
    return sorted(frames, key=lambda frame: frame.offset, reverse=order == Order.LATEST)


def _logit(tools: Toolkit, hit: Evidence) -> float:
    return tools.scoring.seen_logit(hit.score) - _UNCONFIRMED
