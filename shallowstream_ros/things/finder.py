"""From a search's hits to sightings: spans of time in which a thing was in view, each checked.

`Keyframe.end_ns` and the names here that end in `offset_ns` are places on the timeline. A `Sighting` has
stamps from its camera's clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.geometry import Point
from shallowstream_ros.index.history import Hits
from shallowstream_ros.language.naming import head_of
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.frames import FramesInUse
from shallowstream_ros.retrieval.retriever import Retriever
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.events import following
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.things.positions import Positions
from shallowstream_ros.things.second_look import HOPELESS, SURE, Look, SecondLook, Target
from shallowstream_ros.types import SECOND, Evidence, Sighting

MOST_CHECKED = 24
"""The most candidates that one search for sightings checks."""
APART_NS = 5 * SECOND
"""A thing must be out of view for this long before it is seen again."""
POOL = 64
"""The hits that a search gives to choose candidates from."""

_MOST_IN_TIME_ORDER = 1024  # hits that are gone through for the latest or the earliest
_TRIES = 3  # moments that may fail before the thing counts as not seen
_CONVINCING = 1.0  # the logit from which no other moment is tried for a better look
_MOST_BEHIND = 2.0  # how far the logit of a further candidate, or sighting, may fall below the best one's
_LIKELY = 1.5  # a candidate with this first logit is kept, however good the best one is
_PREFILLED_BONUS = 0.4  # added to the logit of a frame that needs no pass of the tower, to settle close calls
_CHANCE_MATCH = -2.0  # the `seen` logit of a frame that has nothing to do with the thing
_STILL_IN_VIEW = 0.45  # the share of the way from that to its best score at which a thing is still in view
_EXAMPLE_STILL_IN_VIEW = 0.8
_CHUNK = 32
_LONGEST_SPAN = 4096  # keyframes


@dataclass(frozen=True)
class Found:
    sightings: list[Sighting]
    closest: Evidence | None
    """The surest frame, whether it passed or not."""
    seen: float
    """The chance that this frame shows the thing."""
    partial: bool = False
    """Whether some candidates were left unchecked."""
    first_logit: float = 0.0
    """What the search's best score said by itself."""
    unconfirmed: bool = False
    """Whether the thing was seen, but nothing bore out the rest of what was said of it."""
    near_miss: bool = False
    """Whether one of the things may be it. Whole frames cannot rule that out."""


@dataclass(frozen=True)
class _Checked:
    """A second look at one frame, and the keyframes around it in which the thing stays in view."""

    look: Look
    frames: dict[int, Keyframe]
    scores: dict[int, float]

    @property
    def source(self) -> str:
        return self.look.frame.source

    @property
    def start_offset_ns(self) -> int:
        return min(frame.offset_ns for frame in self.frames.values())

    @property
    def end_offset_ns(self) -> int:
        return max(frame.end_ns for frame in self.frames.values())


@dataclass(frozen=True)
class Finder:
    """Serves one request. `allowed` and `budget` are as for `Retriever`."""

    store: Store
    scoring: Scoring
    retriever: Retriever
    second_look: SecondLook
    positions: Positions
    in_use: FramesInUse

    def sightings(
        self,
        target: Target,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        ranked: tuple[Text, Hits] | None = None,
        near: Point | None = None,
    ) -> Steps[Found]:
        """`ranked` is a search to take the candidates from, in place of one for the target's own text."""
        if ranked:
            text, hits = ranked
        else:
            text = target.text
            hits = yield from self.scoring.search(text, POOL, budget, allowed)
        if not hits:
            return Found([], None, 0.0)
        first_logit = self.second_look.first_logit(target, hits[0][1])
        inside = None if allowed is None else set(allowed)
        pending = self._candidates(target, hits)
        has_all = len(pending) < len(hits) or len(hits) < POOL
        lowest_score = pending[-1][1]

        checked: list[_Checked] = []
        while pending and len(checked) < _TRIES and all(one.look.logit < _CONVINCING for one in checked):
            pending = yield from self._check_next(target, pending, inside, checked)
        if not checked:
            return Found([], None, 0.0)
        best = max((one.look for one in checked), key=lambda look: look.logit)
        if best.logit < 0:
            return Found([], best.frame, chance(best.logit), first_logit=first_logit)

        if order in (Order.LATEST, Order.EARLIEST):
            if not has_all:  # one long visit can fill the pool
                reach = hits[0][1] - lowest_score + self.scoring.profile.seen_spread
                share = 1 - reach / max(abs(hits[0][1]), 1e-9)
                wider = yield from self.retriever.rank(
                    text, allowed, order, _MOST_IN_TIME_ORDER, budget, share
                )
                pending = [hit for hit in wider if all(hit[0] not in one.frames for one in checked)]
                has_all = len(wider) < _MOST_IN_TIME_ORDER
            pending = self._in_time_order(pending, order)
        pending = yield from self._matching_its_head(target, best.frame.id, pending)

        most = MOST_CHECKED if order == Order.NEAREST else min(count + _TRIES + 1, MOST_CHECKED)
        while pending and len(checked) < most and not self._has_enough(checked, order, count, pending[0][0]):
            pending = yield from self._check_next(target, pending, inside, checked)

        passed = _passed(checked, order)
        sightings = []
        for one in passed if order == Order.NEAREST else passed[:count]:
            sightings.append((yield from self._sighting(target, one)))
        if order == Order.NEAREST:
            sightings = yield from self.positions.nearest_first(sightings, target, near)
        partial = bool(pending) or not has_all or len(passed) > count
        return Found(sightings[:count], best.frame, chance(best.logit), partial, first_logit)

    def best_of(self, hits: Hits) -> Keyframe | None:
        """Return the best frame of the first hit's event, passing over any whose picture is damaged."""
        scores = dict(hits)
        frames = self.store.keyframes(list(scores))
        prefilled = self.store.embedded(scores)
        event_ranks: dict[int, int] = {}
        for frame in frames:
            event_ranks.setdefault(frame.event, len(event_ranks))

        def rank(frame: Keyframe) -> tuple[int, float]:
            bonus = _PREFILLED_BONUS if frame.id in prefilled else 0.0
            return event_ranks[frame.event], -self.scoring.seen_logit(scores[frame.id]) - bonus

        for frame in sorted(frames, key=rank):
            if self.store.picture(frame.id) is not None:
                return frame
        return None

    def _candidates(self, target: Target, hits: Hits) -> Hits:
        """Keep the hits that come close to the best, and any that is likely in itself."""
        logits = [self.second_look.first_logit(target, score) for _, score in hits]
        floor = max(logits[0] - _MOST_BEHIND, min(HOPELESS, logits[0]))
        if target.name:
            floor = min(floor, _LIKELY)
        return [hit for hit, logit in zip(hits, logits, strict=True) if logit >= floor]

    def _in_time_order(self, hits: Hits, order: Order) -> Hits:
        scores = dict(hits)
        frames = self.store.keyframes(self.store.in_order(scores))
        if order == Order.LATEST:
            # By their ends: a parked robot's view may have begun before another robot's, and outlasted it.
            frames = sorted(frames, key=lambda frame: frame.end_ns)[::-1]
        return [(frame.id, scores[frame.id]) for frame in frames]

    def _matching_its_head(self, target: Target, best: int, hits: Hits) -> Steps[Hits]:
        """Any desk matches "a cup on the desk" fairly well, so a further sighting must also match "a cup"."""
        if not hits or head_of(target.name) == target.name:
            return hits
        head = yield from self.second_look.target(head_of(target.name))
        scores = yield from self.scoring.scores(head.text, [best, *(key for key, _ in hits)])
        best_logit, *logits = (self.second_look.first_logit(head, score) for score in scores)
        floor = min(best_logit - _MOST_BEHIND, _LIKELY)
        return [hit for hit, logit in zip(hits, logits, strict=True) if logit >= floor]

    def _has_enough(self, checked: list[_Checked], order: Order, count: int, next_key: int) -> bool:
        """Tell whether the next candidate, and so all the rest, would come after those that are wanted."""
        passed = _passed(checked, order)
        if order == Order.NEAREST or len(passed) < count:
            return False
        last_wanted = passed[count - 1]
        for frame in self.store.keyframes([next_key]):
            if order == Order.LATEST:
                return frame.end_ns < last_wanted.start_offset_ns
            if order == Order.EARLIEST:
                return frame.offset_ns > last_wanted.end_offset_ns
        return True

    def _check_next(
        self, target: Target, pending: Hits, inside: set[int] | None, checked: list[_Checked]
    ) -> Steps[Hits]:
        """Check the best frame of the first pending hit's event, and return the hits that are left."""
        best = self.best_of(pending)
        if best is None:
            return []
        scores = dict(pending)
        evidence = best.evidence(scores[best.id])
        self.in_use.add([evidence])
        look = yield from self.second_look.check(target, evidence)
        span, span_scores = yield from self._span(target, best, inside)
        checked.append(_Checked(look, span, span_scores))
        # Frames of the same moment would only give the same verdict again.
        same_moment = {
            frame.id
            for frame in self.store.keyframes(list(scores))
            if frame.event == best.event and abs(frame.offset_ns - best.offset_ns) < APART_NS
        }
        return [hit for hit in pending if hit[0] not in span and hit[0] not in same_moment]

    def _span(
        self, target: Target, best: Keyframe, inside: set[int] | None
    ) -> Steps[tuple[dict[int, Keyframe], dict[int, float]]]:
        """Return the keyframes around the best in which the thing stays in view, and their scores."""
        peak = yield from self.scoring.score(target.text, best.id)
        least = self._least_in_view(target, peak)
        frames = {best.id: best}
        scores = {best.id: peak}
        for later in (False, True):
            edge = best  # the farthest keyframe on this side that shows the thing
            reached = best
            while len(frames) < _LONGEST_SPAN and time_between_ns(edge, reached) < APART_NS:
                chunk = following(self.store, reached, later, _CHUNK)
                if not chunk:
                    break
                chunk_scores = yield from self.scoring.scores(target.text, [frame.id for frame in chunk])
                for reached, score in zip(chunk, chunk_scores, strict=True):
                    if time_between_ns(edge, reached) >= APART_NS:
                        break
                    if score >= least and (inside is None or reached.id in inside):
                        edge = reached
                        frames[reached.id] = reached
                        scores[reached.id] = score
        return frames, scores

    def _least_in_view(self, target: Target, peak: float) -> float:
        """Return the score down to which a thing whose best score is `peak` is still in view."""
        profile = self.scoring.profile
        if target.name:
            by_chance = profile.seen_score + _CHANCE_MATCH * profile.seen_spread
            least = by_chance + _STILL_IN_VIEW * (peak - by_chance)
        else:
            least = _EXAMPLE_STILL_IN_VIEW * peak
        return min(max(least, peak - 4 * profile.seen_spread), peak)

    def _sighting(self, target: Target, one: _Checked) -> Steps[Sighting]:
        frame = one.look.frame
        sighting = Sighting(
            evidence=frame,
            start_ns=stamp_at(frame, one.start_offset_ns),
            end_ns=stamp_at(frame, one.end_offset_ns),
            confidence=chance(one.look.logit),
            source=frame.source,
        )
        best_first = sorted(one.frames.values(), key=lambda keyframe: -one.scores[keyframe.id])
        return (yield from self.positions.locate(sighting, target, best_first))


def _passed(checked: list[_Checked], order: Order) -> list[_Checked]:
    """Return the looks that count as sightings, in order, with those that follow on each other joined."""
    # A later or a second sighting must be about as convincing as the best, or a lookalike would win.
    best_logit = max(one.look.logit for one in checked)
    least = max(0.0, min(best_logit - _MOST_BEHIND, SURE))
    convincing = [one for one in checked if one.look.logit >= least]
    joined: list[_Checked] = []
    for one in sorted(convincing, key=lambda one: (one.source, one.start_offset_ns)):
        last = joined[-1] if joined else None
        if last and one.source == last.source and one.start_offset_ns - last.end_offset_ns < APART_NS:
            look = max(last.look, one.look, key=lambda look: look.logit)
            joined[-1] = _Checked(look, last.frames | one.frames, last.scores | one.scores)
        else:
            joined.append(one)
    if order == Order.LATEST:
        return sorted(joined, key=lambda one: -one.end_offset_ns)
    if order == Order.EARLIEST:
        return sorted(joined, key=lambda one: one.start_offset_ns)
    return sorted(joined, key=lambda one: -one.look.logit)


def time_between_ns(one: Keyframe, other: Keyframe) -> int:
    """Return the time from the end of one view to the start of the other; negative if they overlap."""
    return max(one.offset_ns - other.end_ns, other.offset_ns - one.end_ns)


def stamp_at(frame: Evidence, offset_ns: int) -> int:
    """Return what a frame's camera's clock read at a place on the timeline."""
    return frame.stamp_ns + offset_ns - round(frame.offset * SECOND)
