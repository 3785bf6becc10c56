"""What the handlers share: finding the things that a question names, and replying on what was found."""

from dataclasses import replace

from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.questions.coverage import MUCH
from shallowstream_ros.questions.present import present_frames
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import Found
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Sighting, Verdict

MEASURED = 0.95
"""The confidence of a reply that is read off stamps and poses, with no look that could have gone wrong."""


def find(request: Request, route: Route, wanted: Wanted | None, order: Order, count: int = 1) -> Steps[Found]:
    """Find a thing in the scope. With none ("when was that?"), the scope's own frames are the sightings."""
    tools = request.tools
    if wanted is None:
        visits = yield from tools.scenes.visits(route.allowed or [])
        if order != Order.EARLIEST:
            visits.sort(key=last_offset, reverse=True)
        tools.in_use.add(visit.evidence for visit in visits[:count])
        return Found(visits[:count], None, UNCHECKED if visits else 0.0, partial=len(visits) > count)
    budget = request.settings.search_budget
    found = yield from tools.lookup.in_memory(wanted, route.allowed, order, count, budget)
    found = tools.lookup.without_doubtful(found)
    if found.sightings or route.narrowed:
        return found
    # What came into view a moment ago is not in the index yet.
    unstored = [frame for frame in present_frames(request, route) if not frame.id]
    now = tools.lookup.without_doubtful((yield from tools.lookup.in_frames(wanted, unstored)))
    return now if now.sightings or found.closest is None else found


def first_wanted(route: Route) -> Wanted | None:
    return next(iter(route.wanted), None)


def last_offset(sighting: Sighting) -> float:
    return offset_at(sighting.evidence, sighting.end_ns)


def affirm(
    request: Request,
    text: str,
    wanted: Wanted | None,
    sightings: list[Sighting],
    verdict: Verdict = Verdict.NONE,
) -> Outcome:
    """Reply on the strength of sightings. The reply is only as sure as the least sure of them."""
    weakest = min(sightings, key=lambda sighting: sighting.confidence)
    return Outcome(
        text=text,
        verdict=verdict,
        confidence=request.tools.lookup.chance_right(weakest) if wanted else MEASURED,
        seen=weakest.confidence,
        evidence=[sighting.evidence for sighting in sightings],
        sightings=sightings,
        subject=wanted.phrase if wanted else "",
    )


def deny(request: Request, route: Route, wanted: Wanted | None, found: Found, text: str = "") -> Outcome:
    """Say that a thing was not seen, if that is sure enough, and give the frame that came closest."""
    tools, replies, coverage = request.tools, request.replies, route.coverage
    evidence = [found.closest] if found.closest else []

    def cannot_tell(reason: str, *values: object) -> Outcome:
        return request.cannot_tell(reason, *values, evidence=evidence, seen=found.seen)

    if route.plan.unknown_place:
        return cannot_tell("unknown place", route.plan.unknown_place)
    if wanted and wanted.quoted and found.closest is None:
        return with_gaps(cannot_tell("not read", wanted.quoted))
    if wanted is None or found.closest is None:
        return with_gaps(cannot_tell("no frames"))
    if found.unconfirmed:
        return cannot_tell("unconfirmed", wanted.name, wanted.qualifiers)
    confidence = tools.lookup.chance_absent(found)
    if confidence < tools.judge.confidences.least_for_verdict:
        return cannot_tell("near miss", wanted.name)
    if not route.retrieved:  # the gaps are in the past
        return Outcome(text, Verdict.NO, confidence, found.seen, evidence)
    if coverage.missing >= MUCH or tools.store.left_out():
        return with_gaps(cannot_tell("much missing"))
    confidence *= 1 - coverage.missing
    denial = Outcome(text or replies("not seen"), Verdict.NO, confidence, found.seen, evidence)
    return with_gaps(denial)


def with_gaps(outcome: Outcome) -> Outcome:
    """Have the gaps named, for a reply that could have been another without them."""
    return replace(outcome, names_gaps=True)
