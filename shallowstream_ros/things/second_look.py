"""Checks that a frame really shows a thing, and not only something like it.

There are three looks, each dearer than the last: the search's score, a glance at a crop around the match,
and the answerer's yes or no. It stops at the first that is sure. docs/answers.md has the method.
"""

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from shallowstream_ros.answerers.answerer import Answerer
from shallowstream_ros.encoders.base import Encoded, Probe
from shallowstream_ros.encoders.glance import GlanceEncoder, caption, favouring_detail
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.naming import plain_name
from shallowstream_ros.retrieval.frames import Frames
from shallowstream_ros.retrieval.scoring import Scoring, Text
from shallowstream_ros.retrieval.selection import Box, around_region, matching_region, region_of
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import Evidence, Picture

UNCHECKED = 0.5
"""`seen` for a reply that names no thing, so that there was nothing to check."""
HOPELESS = -3.0
SURE = 2.5
CROP = 0.42  # of each side

# Weights of the better score so far, the colour's lead and the verdict, and then a constant.
_FIRST = (1.21, -1.2)
_CROPPED = (1.69, 1.69, -2.48)
_VERIFIED = (1.38, 1.4, 0.82, -2.94)
_KEYS_BIAS = 0.5  # without a glance model, the score's logit and the verdict are simply added
_ALIKE = (18.7, -9.7)  # of the mean cosine of an example's cells with their best matches
_EXAMPLE_SCALE = 14.0  # a search by an example only ranks, so its scores have no fixed zero
_FIRST_SURE = 3.5
_MOST = 5.0  # no look is more reliable than this logit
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
class Thing:
    """What is looked for. `name` is empty for an example picture."""

    name: str
    text: Text
    colours: tuple[int, ...] = ()
    """The colours in its name."""
    cells: Tensor | None = None
    """An example's, without its border, which is mostly background."""


class Look(NamedTuple):
    logit: float
    frame: Evidence
    """With the thing's region."""


class SecondLook:
    def __init__(
        self, scoring: Scoring, glance: GlanceEncoder | None, frames: Frames, answerer: Answerer
    ) -> None:
        self._scoring = scoring
        self._glance = glance
        self._frames = frames
        self._answerer = answerer
        self._colours: list[Probe] = []

    def thing(self, words: str) -> Steps[Thing]:
        name = plain_name(words)
        reading = (
            (yield from self._scoring.read_shallow(name)) if self._glance is None or name.isascii() else None
        )
        probe = (yield from self._glance.probe(caption(name))) if self._glance else None
        # A colour comes before its noun, which tells an orange from an orange vest.
        named = (re.search(rf"(?<![a-z])({forms})(?![a-z]).", name.lower()) for forms in _COLOURS.values())
        return Thing(name, Text(reading, probe), tuple(at for at, found in enumerate(named) if found))

    def example(self, picture: Picture) -> Steps[Thing]:
        if self._glance is None:
            raise InvalidError("example: finding by a picture needs a glance model, and this memory has none")
        cells = yield from self._glance.cells(picture)
        inner = cells[1:-1, 1:-1] if len(cells) > 2 else cells
        return Thing("", Text(None, (yield from self._glance.probe_like(picture))), cells=inner.flatten(0, 1))

    def promise(self, thing: Thing, score: float) -> float:
        """Return the logit that a search's score alone gives."""
        if not thing.name:
            return _EXAMPLE_SCALE * score
        scaled = self._scoring.seen_logit(score)
        return _FIRST[0] * scaled + _FIRST[1] if self._glance else scaled + _KEYS_BIAS

    def check(self, thing: Thing, frame: Evidence) -> Steps[Look]:
        logit, frame = yield from self._check(thing, frame)
        return Look(min(max(logit, -_MOST), _MOST), frame)

    def check_part(self, thing: Thing, picture: Picture, part: Box) -> Steps[float]:
        """Return the logit that a part of a picture shows the thing, by a glance alone."""
        if thing.cells is not None and self._glance:
            cells = (yield from self._glance.cells(part.cut(picture))).flatten(0, 1)
            return _line(_ALIKE, [float((thing.cells @ cells.T).amax(1).mean())])
        probe = thing.text.glance
        return (
            self.promise(thing, _best((yield from self._look_at(part.cut(picture))).keys, probe)[0])
            if probe
            else 0.0
        )

    def _check(self, thing: Thing, frame: Evidence) -> Steps[Look]:
        scoring, probe = self._scoring, thing.text.glance
        if (picture := self._frames.picture(frame)) is None:
            return Look(-_MOST, frame)
        if probe is None:
            logit = self.promise(thing, (yield from scoring.score(thing.text, frame.id))) if frame.id else 0.0
            if HOPELESS - 1 < logit < _FIRST_SURE + 1:
                logit += yield from self._answerer.verify([frame], thing.name)
            return Look(logit, scoring.marked(thing.text, frame))

        if (keys := scoring.glance_keys(frame.id)) is not None:
            frame = scoring.marked(thing.text, frame)
        else:
            keys = (whole := (yield from self._look_at(picture))).keys
            frame = replace(frame, region=matching_region(_heat(whole, probe, picture).numpy(), frame))
        if not thing.name:
            whole_logit = yield from self.check_part(thing, picture, Box(0, 0, 1, 1))
            return Look(
                max(whole_logit, (yield from self.check_part(thing, picture, around_region(frame, CROP)))),
                frame,
            )
        score, key = _best(keys, probe)
        first = self.promise(thing, score)
        if first <= HOPELESS or (first >= _FIRST_SURE and not thing.colours):
            return Look(min(first, _FIRST_SURE), frame)

        box = around_region(frame, CROP)
        crop = yield from self._look_at(part := box.cut(picture))
        crop_score, crop_key = _best(crop.keys, probe)
        frame = _pointed_again(frame, box, _heat(crop, probe, part))
        lead = yield from self._colour_lead(thing, (key + crop_key) / 2)
        signals = [scoring.seen_logit(max(score, crop_score)), lead]
        if abs(logit := _line(_CROPPED, signals)) >= SURE or not self._answerer.reads(thing.name):
            return Look(logit, frame)
        return Look(
            _line(_VERIFIED, [*signals, (yield from self._answerer.verify([frame], thing.name))]), frame
        )

    def _look_at(self, picture: Picture) -> Steps[Encoded]:
        assert self._glance
        return (yield from self._glance.encode([self._glance.prepare(picture)]))[0]

    def _colour_lead(self, thing: Thing, key: Tensor) -> Steps[float]:
        """Return how far the named colour falls behind the one that matches best, or 0."""
        if not thing.colours or self._glance is None:
            return 0.0
        for colour in list(_COLOURS)[len(self._colours) :]:
            self._colours.append((yield from self._glance.probe(caption(f"a {colour} object"))))
        scores = [self._scoring.seen_logit(_best(key[None], probe)[0]) for probe in self._colours]
        return max(scores[at] for at in thing.colours) - max(scores)


def _best(keys: Tensor, probe: Probe) -> tuple[float, Tensor]:
    matches = keys @ probe.vectors[0]
    return float(matches.max()) + probe.bias, keys[matches.argmax()]


def _heat(looked: Encoded, probe: Probe, picture: Picture) -> Tensor:
    assert looked.patches is not None
    return favouring_detail(
        (looked.patches @ probe.vectors[0]).view(math.isqrt(len(looked.patches)), -1), picture
    )


def _pointed_again(frame: Evidence, crop: Box, heat: Tensor) -> Evidence:
    side = 1000
    inner = matching_region(heat.numpy(), replace(frame, width=side, height=side, rotation=0))
    across, down = (crop.right - crop.left) / side, (crop.bottom - crop.top) / side
    left, top = crop.left + inner.x_offset * across, crop.top + inner.y_offset * down
    return replace(
        frame, region=region_of(Box(left, top, left + inner.width * across, top + inner.height * down), frame)
    )


def _line(weights: tuple[float, ...], signals: list[float]) -> float:
    return sum(weight * signal for weight, signal in zip(weights, [*signals, 1.0], strict=True))
