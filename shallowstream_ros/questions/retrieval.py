"""From text to keyframes: the shallow pass, the search, and the order of the good matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from shallowstream_ros.encoders.profile import Profile
from shallowstream_ros.index.history import History
from shallowstream_ros.index.kernels import Probe
from shallowstream_ros.model.chat import Chat
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.questions.selection import matching_region
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Evidence

Hits = list[tuple[int, float]]

_GOOD = 0.9  # of the best score
_NAMED = 0.5  # of the greatest emphasis: from here a token counts as naming something
_FAINTEST = 0.3
_CHUNK = 32


@dataclass(frozen=True)
class Reading:
    """What the shallow layers made of some text."""

    states: list[Tensor]
    probe: Probe
    subject: str
    """The words that name something to look for; empty for a question such as "what did you see?"."""


class Retriever:
    """`allowed` is always the ids in the request's scope, oldest first, or None for all of them."""

    def __init__(self, history: History, shallow: Shallow, chat: Chat, profile: Profile) -> None:
        self._history = history
        self._shallow = shallow
        self._chat = chat
        self._profile = profile

    def read(self, text: str) -> Steps[Reading]:
        text = as_typed(text)
        states = yield from self._shallow.question(text)
        scorer = self._history.scorer
        weights = scorer.emphasis(states).tolist()
        bar = max(_NAMED * max(weights), _FAINTEST)
        named = [span for span, weight in zip(self._chat.spans(text), weights, strict=True) if weight >= bar]
        subject = ""
        if named:
            # From the first named word to the last, whole.
            start, end = text.rfind(" ", 0, named[0][0] + 1), f"{text} ".find(" ", named[-1][1])
            subject = text[max(start, 0) : end].strip(" ?.!,")
        return Reading(states, scorer.probe(states), subject)

    def seen_logit(self, score: float) -> float:
        return (score - self._profile.seen_score) / self._profile.seen_spread

    def rank(
        self,
        probe: Probe,
        allowed: Sequence[int] | None,
        order: Order,
        count: int,
        budget: int,
        good_share: float = _GOOD,
    ) -> Steps[Hits]:
        """Return the best hits; or, in order of time, the latest or earliest of the good ones."""
        if order == Order.BEST:
            return (yield from self._history.search(probe, count, budget, allowed))
        wide = max(count, budget or len(self._history))
        hits = yield from self._history.search(probe, wide, budget, allowed)
        floor = hits[0][1] - (1 - good_share) * abs(hits[0][1]) if hits else 0.0
        good: dict[int, float] = {}
        sign = -1 if order == Order.LATEST else 1
        while new := {key: score for key, score in hits if score >= floor and key not in good}:
            good.update(new)
            if hits[-1][1] < floor or len(hits) < wide:
                break
            # There may be more good matches than one search returns: look again beyond those found.
            edge = sorted(sign * key for key in good)[:count][-1]
            ids = self._history.ids() if allowed is None else allowed
            beyond = [key for key in ids if sign * key < edge and key not in good]
            hits = yield from self._history.search(probe, wide, budget, beyond)
        return sorted(good.items(), key=lambda hit: sign * hit[0])[:count]

    def describe(self, hits: Hits, probe: Probe | None) -> Steps[list[Evidence]]:
        """Turn hits into evidence. With a probe, mark what matched in each."""
        scores, evidence = dict(hits), []
        for start in range(0, len(hits), _CHUNK):
            for keyframe in self._history.store.keyframes([key for key, _ in hits[start : start + _CHUNK]]):
                found = replace(keyframe.evidence, score=scores[keyframe.evidence.id])
                if probe is not None:
                    keys = self._history.codes([found.id]).unpack()[0]
                    found = replace(found, region=matching_region(probe, keys, keyframe.grid, found))
                evidence.append(found)
            yield
        return evidence


def as_typed(text: str) -> str:
    """Spell text as the model met it in training: after a space, on one line, and not in capitals."""
    text = " ".join(text.split())
    return f" {text.lower() if text.isupper() else text}"


def chance(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
