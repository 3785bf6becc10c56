"""Finds the things that a name means, by their crops. Any name can be asked for, and kinds too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import torch
from torch import Tensor

from shallowstream_ros.encoders.confidences import logit_of
from shallowstream_ros.encoders.glance import GlanceEncoder, caption
from shallowstream_ros.encoders.names import Names, kinds, size_misfits
from shallowstream_ros.language.naming import singular, without_article
from shallowstream_ros.language.plan import Relation
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.frames import FramesInUse
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import Track, load_tracks, things_in
from shallowstream_ros.things import joining, relations
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.things.places import Places
from shallowstream_ros.things.second_look import SUREST, SecondLook, colours_in
from shallowstream_ros.things.vectors import Vectors, vector_of

USUAL_COSINE = 13.0
"""In hundredths, of a crop with its right name. The fitted line counts from it."""

_SHORTFALL = 0.04  # of a name's cosine against a crop's own name's, past which the thing is not considered
_MOST_CONSIDERED = 256
_MOST_LEAD = 2.0  # a name that no common one comes near is no surer for that
_MOST_LANDMARKS = 16
_ABOUT_AS_NEAR = 0.1  # metres


@dataclass(frozen=True)
class Match:
    track: Track
    logit: float
    """That it is what was named."""
    signals: Mapping[str, float] = field(default_factory=dict)
    """What that was weighed from."""


@dataclass(frozen=True)
class Matches:
    considered: list[Match]
    """The surest first."""
    partial: bool = False
    """Whether there were too many to consider."""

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

    def matches(self, name: str, allowed: Sequence[int] | None, order: Order = Order.BEST) -> Steps[Matches]:
        """`order` says which to consider, where there are too many."""
        texts = yield from self._texts(name)
        name = singular(name)
        label = without_article(name).lower()
        leads = yield from self.vectors.close_to(texts.vectors, _SHORTFALL, [label])
        if order == Order.BEST and allowed is None:
            ranked = sorted(leads, key=leads.__getitem__, reverse=True)
        else:
            ranked = [thing for thing in things_in(self.store, allowed) if thing in leads] if leads else []
            if order == Order.EARLIEST:
                ranked.reverse()
        tracks = load_tracks(self.store, ranked[:_MOST_CONSIDERED], allowed)
        cosines = [_cosines(track, texts) for track in tracks]
        best = max((float(own.max()) for own in cosines), default=0.0)
        considered = []
        for track, own in zip(tracks, cosines, strict=True):
            considered.append((yield from self._match(track, name, own, best)))
        considered.sort(key=lambda match: -match.logit)
        return Matches(self._distinct(considered), len(ranked) > _MOST_CONSIDERED)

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
        probe = yield from self.glance.probe(caption(one))
        members = self.names.members(one if one in kinds() else without_article(name).lower())
        return Names([one, *members.names], torch.cat([probe.vectors, members.vectors]))

    def _match(self, track: Track, name: str, cosines: Tensor, best: float) -> Steps[Match]:
        """`cosines` are its crops' with the name, and `best` is the highest of any thing's."""
        leads = cosines - 100 * torch.tensor([one.crop.cosine for one in track.crops if one.crop])
        label = without_article(name).lower()
        scores = [one.score for one in track.observations if one.label == label]
        key = self.glance.as_key(vector_of(track.crops[-1]))
        signals = {
            "lead": min(float(leads.mean()), _MOST_LEAD),
            "best_lead": min(float(leads.max()), _MOST_LEAD),
            "cosine": float(cosines.max()) - USUAL_COSINE,
            "behind": float(cosines.max()) - best,
            "detected": min(max(logit_of(max(scores)) + 1, 0.0), SUREST) if scores else 0.0,
            "colour": (yield from self.second_look.colour_shortfall(colours_in(name[:-1]), key)),
        }
        frame = track.crops[-1].keyframe.evidence()
        self.in_use.add([frame])
        logit = self.judge.logit("thing_look", signals, frame)
        return Match(track, min(max(logit, -SUREST), SUREST), signals)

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
                kept[at] = Match(match.track, kept[at].logit)
        return kept

    def _is_one(self, one: Track, other: Track) -> bool:
        if one.is_person or joining.spread(one.last, other, _ABOUT_AS_NEAR) >= 1:
            return False
        together = {seen.keyframe.id for seen in one.observations} & {
            seen.keyframe.id for seen in other.observations
        }
        return not together and self._may_relate(one, other)

    def _may_relate(self, one: Track, other: Track) -> bool:
        if not (one.position and other.position):
            return one.id != other.id
        frames = one.last.keyframe.evidence(), other.last.keyframe.evidence()
        return one.id != other.id and self.places.comparable(*frames)


def _cosines(track: Track, texts: Names) -> Tensor:
    """Return each crop's best, in hundredths, which is about the glance's own scale of logits."""
    crops = torch.stack([vector_of(one) for one in track.crops])
    misfits = torch.stack([size_misfits(texts.names, one.length) for one in track.crops])
    return 100 * (crops @ texts.vectors.T - misfits).amax(1)
