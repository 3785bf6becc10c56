"""Serves a `Find`: the sightings of a thing, by its name or by a picture of it."""

from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.inputs.compressed import decode_example
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Find
from shallowstream_ros.steps import Steps
from shallowstream_ros.types import FindResult, Sighting

_DEFAULT_RESULTS = 4
_DEFAULT_EVENTS = 16


def find(
    tools: Toolkit, request: Find, allowed: list[int] | None, budget: int, stopwatch: Stopwatch
) -> Steps[FindResult]:
    if not tools.store.cameras():
        raise EmptyError("the memory is empty: no frame has been indexed yet")
    if request.example or request.text.strip():
        sightings = yield from _sightings(tools, request, allowed, budget)
    else:
        sightings = tools.scenes.events(allowed, request.order, request.max_results or _DEFAULT_EVENTS)
    stopwatch.lap("search_ms")
    if request.include_images:
        shown = tools.frames.with_images([sighting.evidence for sighting in sightings])
        sightings = [
            replace(sighting, evidence=frame) for sighting, frame in zip(sightings, shown, strict=True)
        ]
    stopwatch.total("total_ms")
    return FindResult(tools.store.end()[1], tuple(sightings), stopwatch.timing)


def _sightings(
    tools: Toolkit, request: Find, allowed: list[int] | None, budget: int
) -> Steps[list[Sighting]]:
    """With both an example and a name, the example finds the candidates, and both must hold."""
    look, scope = tools.second_look, request.scope
    if request.example:
        target = yield from look.example(decode_example(request.example))
    else:
        target = yield from look.target(request.text)
    count = request.max_results or _DEFAULT_RESULTS
    near = scope.near if scope.radius else None
    found = yield from tools.finder.sightings(target, allowed, request.order, count, budget, near=near)
    if not (request.example and request.text.strip()):
        return found.sightings
    named = yield from look.target(request.text)
    sightings = []
    for sighting in found.sightings:
        by_name = yield from look.check(named, sighting.evidence)
        if by_name.logit >= 0:
            sightings.append(replace(sighting, confidence=min(sighting.confidence, chance(by_name.logit))))
    return sightings
