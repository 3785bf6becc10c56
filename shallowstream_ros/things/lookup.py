"""Looks for a wanted thing, in the memory or in given frames, and says how sure a miss is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.encoders.confidences import chance, logit_of
from shallowstream_ros.geometry import Point
from shallowstream_ros.language.writing import is_a_sign, words_on
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import POOL, Finder, Found
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.qualifiers import Qualifiers, Wanted
from shallowstream_ros.things.recognising import Match, Recogniser
from shallowstream_ros.things.second_look import SURE, Look, SecondLook, Target
from shallowstream_ros.things.sighted import at_one_time, evidence_of, joined_in_time, sightings_of, span_of
from shallowstream_ros.things.signs import Signs
from shallowstream_ros.types import Evidence, Sighting

_PLAIN = 0.5  # the first logit from which a frame is looked at although a thing has been found
_MOST_BEHIND = 2.0
_MAY_BE = -1.5  # the logit from which a frame or a crop may show a thing
_LEAST_CANDIDATES = 3  # sightings whose qualifiers are checked, however few are wanted


@dataclass(frozen=True)
class Lookup:
    """Serves one request. `allowed` and `budget` are as for `Retriever`."""

    finder: Finder
    second_look: SecondLook
    qualifiers: Qualifiers
    judge: Judge
    recogniser: Recogniser | None
    signs: Signs

    def in_memory(
        self,
        wanted: Wanted,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        near: Point | None = None,
    ) -> Steps[Found]:
        """Look among the things first. Frames serve for scenes, and for what no box was proposed around."""
        if words := wanted.quoted or words_on(wanted.name):
            by_text = yield from self._by_text(wanted, words, allowed, order, count, near)
            if wanted.quoted or by_text.sightings:
                return by_text
        if self.recogniser is None:
            return (yield from self._in_keyframes(wanted, allowed, order, count, budget, near))
        matches = yield from self.recogniser.matches(wanted.name, allowed, order)
        passed = matches.passed
        if wanted.qualifiers:
            related = yield from self.recogniser.related(passed, wanted.relation, wanted.landmarks, allowed)
            if related is None and not matches.taught:
                return (yield from self._in_keyframes(wanted, allowed, order, count, budget, near))
            if passed and not related:
                return Found([], evidence_of(passed[0].track.last), 0.0, unconfirmed=True)
            passed = related or []
        things = self._sightings(passed)
        frames = Found([], None, 0.0)
        if not (matches.taught or wanted.qualifiers):
            frames = yield from self._beside_things(wanted, allowed, order, count, budget, near, bool(things))
        rejected = [one for track in matches.rejected for one in sightings_of(Match(track, 0.0))]
        kept = [one for one in frames.sightings if not any(at_one_time(one, other) for other in rejected)]
        frames = replace(frames, sightings=kept, unconfirmed=len(kept) < len(frames.sightings))
        if things:
            return self._arranged(
                _merged(things, frames.sightings), order, count, near, matches.partial or frames.partial
            )
        frames = self.without_doubtful(frames)  # a frame alone is weak evidence of what has no box
        return _with_closest(frames, matches.considered)

    def _by_text(
        self,
        wanted: Wanted,
        words: str,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        near: Point | None,
    ) -> Steps[Found]:
        """The reader misses much, so that it has read no such words never shows that there were none."""
        signs = yield from self.signs.saying(words, allowed)
        sightings = [one for sign in signs for one in self.signs.sightings(sign, allowed)]
        if not sightings:
            return Found([], None, 0.0, unconfirmed=True)
        needs_a_look = wanted.setting or (wanted.quoted and not is_a_sign(wanted.name))
        found = self._arranged(
            sightings, order, count + _LEAST_CANDIDATES if needs_a_look else count, near, False
        )
        if not needs_a_look:
            return found
        bearers = []
        if self.recogniser:
            bearers = [
                match.track.id for match in (yield from self.recogniser.matches(wanted.name, allowed)).passed
            ]
        kept: list[Sighting] = []
        for sighting in found.sightings:
            frame = sighting.evidence
            is_it = is_a_sign(wanted.name) or not wanted.quoted or sighting.thing in bearers
            is_it = is_it or (yield from self.qualifiers.weakest((wanted.name,), frame)) > _MAY_BE
            if is_it and (not wanted.setting or (yield from self.qualifiers.check(wanted, frame)) >= 0):
                kept.append(sighting)
            if len(kept) == count:
                break
        return replace(found, sightings=kept, seen=found.seen if kept else 0.0, unconfirmed=not kept)

    def _beside_things(
        self,
        wanted: Wanted,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        near: Point | None,
        any_thing: bool,
    ) -> Steps[Found]:
        """Once a thing has been found, only frames that match plainly are worth a second look."""
        target = yield from self.second_look.target(wanted.name)
        hits = yield from self.finder.scoring.search(target.text, POOL, budget, allowed)
        if any_thing and not (hits and self.second_look.first_logit(target, hits[0][1]) >= _PLAIN):
            return Found([], None, 0.0)
        return (
            yield from self.finder.sightings(target, allowed, order, count, budget, (target.text, hits), near)
        )

    def _arranged(
        self, sightings: list[Sighting], order: Order, count: int, near: Point | None, partial: bool
    ) -> Found:
        positions = self.finder.positions
        surest = max(sightings, key=lambda sighting: sighting.confidence)
        if order == Order.NEAREST:
            last_of_each = {one.thing or -at: one for at, one in enumerate(sorted(sightings, key=span_of))}
            distance = positions.places.distance_from(near)
            present = [one for one in last_of_each.values() if not one.gone]
            ordered = (
                sorted(present, key=lambda one: distance(one.evidence, one.position))
                or [*last_of_each.values()][-1:]
            )
        elif order == Order.BEST:
            ordered = sorted(
                sightings, key=lambda one: (not one.gone, one.confidence, span_of(one)), reverse=True
            )
        elif order == Order.LATEST:
            ordered = sorted(sightings, key=lambda one: -span_of(one)[1])
        else:
            ordered = sorted(sightings, key=span_of)
        chosen = [one if one.goal or one.no_goal else positions.complete(one) for one in ordered[:count]]
        self.finder.in_use.add(one.evidence for one in chosen)
        return Found(chosen, surest.evidence, surest.confidence, partial or len(ordered) > count)

    def _in_keyframes(
        self,
        wanted: Wanted,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        near: Point | None,
    ) -> Steps[Found]:
        target = yield from self.second_look.target(wanted.phrase)
        if not wanted.qualifiers:
            return (yield from self.finder.sightings(target, allowed, order, count, budget, near=near))
        candidates = max(count, _LEAST_CANDIDATES)
        found = yield from self.finder.sightings(target, allowed, order, candidates, budget, near=near)
        if found.sightings:
            return (yield from self._confirmed(wanted, found, count))
        # That the phrase matches nothing is no proof that the thing was not there.
        bare = yield from self.in_memory(Wanted(wanted.name), allowed, Order.BEST, 1, budget)
        if bare.sightings:
            return replace(found, closest=bare.closest, unconfirmed=True)
        return max(found, bare, key=lambda found: found.seen)

    def in_frames(self, wanted: Wanted, frames: Sequence[Evidence]) -> Steps[Found]:
        """Look at each of a few frames, stored or not. A sighting lasts as long as its one frame."""
        if wanted.quoted:
            views = [key for frame in frames for key in self.signs.read_near(frame)]
            return (yield from self._by_text(wanted, wanted.quoted, views, Order.LATEST, 1, None))
        if not frames:
            return Found([], None, 0.0)
        target = yield from self.second_look.target(wanted.phrase)
        looks = yield from self._looks(target, frames)
        frame = looks[0].frame
        seen = chance(looks[0].logit)
        if seen < 0.5:
            bare = (yield from self.looks_at(wanted.name, frames)) if wanted.qualifiers else looks
            missed = Found([], frame, seen, first_logit=looks[0].logit, unconfirmed=bare[0].logit >= 0)
            return (yield from self.among_things(wanted, frames, missed))
        sighting = Sighting(
            evidence=frame,
            start_ns=frame.stamp_ns,
            end_ns=frame.last_seen_ns,
            confidence=seen,
            source=frame.source,
        )
        sighting = yield from self.finder.positions.locate(sighting, target, [])
        found = Found([sighting], frame, seen, first_logit=looks[0].logit)
        return (yield from self._confirmed(wanted, found, 1)) if wanted.qualifiers else found

    def among_things(self, wanted: Wanted, frames: Sequence[Evidence], missed: Found) -> Steps[Found]:
        """Try the things in some frames, since what a look at the whole of them has missed may be small."""
        stored = [frame.id for frame in frames if frame.id]
        if self.recogniser is None or not stored:
            return missed
        matches = yield from self.recogniser.matches(wanted.name, stored)
        sightings = [] if wanted.qualifiers else self._sightings(matches.passed)
        if sightings:
            return self._arranged(sightings, Order.BEST, 1, None, False)
        return _with_closest(missed, matches.considered)

    def looks_at(self, name: str, frames: Sequence[Evidence]) -> Steps[list[Look]]:
        """Give each frame a second look, and return the surest first."""
        target = yield from self.second_look.target(name)
        return (yield from self._looks(target, frames))

    def _looks(self, target: Target, frames: Sequence[Evidence]) -> Steps[list[Look]]:
        self.finder.in_use.add(frames)
        looks = []
        for frame in frames:
            looks.append((yield from self.second_look.check(target, frame)))
        return sorted(looks, key=lambda look: -look.logit)

    def chance_right(self, sighting: Sighting) -> float:
        """Return the chance that a reply which rests on this sighting is right."""
        return chance(self.judge.logit("found", {"look": logit_of(sighting.confidence)}))

    def without_doubtful(self, found: Found) -> Found:
        """Keep only the sightings that are sure enough for a reply to rest on."""
        return replace(found, sightings=[one for one in found.sightings if self._is_sure(one.confidence)])

    def sure(self, matches: Sequence[Match]) -> list[Match]:
        """The same for things."""
        return [match for match in matches if self._is_sure(chance(match.logit))]

    def _is_sure(self, seen: float) -> bool:
        confidences = self.judge.confidences  # not through the judge, since no reply is weighed yet
        return chance(confidences.found.logit({"look": logit_of(seen)})) >= confidences.least_for_verdict

    def _sightings(self, matches: Sequence[Match]) -> list[Sighting]:
        """A second thing must be about as convincing as the best, or a later lookalike would win."""
        sure = self.sure(matches) or matches
        least = min(max((match.logit for match in sure), default=0.0) - _MOST_BEHIND, SURE)
        return [sighting for match in sure if match.logit >= least for sighting in sightings_of(match)]

    def chance_absent(self, found: Found) -> float:
        """Return the chance that a thing with no sighting is in none of the frames that were searched."""
        if found.unconfirmed or found.near_miss or found.closest is None:
            return 0.0
        if found.seen >= 0.5:  # too doubtful to affirm, yet likelier there than not
            return 0.0
        return chance(self.judge.logit("absent", {"look": logit_of(found.seen), "first": found.first_logit}))

    def _confirmed(self, wanted: Wanted, found: Found, count: int) -> Steps[Found]:
        sightings = []
        surest = 0.0
        for sighting in found.sightings:
            holds = chance((yield from self.qualifiers.check(wanted, sighting.evidence)))
            surest = max(surest, min(sighting.confidence, holds))
            if holds >= 0.5:
                sightings.append(replace(sighting, confidence=min(sighting.confidence, holds)))
            if len(sightings) == count:
                break
        return replace(found, sightings=sightings, seen=surest, unconfirmed=not sightings)


def _with_closest(found: Found, considered: Sequence[Match]) -> Found:
    """Add the thing that came closest to what the frames alone have shown."""
    if not considered:
        return found
    closest = considered[0]
    if chance(closest.logit) > found.seen:
        found = replace(found, closest=evidence_of(closest.track.last), seen=chance(closest.logit))
    return replace(found, near_miss=closest.logit > _MAY_BE)


def _merged(things: list[Sighting], frames: list[Sighting]) -> list[Sighting]:
    """Things with positions stay apart. A frame adds a time at which no thing was seen, if it is as sure."""
    placed = [one for one in things if one.position]
    unplaced = [one for one in things if not one.position]
    least = min(max(one.confidence for one in things), chance(SURE))
    for frame in frames:
        if any(at_one_time(frame, one) for one in placed):
            continue
        if frame.confidence >= least or any(at_one_time(frame, one) for one in unplaced):
            unplaced.append(frame)
    return placed + [
        one for one in joined_in_time(unplaced) if not any(at_one_time(one, other) for other in placed)
    ]
