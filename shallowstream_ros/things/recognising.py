"""Finds the things that a name means, by their crops. Any name can be asked for, and kinds too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import torch
from torch import Tensor

from shallowstream_ros.encoders.confidences import logit_of
from shallowstream_ros.encoders.glance import GlanceEncoder
from shallowstream_ros.encoders.names import Names, kinds
from shallowstream_ros.language.naming import name_key, singular, with_article, without_article
from shallowstream_ros.language.plan import Relation
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.frames import FramesInUse
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.lessons import load_lessons
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER, load_tracks, things_in
from shallowstream_ros.store.tracks import Track
from shallowstream_ros.things import joining, relations
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.naming import likeliest
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.second_look import SUREST, SecondLook, colours_in
from shallowstream_ros.things.vectors import Vectors, look_of

USUAL_COSINE = 13.0
"""In hundredths, of a crop with its right name. The fitted line counts from it."""

_SHORTFALL = 0.04  # of a name's cosine against a crop's own name's, past which the thing is not considered
_MOST_CONSIDERED = 256
_MOST_LEAD = 2.0  # a name that no common one comes near is no surer for that
_MOST_FROM_A_FRAME = 2.5
_ALIKE = 0.9  # the cosine of two things of one make
_PLAINLY_DETECTED = 3.0  # the signal for a score of 0.88
_ABOUT_AS_SURE = 1.0  # in logits
_MOST_LANDMARKS = 16
_ABOUT_AS_NEAR = 0.1  # metres


@dataclass(frozen=True)
class Match:
    track: Track
    logit: float
    """That it is what was named."""
    signals: Mapping[str, float] = field(default_factory=dict)
    """What that was weighed from."""
    detector_logit: float | None = None
    """The same by the detector alone, if it gave the thing that name."""


@dataclass(frozen=True)
class Matches:
    considered: list[Match]
    """The surest first."""
    partial: bool = False
    """Whether there were too many to consider."""
    taught: bool = False
    """Whether the name is one that only a user gives, so that no look can find it."""
    rejected: Sequence[Track] = ()
    """The things that a user has said are not this."""

    @property
    def passed(self) -> list[Match]:
        return [match for match in self.considered if match.logit >= 0]


@dataclass(frozen=True)
class Recogniser:
    """Serves one request."""

    store: Store
    glance: GlanceEncoder
    names: Names
    vectors: Vectors
    second_look: SecondLook
    judge: Judge
    places: Places
    in_use: FramesInUse

    def matches(
        self, name: str, allowed: Sequence[int] | None, order: Order = Order.BEST, until_ns: int = FOREVER
    ) -> Steps[Matches]:
        """`order` says which to consider, where there are too many."""
        key, lessons = name_key(name), load_lessons(self.store)
        named = [thing for thing, lesson in lessons.items() if lesson.name and name_key(lesson.name) == key]
        taught = [
            Match(track, SUREST) for track in load_tracks(self.store, named, allowed, until_ns=until_ns)
        ]
        if named and key not in self.names.names:
            return Matches(taught, taught=True)
        rejected = [thing for thing, lesson in lessons.items() if key in lesson.rejected]

        if with_article(name.lower()) in self.names.names:  # or "banana" would be the rival of "a banana"
            name = with_article(name.lower())
        texts = yield from self._texts(name)
        name = singular(name)
        leads = yield from self.vectors.close_to(texts.vectors, _SHORTFALL, [without_article(name).lower()])
        for thing in [*named, *rejected]:
            leads.pop(thing, None)
        if order == Order.BEST and allowed is None:
            ranked = sorted(leads, key=leads.__getitem__, reverse=True)
        else:
            ranked = [thing for thing in things_in(self.store, allowed) if thing in leads] if leads else []
            if order == Order.EARLIEST:
                ranked.reverse()
        tracks = load_tracks(self.store, ranked[:_MOST_CONSIDERED], allowed, until_ns=until_ns)
        tracks.sort(key=lambda track: -_cosine(look_of(track), track.crops[-1].length, texts))
        frames = [track.crops[-1].keyframe.id for track in tracks]
        frame_scores = (yield from self.second_look.frame_scores(name, frames)) if frames else []
        considered = taught
        for track, frame_score in zip(tracks, frame_scores, strict=True):
            considered.append((yield from self._match(track, name, texts, tracks[0], frame_score)))
        considered = [match for match in considered if not _owes_its_match(match, considered)]
        considered.sort(key=lambda match: -match.logit)
        return Matches(
            self._distinct(considered),
            partial=len(ranked) > _MOST_CONSIDERED,
            rejected=load_tracks(self.store, rejected, allowed),
        )

    def related(
        self,
        matches: Sequence[Match],
        relation: Relation,
        landmarks: Sequence[str],
        allowed: Sequence[int] | None,
    ) -> Steps[list[Match] | None]:
        """Keep the things that stand so to some landmarks. None means that the things do not settle it."""
        if relation == Relation.OTHER or not matches or len(landmarks) != 1 + (relation == Relation.BETWEEN):
            return None
        named = []
        for landmark in landmarks:
            passed = (yield from self.matches(landmark, allowed)).passed
            named.append([match for match in passed if not match.track.gone][:_MOST_LANDMARKS])
        holding = []
        settled = True
        for match in matches:
            outcomes = []
            for others in product(*named):
                tracks = [other.track for other in others]
                if all(self._may_relate(match.track, track) for track in tracks):
                    outcomes.append(relations.holds(relation, match.track, tracks))
                    if outcomes[-1]:
                        logit = min(match.logit, *(other.logit for other in others))
                        holding.append((relations.gap(match.track, tracks[0]), Match(match.track, logit)))
            settled = settled and False in outcomes
            yield None
        if not holding:
            return [] if settled else None
        # Of several near a landmark, "the one next to it" is the nearest.
        nearest = min(gap for gap, _ in holding) + _ABOUT_AS_NEAR
        kept = [match for gap, match in holding if relation != Relation.NEAR or gap <= nearest]
        return list({match.track.id: match for match in sorted(kept, key=lambda match: match.logit)}.values())

    def _texts(self, name: str) -> Steps[Names]:
        """Return the name itself, and its members if it is a kind."""
        one = singular(name).lower()
        probe = yield from self.glance.probe(one)
        members = self.names.members(one if one in kinds() else without_article(name).lower())
        return Names([one, *members.names], torch.cat([probe.vectors, members.vectors]))

    def _match(self, track: Track, name: str, texts: Names, best: Track, frame_score: float) -> Steps[Match]:
        """`best` is the thing that matches the name best. The score is of the whole frame of its crop."""
        look = look_of(track)
        cosine = _cosine(look, track.crops[-1].length, texts)
        label = without_article(name).lower()
        scores = [one.score for one in track.observations if one.label == label]
        key = self.glance.as_key(look)
        own_name, own_cosine = likeliest(track, self.names)
        detector_logit = min(logit_of(max(scores)), SUREST) if scores else None
        detected = 0.0 if detector_logit is None else min(max(detector_logit + 1, 0.0), SUREST)
        # A second chair need not look like the first, if the detector knows it for one.
        by_look = max(1 - detected / _PLAINLY_DETECTED, 0.0)
        signals = {
            "lead": min(cosine - 100 * own_cosine, _MOST_LEAD),
            "nameless": float(not own_name),
            "glimpsed": float(len(track.observations) == 1 and not track.last.label),
            "cosine": cosine - USUAL_COSINE,
            "behind": by_look * (cosine - _cosine(look_of(best), best.crops[-1].length, texts)),
            "like_best": by_look * 10 * (min(float(look @ look_of(best)), _ALIKE) - _ALIKE),
            "detected": detected,
            "frame": min(max(frame_score, -_MOST_FROM_A_FRAME), _MOST_FROM_A_FRAME),
            "runner_up": float(track is not best),
            "colour": (yield from self.second_look.colour_shortfall(colours_in(name[:-1]), key)),
        }
        frame = track.crops[-1].keyframe.evidence()
        self.in_use.add([frame])
        logit = self.judge.logit(line_for(track), signals, frame)
        return Match(track, min(max(logit, -SUREST), SUREST), signals, detector_logit)

    def _distinct(self, matches: list[Match]) -> list[Match]:
        """Leave out a second thing of one name at one spot: it is the first, from another side."""
        kept: list[Match] = []
        for match in matches:
            same = (
                at
                for at, other in enumerate(kept)
                if match.logit >= 0 and self._is_one(match.track, other.track)
            )
            at = next(same, None)
            if at is None:
                kept.append(match)
            elif match.track.last.keyframe.offset_ns > kept[at].track.last.keyframe.offset_ns:
                kept[at] = replace(kept[at], track=match.track)
        return kept

    def _is_one(self, one: Track, other: Track) -> bool:
        is_taught = bool(one.lesson.name or other.lesson.name)
        return not is_taught and joining.are_one(one, other) and self._may_relate(one, other)

    def _may_relate(self, one: Track, other: Track) -> bool:
        if not (one.position and other.position):
            return one.id != other.id
        frames = one.last.keyframe.evidence(), other.last.keyframe.evidence()
        return one.id != other.id and self.places.comparable(*frames)


def _owes_its_match(match: Match, others: Sequence[Match]) -> bool:
    """Tell whether a thing matches only because its crop also shows a smaller one that does."""
    if match.logit < 0 or match.detector_logit is not None or not match.signals:
        return False
    own = match.track.crops[-1]
    return any(
        one.keyframe == own.keyframe and one.box.area < own.box.area / 2 and one.box.share_in(own.box) > 0.5
        for other in others
        if other.logit >= max(match.logit - _ABOUT_AS_SURE, 0.0)
        for one in other.track.crops[-1:]
    )


def line_for(track: Track) -> str:
    """Return the name of the fitted line that weighs its crops."""
    return "standing_look" if track.stands_free else "thing_look"


def _cosine(vector: Tensor, length: float, texts: Names) -> float:
    """Return the best text's, in hundredths, which is about the glance's own scale of logits."""
    return 100 * float((texts.vectors @ vector - texts.size_misfits(length)).max())
