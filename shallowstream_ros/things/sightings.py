"""From a search's hits to sightings: spans of time in which a thing was in view, each checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.index.history import Hits
from shallowstream_ros.language.naming import head_of
from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.retrieval.retriever import Retriever, chance
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import following
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.positions import Locator
from shallowstream_ros.things.second_look import HOPELESS, SURE, UNCHECKED, Look, SecondLook, Thing
from shallowstream_ros.types import SECOND, Evidence, Sighting

ALL = 24
"""The most sightings that one request checks."""
APART_NS = 5 * SECOND
"""A thing must be out of view for this long before it is seen again."""
POOL = 64
"""The hits that a search gives to choose candidates from."""

_IN_TURN = 1024  # hits, when they are gone through in order of time
_TRIES = 3  # moments that may fail before the thing counts as not seen
_RIVAL = 2.0  # how far a candidate's promise, or a sighting's logit, may fall below the best one's
_LIKELY = 1.5
_READY = 0.4  # in the logit of `seen`: what a frame that needs no pass of the tower is allowed
_IN_VIEW = 0.45  # the share of the way from chance to its best score at which a thing is still in view
_CHANCE = -2.0
_CHUNK = 32
_LONGEST = 4096  # keyframes


@dataclass(frozen=True)
class Found:
    sightings: list[Sighting]
    closest: Evidence | None
    """The surest frame, whether it passed or not."""
    seen: float
    """That frame's confidence."""
    partial: bool = False
    """Some candidates were left unchecked."""


@dataclass(frozen=True)
class _Checked:
    look: Look
    frames: dict[int, Keyframe]
    scores: dict[int, float]

    @property
    def source(self) -> str:
        return self.look.frame.source

    @property
    def start_ns(self) -> int:
        return min(frame.offset_ns for frame in self.frames.values())

    @property
    def end_ns(self) -> int:
        return max(frame.end_ns for frame in self.frames.values())


class Finder:
    """`allowed` and `budget` are as for `Retriever`."""

    def __init__(
        self,
        store: Store,
        frames: Frames,
        scoring: Scoring,
        retriever: Retriever,
        second_look: SecondLook,
        locator: Locator,
        places: Places,
    ) -> None:
        self._store = store
        self._frames = frames
        self._scoring = scoring
        self._retriever = retriever
        self._second_look = second_look
        self._locator = locator
        self._places = places

    def sightings(
        self,
        thing: Thing,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        ranked: tuple[Text, Hits] | None = None,
        near: tuple[float, float, float] | None = None,
    ) -> Steps[Found]:
        """`ranked` is a search to take the candidates from, in place of the thing's own."""
        text, hits = ranked or (
            thing.text,
            (yield from self._scoring.search(thing.text, POOL, budget, allowed)),
        )
        if not hits:
            return Found([], None, 0.0)
        inside = None if allowed is None else set(allowed)
        pending = self._promising(thing, hits)
        exhausted, checked = len(pending) < len(hits) or len(hits) < POOL, list[_Checked]()
        lowest = pending[-1][1]
        while pending and len(checked) < _TRIES and all(one.look.logit < 1 for one in checked):
            pending = yield from self._check_next(thing, pending, inside, checked)
        best = max((one.look for one in checked), key=lambda look: look.logit, default=None)
        if best is None or best.logit < 0:
            return Found([], best and best.frame, chance(best.logit) if best else 0.0)

        timed = order in (Order.LATEST, Order.EARLIEST)
        if timed and not exhausted:  # one long visit can fill the pool
            share = 1 - (hits[0][1] - lowest + self._scoring.profile.seen_spread) / max(abs(hits[0][1]), 1e-9)
            wider = yield from self._retriever.rank(text, allowed, order, _IN_TURN, budget, share)
            pending = [hit for hit in wider if all(hit[0] not in one.frames for one in checked)]
            exhausted = len(wider) < _IN_TURN
        if timed:  # a parked robot's view may have begun before another robot's, and outlasted it
            scores = dict(pending)
            frames = self._store.keyframes(self._store.in_order(scores))
            frames = sorted(frames, key=lambda frame: frame.end_ns)[::-1] if order == Order.LATEST else frames
            pending = [(frame.id, scores[frame.id]) for frame in frames]
        pending = yield from self._with_its_head(thing, best.frame.id, pending)
        while pending and len(checked) < min(count + _TRIES + 1 + ALL * (order == Order.NEAREST), ALL):
            if order != Order.NEAREST and self._enough(_passed(checked, order), order, count, pending[0][0]):
                break
            pending = yield from self._check_next(thing, pending, inside, checked)
        passed = _passed(checked, order)
        sightings = []
        for one in passed if order == Order.NEAREST else passed[:count]:
            sightings.append((yield from self._sighting(thing, one)))
        if order == Order.NEAREST:
            sightings = (yield from self._locator.nearest_first(sightings, thing, near))[:count]
        return Found(sightings, best.frame, chance(best.logit), bool(pending) or not exhausted)

    def _promising(self, thing: Thing, hits: Hits) -> Hits:
        """Keep the hits that rival the best, and any that is likely in itself, however good the best is."""
        promise = [self._second_look.promise(thing, score) for _, score in hits]
        floor = max(promise[0] - _RIVAL, min(HOPELESS, promise[0]))
        floor = min(floor, _LIKELY) if thing.name else floor
        return [hit for hit, own in zip(hits, promise, strict=True) if own >= floor]

    def _with_its_head(self, thing: Thing, best: int, hits: Hits) -> Steps[Hits]:
        """Any desk matches "a cup on the desk" fairly well, so a further sighting must also match "a cup"."""
        if not hits or head_of(thing.name) == thing.name:
            return hits
        head = yield from self._second_look.thing(head_of(thing.name))
        scores = yield from self._scoring.scores(head.text, [best, *(key for key, _ in hits)])
        bests, *promise = (self._second_look.promise(head, score) for score in scores)
        return [hit for hit, own in zip(hits, promise, strict=True) if own >= min(bests - _RIVAL, _LIKELY)]

    def best_of(self, hits: Hits) -> Keyframe | None:
        """Return the best frame of the first hit's event. A ready one wins a close call."""
        scores = dict(hits)
        frames, ready = self._store.keyframes(list(scores)), self._store.embedded(scores)
        events = {frame.event: -place for place, frame in reversed(list(enumerate(frames)))}
        frames.sort(
            key=lambda f: (events[f.event], self._scoring.seen_logit(scores[f.id]) + _READY * (f.id in ready))
        )
        return next((frame for frame in reversed(frames) if self._store.picture(frame.id) is not None), None)

    def visits(self, ids: Sequence[int], order: Order) -> list[Sighting]:
        """Return the spans of time that some keyframes cover, the latest first but for EARLIEST."""
        visits: list[Sighting] = []
        latest: dict[str, int] = {}  # where each source's last visit is
        for frame in self._store.keyframes(ids):
            last = visits[latest[frame.source]] if frame.source in latest else None
            if last and frame.offset_ns - offset_at(last.evidence, last.end_ns) * SECOND < APART_NS:
                visits[latest[frame.source]] = replace(
                    last, end_ns=max(last.end_ns, _stamp_ns(last.evidence, frame.end_ns))
                )
            else:
                place, latest[frame.source] = self._places.name_at(frame.pose, frame.run), len(visits)
                visits.append(
                    Sighting(
                        frame.evidence(), frame.stamp_ns, frame.last_seen_ns, UNCHECKED, frame.source, place
                    )
                )
        if order == Order.EARLIEST:
            return visits
        return sorted(visits, key=lambda visit: offset_at(visit.evidence, visit.end_ns))[::-1]

    def _enough(self, passed: list[_Checked], order: Order, count: int, following_key: int) -> bool:
        """Tell whether the next candidate, and so all the rest, would come after those that are wanted."""
        if len(passed) < count or order == Order.BEST:
            return len(passed) >= count
        return all(
            frame.end_ns < passed[count - 1].start_ns
            if order == Order.LATEST
            else frame.offset_ns > passed[count - 1].end_ns
            for frame in self._store.keyframes([following_key])
        )

    def _check_next(
        self, thing: Thing, pending: Hits, inside: set[int] | None, checked: list[_Checked]
    ) -> Steps[Hits]:
        """Check the best frame of the first pending hit's event, and return the hits that are left."""
        if (best := self.best_of(pending)) is None:
            return []
        scores = dict(pending)
        self._frames.use([evidence := best.evidence(scores[best.id])])
        look = yield from self._second_look.check(thing, evidence)
        span, own = yield from self._span(thing, best, inside)
        checked.append(_Checked(look, span, own))
        # Frames of the same moment would only give the same verdict again.
        done = {
            frame.id
            for frame in self._store.keyframes(list(scores))
            if frame.event == best.event and abs(frame.offset_ns - best.offset_ns) < APART_NS
        }
        return [hit for hit in pending if hit[0] not in span and hit[0] not in done]

    def _span(
        self, thing: Thing, best: Keyframe, inside: set[int] | None
    ) -> Steps[tuple[dict[int, Keyframe], dict[int, float]]]:
        """Return the keyframes around the best in which the thing stays in view, and their scores."""
        profile = self._scoring.profile
        peak = yield from self._scoring.score(thing.text, best.id)
        by_chance = profile.seen_score + _CHANCE * profile.seen_spread if thing.name else 0.0
        bar = by_chance + (_IN_VIEW if thing.name else 0.8) * (peak - by_chance)
        bar = min(max(bar, peak - 4 * profile.seen_spread), peak)
        frames, scores = {best.id: best}, {best.id: peak}
        for later in (False, True):
            edge = last = best
            while (
                len(frames) < _LONGEST
                and _gap_ns(edge, last) < APART_NS
                and (chunk := following(self._store, last, later, _CHUNK))
            ):
                for last, score in zip(
                    chunk, (yield from self._scoring.scores(thing.text, [f.id for f in chunk])), strict=True
                ):
                    if _gap_ns(edge, last) >= APART_NS:
                        break
                    if score >= bar and (inside is None or last.id in inside):
                        edge, frames[last.id], scores[last.id] = last, last, score
        return frames, scores

    def _sighting(self, thing: Thing, one: _Checked) -> Steps[Sighting]:
        frame = one.look.frame
        others = sorted(one.scores, key=lambda key: -one.scores[key])
        start_ns, end_ns = _stamp_ns(frame, one.start_ns), _stamp_ns(frame, one.end_ns)
        sighting = Sighting(frame, start_ns, end_ns, chance(one.look.logit), one.frames[frame.id].source)
        return (yield from self._locator.locate(sighting, thing, [one.frames[key] for key in others]))


def _passed(checked: list[_Checked], order: Order) -> list[_Checked]:
    """A later or a second sighting must be about as convincing as the best, or a lookalike would win."""
    bar = max(0.0, min(max(one.look.logit for one in checked) - _RIVAL, SURE))
    joined: list[_Checked] = []
    for one in sorted(
        (one for one in checked if one.look.logit >= bar), key=lambda one: (one.source, one.start_ns)
    ):
        if joined and one.source == joined[-1].source and one.start_ns - joined[-1].end_ns < APART_NS:
            last = joined.pop()
            look = max(last.look, one.look, key=lambda look: look.logit)
            one = _Checked(look, last.frames | one.frames, last.scores | one.scores)
        joined.append(one)
    if order in (Order.LATEST, Order.EARLIEST):
        return sorted(joined, key=lambda one: -one.end_ns if order == Order.LATEST else one.start_ns)
    return sorted(joined, key=lambda one: -one.look.logit)


def _gap_ns(one: Keyframe, other: Keyframe) -> int:
    return max(one.offset_ns - other.end_ns, other.offset_ns - one.end_ns)


def _stamp_ns(frame: Evidence, offset_ns: int) -> int:
    """Return what a frame's camera's clock read at a place on the timeline."""
    return frame.stamp_ns + offset_ns - round(frame.offset * SECOND)
