"""One score for a keyframe, from its glance and its shallow keys, whichever of them it has."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shallowstream_ros.encoders.base import Probe, descriptors, same_scene
from shallowstream_ros.encoders.glance import GlanceEncoder, favouring_detail, patch_matches
from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.encoders.shallow import Reading, ShallowEncoder
from shallowstream_ros.index.history import History, Hits
from shallowstream_ros.retrieval.selection import matching_region
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.backlog import stand_ins
from shallowstream_ros.store.codecs import stored_keys
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.store import Store
from shallowstream_ros.types import Evidence

_SHORTLIST = 64
_LIKE_BUDGET = 512  # keyframes that are scored, to find those like another
_KEYS_WEIGHT = 0.75  # against the glance's, once each score is divided by its spread
_AGREEMENT = 0.5  # the part of a glance's lead that the keys are expected to show too


@dataclass(frozen=True)
class Text:
    """A text, as each encoder has read it."""

    reading: Reading | None
    """None for what only a glance can read: a picture, or another language than the shallow keys know."""
    glance: Probe | None

    @property
    def subject(self) -> str:
        return self.reading.subject if self.reading else ""


class Scoring:
    """Scores are on the glance's scale where there is a glance model, and otherwise on the shallow keys'."""

    def __init__(
        self,
        store: Store,
        shallow: tuple[ShallowEncoder, History],
        glance: tuple[GlanceEncoder, History] | None,
    ) -> None:
        self._store = store
        self._shallow, self._keys = shallow
        self._glance = glance[0] if glance else None
        self._glances = glance[1] if glance else None
        self.profile: Profile = (self._glance or self._shallow).profile
        self.diversity = True
        """Whether frames unlike those already chosen are preferred. Only an ablation turns it off."""

    def read(self, text: str) -> Steps[Text]:
        return (yield from self.with_glance(text, (yield from self._shallow.read(text))))

    def read_shallow(self, text: str) -> Steps[Reading]:
        return self._shallow.read(text)

    def with_glance(self, text: str, reading: Reading) -> Steps[Text]:
        return Text(reading, (yield from self._glance.probe(text, reading.subject)) if self._glance else None)

    def seen_logit(self, score: float) -> float:
        return (score - self.profile.seen_score) / self.profile.seen_spread

    def search(self, text: Text, count: int, budget: int, allowed: Collection[int] | None) -> Steps[Hits]:
        """Return the best ids among those allowed, with their scores, best first."""
        if self._glances is None or text.glance is None:
            if text.reading is None:
                return []
            return (yield from self._keys.search(text.reading.probe, count, budget, allowed))
        shortlist = yield from self._glances.search(text.glance, max(count, _SHORTLIST), budget, allowed)
        scores = {key: score + text.glance.bias for key, score in shortlist}
        if text.reading:
            scores |= yield from self._rescored(text.reading, dict(list(scores.items())[:_SHORTLIST]))
        if text.reading and (older := self._keys.without(self._glances)):
            only = older if allowed is None else older.intersection(allowed)
            hits = yield from self._keys.search(text.reading.probe, count, budget, only)
            scores |= {key: self._on_glance_scale(score) for key, score in hits}
        return sorted(scores.items(), key=lambda hit: -hit[1])[:count]

    def score(self, text: Text, key: int) -> Steps[float]:
        return (yield from self.scores(text, [key]))[0]

    def scores(self, text: Text, ids: Sequence[int]) -> Steps[list[float]]:
        """Score each keyframe by itself, by its glance if it has one."""
        scores = dict.fromkeys(ids, -math.inf)
        unglanced = list(scores)
        if text.glance and (glances := self._glances) is not None:
            unglanced = [key for key in scores if key not in glances]
            if glanced := [key for key in scores if key in glances]:
                by_glance = yield from glances.scores(text.glance, glanced)
                scores.update(zip(glanced, (by_glance + text.glance.bias).tolist(), strict=True))
        if text.reading and unglanced:
            by_keys = yield from self._keys.scores(text.reading.probe, unglanced)
            scores.update(zip(unglanced, map(self._on_glance_scale, by_keys.tolist()), strict=True))
        return [scores[key] for key in ids]

    def glance_keys(self, key: int) -> Tensor | None:
        if self._glances is None or key not in self._glances:
            return None
        return self._glances.codes([key]).unpack()[0]

    def marked(self, text: Text, frame: Evidence) -> Evidence:
        """Return a stored frame with the region that matches best."""
        for keyframe in self._store.keyframes([frame.id]):
            if (heat := self.heat(text, keyframe)) is not None:
                return replace(frame, region=matching_region(heat, frame))
        return frame

    def descriptors(self, ids: Sequence[int]) -> Tensor:
        glanced = self._glances is not None and all(key in self._glances for key in ids)
        return descriptors((self._glances if glanced and self._glances else self._keys).codes(ids).unpack())

    def like(self, key: int, count: int) -> Steps[list[int]]:
        """Return the keyframes whose glances are most like this one's."""
        if self._glances is None or key not in self._glances:
            return []
        probe = Probe(self.descriptors([key]), torch.ones(1))
        return [found for found, _ in (yield from self._glances.search(probe, count, _LIKE_BUDGET, None))]

    def same_scene_cosines(self, key: int, others: Sequence[int]) -> dict[int, float]:
        """Return the cosines of those of the other keyframes that show the same scene as this one."""
        own, *rest = self.descriptors([key, *others])
        cosines = {other: float(own @ vector) for other, vector in zip(others, rest, strict=True)}
        return {
            other: cosine for other, cosine in cosines.items() if same_scene(cosine, self.profile.unrelated)
        }

    def heat(self, text: Text, keyframe: Keyframe) -> NDArray[np.float32] | None:
        """Return how well each part of the upright picture matches, as a grid."""
        key = keyframe.id
        keys = self.glance_keys(key)
        if keys is not None and text.glance and self._store.blobs("pointers", [key]):
            width = len(keys) + len(keys) % 2  # a pointer is padded to an even width
            pointer = stored_keys(self._store, "pointers", [key], width).unpack()[0]
            if not pointer.any():  # it is damaged
                return None
            matches = patch_matches(text.glance, keys, pointer)
            picture = self._store.picture(key)
            return (matches if picture is None else favouring_detail(matches, picture)).numpy()
        if key not in self._keys or text.reading is None:
            return None
        probe = text.reading.probe
        keys = self._keys.codes([key]).unpack()[0, : keyframe.grid[0] * keyframe.grid[1]]
        return (keys @ probe.vectors.T @ probe.weights).view(keyframe.grid).numpy()

    def _rescored(self, reading: Reading, scores: dict[int, float]) -> Steps[dict[int, float]]:
        """Move each keyframe by how far its keys, or its stand-in's, say more or less than its glance did.

        That is measured against the others on the shortlist, so having keys is in itself no advantage.
        """
        standing = stand_ins(self._store, scores)
        keyed = {key: own for key in scores if (own := standing.get(key, key)) in self._keys}
        if len(set(keyed.values())) < 2:
            return {}
        owners = sorted(set(keyed.values()))
        found = dict(zip(owners, (yield from self._keys.scores(reading.probe, owners)).tolist(), strict=True))
        surprise = {
            key: self._on_glance_scale(found[own]) - _AGREEMENT * scores[key]
            for key, own in keyed.items()
            if np.isfinite(found[own])
        }
        usual = sum(surprise.values()) / max(len(surprise), 1)
        weight = _KEYS_WEIGHT / (1 + _KEYS_WEIGHT * _AGREEMENT)
        return {key: scores[key] + weight * (value - usual) for key, value in surprise.items()}

    def _on_glance_scale(self, score: float) -> float:
        own = self._shallow.profile
        return self.profile.seen_score + (score - own.seen_score) * self.profile.seen_spread / own.seen_spread
