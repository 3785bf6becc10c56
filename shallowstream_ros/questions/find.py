"""Serves a `Find`: the sightings of a thing, by its name or by a picture of it."""

from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.inputs.compressed import decode_example
from shallowstream_ros.language.plan import Kind, Role
from shallowstream_ros.language.reader import read
from shallowstream_ros.language.times import Span
from shallowstream_ros.questions.coverage import MUCH, coverage_of
from shallowstream_ros.questions.stopwatch import Stopwatch
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Find
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.lessons import taught_names
from shallowstream_ros.things.finder import Found
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.types import FindResult, Verdict

_DEFAULT_RESULTS = 4
_DEFAULT_EVENTS = 16
_OF_A_NAME = {Role.FILLER, Role.NAME, Role.ANCHOR, Role.QUOTED}


def find(
    tools: Toolkit, request: Find, allowed: list[int] | None, budget: int, stopwatch: Stopwatch
) -> Steps[FindResult]:
    if not tools.store.cameras():
        raise EmptyError("the memory is empty: no frame has been indexed yet")
    coverage = yield from coverage_of(tools, request.scope, Span())
    if request.example or request.text.strip():
        found = yield from _found(tools, request, allowed, budget)
        sightings = found.sightings
        verdict = _verdict(tools, found, coverage.missing)
    else:
        count = request.max_results or _DEFAULT_EVENTS
        sightings = yield from tools.scenes.events(allowed, request.order, count)
        verdict = Verdict.NONE
    stopwatch.lap("search_ms")
    shown = tools.frames.sightings_for_reply(sightings, request.include_images)
    stopwatch.total("total_ms")
    return FindResult(
        indexed_until_ns=tools.store.end()[1],
        sightings=shown,
        timing=stopwatch.timing,
        left_out=tools.store.left_out(),
        verdict=verdict,
        pending=tools.gaps.pending(),
        gaps=coverage.gaps,
    )


def _verdict(tools: Toolkit, found: Found, missing: float) -> Verdict:
    if found.sightings:
        return Verdict.YES if tools.lookup.without_doubtful(found).sightings else Verdict.UNKNOWN
    doubtful = tools.lookup.chance_absent(found) < tools.judge.confidences.least_for_verdict
    return Verdict.UNKNOWN if doubtful or missing >= MUCH or tools.store.left_out() else Verdict.NO


def _found(tools: Toolkit, request: Find, allowed: list[int] | None, budget: int) -> Steps[Found]:
    """With both an example and a name, the example finds the candidates, and both must hold."""
    count = request.max_results or _DEFAULT_RESULTS
    near = request.scope.near if request.scope.radius else None
    if not request.example:
        wanted = _wanted(request.text, taught_names(tools.store))
        if wanted is None:
            return Found([], None, 0.0)
        return (yield from tools.lookup.in_memory(wanted, allowed, request.order, count, budget, near))
    example = yield from tools.second_look.example(decode_example(request.example))
    found = yield from tools.finder.sightings(example, allowed, request.order, count, budget, near=near)
    if not request.text.strip():
        return found
    named = yield from tools.second_look.target(request.text)
    sightings = []
    seen = 0.0 if found.sightings else found.seen
    for sighting in found.sightings:
        by_name = yield from tools.second_look.check(named, sighting.evidence)
        confidence = min(sighting.confidence, chance(by_name.logit))
        seen = max(seen, confidence)
        if confidence >= 0.5:
            sightings.append(replace(sighting, confidence=confidence))
    return replace(found, sightings=sightings, seen=seen)


def _wanted(text: str, taught: list[str]) -> Wanted | None:
    """Part a name from its qualifiers. None is for a thing named by what it lacks, which no look can tell."""
    plan = read(text, taught=taught)
    if plan.negated:
        return None
    is_a_name = all(word.role in _OF_A_NAME for word in plan.words)
    if plan.kind == Kind.WHERE and len(plan.things) == 1 and is_a_name:
        wanted = Wanted.of(plan.things[0], plan)
        if wanted.qualifiers:
            return wanted
    return Wanted(text)
