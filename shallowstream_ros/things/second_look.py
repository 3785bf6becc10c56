"""Checks that a frame really shows a thing, and not only something like it.

There are three looks, each dearer than the last: the search's score, a glance at a crop around the match,
and the answerer's yes or no. It stops at the first that is sure. docs/answers.md has the method.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.base import Encoded, Probe
from shallowstream_ros.encoders.glance import GlanceEncoder, caption, favouring_detail
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.naming import plain_name
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.retrieval.selection import around_region, matching_region, region_of
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.judge import Judge
from shallowstream_ros.types import Evidence, Picture

UNCHECKED = 0.5
"""`seen` for a reply that names no thing, so that there was nothing to check."""
HOPELESS = -3.0
"""A frame whose first look gives a lower logit gets no other."""
SURE = 2.5
"""With a logit this far from 0 after the crop, the answerer is not asked."""
SUREST = 5.0
"""No look is more reliable than this logit."""
CROP = 0.42
"""The share of each side of a picture that a crop takes."""

_SURE_AT_FIRST = 3.5  # the logit from which the first look needs no other
_EXAMPLE_SCALE = 14.0  # spreads an example's cosines like logits; they only rank, and have no fixed zero
_COLOURS = {
    "red": "red|maroon|红色",
    "orange": "orange|[橙橘]色",
    "yellow": "yellow|黄色",
    "green": "green|绿色",
    "blue": "blue|navy|蓝色",
    "purple": "purple|violet|紫色",
    "pink": "pink|粉红?色",
    "brown": "brown|[棕褐]色",
    "black": "black|黑色",
    "white": "white|白色",
    "grey": "gr[ae]y|silver|[灰银]色",
}


@dataclass(frozen=True)
class Target:
    """What is looked for. `name` is empty for an example picture."""

    name: str
    text: Text
    colours: tuple[str, ...] = ()
    """The colours in its name."""
    cells: Tensor | None = None
    """An example's cells, without its border, which is mostly background."""


class Look(NamedTuple):
    logit: float
    frame: Evidence
    """With the thing's region."""


class SecondLook:
    def __init__(
        self, scoring: Scoring, glance: GlanceEncoder | None, frames: Frames, answerer: Answerer, judge: Judge
    ) -> None:
        self._scoring = scoring
        self._glance = glance
        self._frames = frames
        self._answerer = answerer
        self._judge = judge

    def target(self, words: str) -> Steps[Target]:
        name = plain_name(words)
        reading, probe = None, None
        if self._glance is None or name.isascii():  # the shallow keys know only English
            reading = yield from self._scoring.read_shallow(name)
        if self._glance:
            probe = yield from self._glance.probe(caption(name))
        # A colour comes before its noun, which tells an orange from an orange vest.
        return Target(name, Text(reading, probe), colours_in(name[:-1]))

    def example(self, picture: Picture) -> Steps[Target]:
        if self._glance is None:
            raise InvalidError("example: finding by a picture needs a glance model, and this memory has none")
        cells = yield from self._glance.cells(picture)
        inner = cells[1:-1, 1:-1] if len(cells) > 2 else cells
        probe = yield from self._glance.probe_like(picture)
        return Target("", Text(None, probe), cells=inner.flatten(0, 1))

    def first_logit(self, target: Target, score: float) -> float:
        """Return the logit that a search's score alone gives."""
        if not target.name:
            return _EXAMPLE_SCALE * score
        confidences = self._judge.confidences
        line = confidences.first_look if self._glance else confidences.keys_look
        return line.logit({"score": self._scoring.seen_logit(score)})

    def frame_scores(self, words: str, ids: Sequence[int]) -> Steps[list[float]]:
        """Return how well each whole keyframe matches some words, on about the scale of logits."""
        assert self._glance
        probe = yield from self._glance.probe(caption(plain_name(words)))
        scores = yield from self._scoring.scores(Text(None, probe), ids)
        return [self._scoring.seen_logit(score) for score in scores]

    def check(self, target: Target, frame: Evidence) -> Steps[Look]:
        picture = self._frames.picture(frame)
        if picture is None:
            return Look(-SUREST, frame)
        if target.text.glance is None:
            look = yield from self._check_by_keys(target, frame)
        else:
            look = yield from self._check_by_glances(target, target.text.glance, frame, picture)
        return Look(min(max(look.logit, -SUREST), SUREST), look.frame)

    def check_part(self, target: Target, picture: Picture, part: Box) -> Steps[float]:
        """Return the logit that a part of a picture shows the thing, by a glance alone."""
        if target.cells is not None and self._glance:
            cells = (yield from self._glance.cells(part.cut(picture))).flatten(0, 1)
            cosine = float((target.cells @ cells.T).amax(1).mean())
            return self._judge.confidences.example_look.logit({"cosine": cosine})
        if target.text.glance is None:
            return 0.0
        glanced = yield from self._glance_at(part.cut(picture))
        score, _ = _best_key(glanced.keys, target.text.glance)
        return self.first_logit(target, score)

    def _check_by_keys(self, target: Target, frame: Evidence) -> Steps[Look]:
        signals, logit = {}, 0.0
        if frame.id:  # an unstored frame has no keys
            score = yield from self._scoring.score(target.text, frame.id)
            signals["score"] = self._scoring.seen_logit(score)
            logit = self.first_logit(target, score)
        if HOPELESS - 1 < logit < _SURE_AT_FIRST + 1:
            signals["answerer"] = yield from self._answerer_sees(target, frame)
            logit = self._judge.logit("keys_look", signals, frame)
        return Look(logit, self._scoring.marked(target.text, frame))

    def _check_by_glances(
        self, target: Target, probe: Probe, frame: Evidence, picture: Picture
    ) -> Steps[Look]:
        scoring = self._scoring
        keys = scoring.glance_keys(frame.id)
        if keys is None:
            whole = yield from self._glance_at(picture)
            keys = whole.keys
            frame = replace(frame, region=matching_region(_heat(whole, probe, picture).numpy(), frame))
        else:
            frame = scoring.marked(target.text, frame)
        box = around_region(frame, CROP)
        if not target.name:
            whole_logit = yield from self.check_part(target, picture, Box(0, 0, 1, 1))
            crop_logit = yield from self.check_part(target, picture, box)
            return Look(max(whole_logit, crop_logit), frame)

        score, key = _best_key(keys, probe)
        logit = self._judge.logit("first_look", {"score": scoring.seen_logit(score)}, frame)
        if logit <= HOPELESS or (logit >= _SURE_AT_FIRST and not target.colours):
            return Look(min(logit, _SURE_AT_FIRST), frame)

        cropped = box.cut(picture)
        crop = yield from self._glance_at(cropped)
        crop_score, crop_key = _best_key(crop.keys, probe)
        frame = _pointed_again(frame, box, _heat(crop, probe, cropped))
        signals = {
            "score": scoring.seen_logit(max(score, crop_score)),
            "crop_gain": scoring.seen_logit(crop_score) - scoring.seen_logit(score),
            "colour": (yield from self.colour_shortfall(target.colours, (key + crop_key) / 2)),
        }
        logit = self._judge.logit("crop_look", signals, frame)
        if abs(logit) >= SURE or not self._answerer.reads(target.name):
            return Look(logit, frame)

        verified = yield from self._answerer_sees(target, frame)
        return Look(self._judge.logit("verified_look", {**signals, "answerer": verified}, frame), frame)

    def _answerer_sees(self, target: Target, frame: Evidence) -> Steps[float]:
        return self._answerer.affirms([frame], f"Does the image show {target.name}?")

    def _glance_at(self, picture: Picture) -> Steps[Encoded]:
        assert self._glance
        return (yield from self._glance.encode([self._glance.prepare(picture)]))[0]

    def colour_shortfall(self, named: tuple[str, ...], key: Tensor) -> Steps[float]:
        """Return how far the named colours fall behind the one that matches best: 0, or less."""
        if not named or self._glance is None:
            return 0.0
        scores = {}
        for colour in _COLOURS:
            probe = yield from self._glance.probe(caption(f"a {colour} object"))
            score, _ = _best_key(key[None], probe)
            scores[colour] = self._scoring.seen_logit(score)
        return max(scores[colour] for colour in named) - max(scores.values())


def colours_in(text: str) -> tuple[str, ...]:
    text = text.lower()
    return tuple(
        colour for colour, forms in _COLOURS.items() if re.search(rf"(?<![a-z])({forms})(?![a-z])", text)
    )


def _best_key(keys: Tensor, probe: Probe) -> tuple[float, Tensor]:
    """Return the score of the key that matches best, and that key."""
    matches = keys @ probe.vectors[0]
    return float(matches.max()) + probe.bias, keys[matches.argmax()]


def _heat(glanced: Encoded, probe: Probe, picture: Picture) -> Tensor:
    """Return how well each patch matches, [side, side]."""
    assert glanced.patches is not None
    side = math.isqrt(len(glanced.patches))
    return favouring_detail((glanced.patches @ probe.vectors[0]).view(side, side), picture)


def _pointed_again(frame: Evidence, crop: Box, heat: Tensor) -> Evidence:
    """Return the frame with the region that its crop's heat marks, which is finer than its own."""
    side = 1000  # any size will do, since only shares of it are used
    inner = matching_region(heat.numpy(), replace(frame, width=side, height=side, rotation=0))
    across = (crop.right - crop.left) / side
    down = (crop.bottom - crop.top) / side
    left = crop.left + inner.x_offset * across
    top = crop.top + inner.y_offset * down
    box = Box(left, top, left + inner.width * across, top + inner.height * down)
    return replace(frame, region=region_of(box, frame))
