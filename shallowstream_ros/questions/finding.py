"""Serves a `Find`: the sightings of a thing, by its name or by a picture of it."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from shallowstream_ros.errors import EmptyError, InvalidError
from shallowstream_ros.questions.case import Tools
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.requests import Find
from shallowstream_ros.retrieval.retriever import chance
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import FindResult, Picture, Sighting

_DEFAULT_RESULTS = 4
_DEFAULT_EVENTS = 16


def find(
    tools: Tools, request: Find, allowed: list[int] | None, budget: int, watch: Stopwatch
) -> Steps[FindResult]:
    if not tools.store.cameras():
        raise EmptyError("the memory is empty: no frame has been indexed yet")
    if request.example or request.text.strip():
        sightings = yield from _sightings(tools, request, allowed, budget)
    else:
        sightings = tools.scenes.events(allowed, request.order, request.max_results or _DEFAULT_EVENTS)
    watch.lap("search_ms")
    if request.include_images:
        shown = tools.frames.with_images([sighting.evidence for sighting in sightings])
        sightings = [
            replace(sighting, evidence=frame) for sighting, frame in zip(sightings, shown, strict=True)
        ]
    watch.total("total_ms")
    return FindResult(tools.store.end()[1], tuple(sightings), watch.timing)


def _sightings(tools: Tools, request: Find, allowed: list[int] | None, budget: int) -> Steps[list[Sighting]]:
    """With both an example and a name, the example finds the candidates, and both must hold."""
    look, scope = tools.second_look, request.scope
    named = (yield from look.thing(request.text)) if request.text.strip() else None
    thing = named if named and not request.example else (yield from look.example(_decoded(request.example)))
    count, near = request.max_results or _DEFAULT_RESULTS, scope.near if scope.radius else None
    found = yield from tools.finder.sightings(thing, allowed, request.order, count, budget, near=near)
    if named is None or named is thing:
        return found.sightings
    sightings = []
    for sighting in found.sightings:
        confidence = min(sighting.confidence, chance((yield from look.check(named, sighting.evidence)).logit))
        sightings += [replace(sighting, confidence=confidence)] * (confidence >= 0.5)
    return sightings


def _decoded(example: bytes) -> Picture:
    try:
        with Image.open(io.BytesIO(example)) as image:
            return np.array((ImageOps.exif_transpose(image) or image).convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError):
        raise InvalidError("example is not a picture that can be read; give a JPEG or PNG file") from None
