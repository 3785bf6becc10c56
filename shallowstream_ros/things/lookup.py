"""Looks for a wanted thing, in the memory or in given frames, and says how sure a miss is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.encoders.confidences import chance, logit_of
from shallowstream_ros.geometry import Point
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import Finder, Found
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.qualifiers import Qualifiers, Wanted
from shallowstream_ros.things.second_look import Look, SecondLook, Target
from shallowstream_ros.types import Evidence, Sighting

_LEAST_CANDIDATES = 3  # sightings whose qualifiers are checked, however few are wanted


@dataclass(frozen=True)
class Lookup:
    """Serves one request. `allowed` and `budget` are as for `Retriever`."""

    finder: Finder
    second_look: SecondLook
    qualifiers: Qualifiers
    judge: Judge

    def in_memory(
        self,
        wanted: Wanted,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        near: Point | None = None,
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
        if not frames:
            return Found([], None, 0.0)
        target = yield from self.second_look.target(wanted.phrase)
        looks = yield from self._looks(target, frames)
        frame = looks[0].frame
        seen = chance(looks[0].logit)
        if seen < 0.5:
            bare = (yield from self.looks_at(wanted.name, frames)) if wanted.qualifiers else looks
            return Found([], frame, seen, first_logit=looks[0].logit, unconfirmed=bare[0].logit >= 0)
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
        confidences = self.judge.confidences  # not through the judge, since no reply is weighed yet
        sure = [
            one
            for one in found.sightings
            if chance(confidences.found.logit({"look": logit_of(one.confidence)}))
            >= confidences.least_for_verdict
        ]
        return replace(found, sightings=sure)

    def chance_absent(self, found: Found) -> float:
        """Return the chance that a thing with no sighting is in none of the frames that were searched."""
        if found.unconfirmed or found.closest is None:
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
