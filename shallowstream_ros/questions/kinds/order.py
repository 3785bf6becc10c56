"""Which of two things came first, and what came before or after a thing."""

from dataclasses import replace
from typing import NamedTuple

from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.questions.coverage import MUCH
from shallowstream_ros.questions.looking import affirm, deny, find, first_wanted, last_offset, with_gaps
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Sighting, Verdict

_TOGETHER = 0.5  # seconds


class _Moment(NamedTuple):
    """One end of a thing's sighting."""

    wanted: Wanted
    sighting: Sighting
    stamp_ns: int

    @property
    def offset(self) -> float:
        return offset_at(self.sighting.evidence, self.stamp_ns)


def which_first(request: Request, route: Route) -> Steps[Outcome]:
    plan, replies = route.plan, request.replies
    if len(plan.things) != 2:
        return request.cannot_tell("which")
    # "A after B" holds if any sighting of A follows any of B, so it takes A's latest and B's earliest.
    by_side = {"after": (Order.LATEST, Order.EARLIEST), "before": (Order.EARLIEST, Order.LATEST)}
    by_ends = plan.order == Order.LATEST and not plan.side
    orders = by_side.get(plan.side, (Order.LATEST,) * 2 if by_ends else (Order.EARLIEST,) * 2)
    moments = []
    for wanted, order in zip(route.wanted, orders, strict=True):
        found = yield from find(request, route, wanted, order)
        if not found.sightings:
            return deny(request, route, wanted, found, replies("not seen thing", wanted.phrase))
        sighting = found.sightings[0]
        moments.append(_Moment(wanted, sighting, sighting.end_ns if by_ends else sighting.start_ns))

    one, other = sorted(moments, key=lambda moment: moment.offset, reverse=by_ends)
    one_time = replies.when(one.sighting.evidence, one.stamp_ns)
    other_time = replies.when(other.sighting.evidence, other.stamp_ns)
    text = replies("last" if by_ends else "first", one.wanted.name, one_time, other.wanted.name, other_time)
    verdict = Verdict.NONE
    holds = (one is moments[0]) == (plan.side == "before")
    # A thing that was in view all through the other's sighting was seen both before it and after it.
    encloses = last_offset(one.sighting) > last_offset(other.sighting) + _TOGETHER
    if abs(one.offset - other.offset) < _TOGETHER or (plan.side and not holds and encloses):
        text = replies("together", other_time)
    elif plan.side:
        verdict = Verdict.YES if holds else Verdict.NO
        text = replies("agree" if holds else "disagree") + text
    outcome = replace(affirm(request, text, one.wanted, [one.sighting, other.sighting], verdict), subject="")
    if verdict == Verdict.YES:
        return outcome
    if route.coverage.missing >= MUCH:
        outcome = request.cannot_tell("much missing", evidence=outcome.evidence, seen=outcome.seen)
    return with_gaps(outcome)


def beside(request: Request, route: Route) -> Steps[Outcome]:
    tools, replies, wanted = request.tools, request.replies, first_wanted(route)
    if wanted is None and not route.narrowed:
        return request.cannot_tell("which")
    found = yield from find(request, route, wanted, route.plan.order)
    if not found.sightings:
        return deny(request, route, wanted, found)
    sighting, side = found.sightings[0], route.plan.side or "after"
    # Frames that only say what "that" is are no limit on what lay beside it.
    allowed = route.allowed if wanted and not route.scope.ids else None
    scene = yield from tools.scenes.beside(sighting, side == "after", allowed)
    if scene is None:
        nothing = affirm(request, replies(f"nothing {side}"), wanted, [sighting], Verdict.NO)
        return with_gaps(replace(nothing, seen=0.0, sightings=(), subject=""))
    tools.in_use.add([scene.evidence])
    request.start_looking()
    description = yield from tools.descriptions.of(scene.evidence)
    return Outcome(
        text=replies(side, replies.when(scene.evidence, scene.start_ns), description),
        confidence=UNCHECKED * tools.lookup.chance_right(sighting) if wanted else UNCHECKED,
        seen=sighting.confidence,
        evidence=[scene.evidence, sighting.evidence],
        sightings=[scene, sighting],
    )
