"""Whether a thing was seen, and where it is."""

import math
from collections.abc import Sequence
from dataclasses import replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.language.plan import Relation, Tense
from shallowstream_ros.questions.kinds.reading import sign_by
from shallowstream_ros.questions.looking import MEASURED, affirm, deny, find, last_offset
from shallowstream_ros.questions.present import no_present, present_frames, silent_camera
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.lessons import load_lessons
from shallowstream_ros.things.finder import APART_NS, Found
from shallowstream_ros.things.positions import as_gone
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.second_look import SURE, UNCHECKED, Look
from shallowstream_ros.types import SECOND, Sighting, Verdict

_SIGN_REACH = 2.5  # metres


def seen(request: Request, route: Route) -> Steps[Outcome]:
    plan, replies = route.plan, request.replies
    if not plan.things:
        return request.cannot_tell("which")
    # A bare yes or no to "Is there no dog?" could mean either, so that reply only says what was seen.
    named = len(plan.things) > 1 or plan.negated
    outcomes = []
    for wanted in route.wanted:
        outcome = yield from _seen(request, route, wanted, named)
        outcomes.append(outcome)
        if outcome.verdict == Verdict.YES and not plan.every:
            outcomes = [outcome]
            break
    outcome = _joined(outcomes, plan.every)
    if outcome.verdict == Verdict.UNKNOWN:
        return outcome
    if plan.negated:
        return replace(outcome, verdict=Verdict.NONE)
    if named:
        lead = replies("agree" if outcome.verdict == Verdict.YES else "disagree")
        return replace(outcome, text=lead + outcome.text)
    return outcome


def where(request: Request, route: Route) -> Steps[Outcome]:
    plan, tools = route.plan, request.tools
    if not plan.things and (place := tools.places.named(plan.places[0] if plan.places else "")):
        there = tools.store.keyframes(tools.places.keyframes_in(place.name)[-1:])
        text = request.replies("place", place.name, request.replies.point(place.pose))
        if no_goal := tools.places.why_no_goal_at(place.name):
            text += request.replies("no goal", no_goal)
        return Outcome(text, confidence=MEASURED, seen=UNCHECKED, evidence=[k.evidence() for k in there])
    if not plan.things and not route.narrowed:
        return request.cannot_tell("which")
    outcomes = []
    things: Sequence[Wanted | None] = route.wanted or [None]
    for wanted in things:
        outcomes.append((yield from _where(request, route, wanted, named=len(plan.things) > 1)))
    located = [outcome for outcome in outcomes if outcome.sightings]
    if plan.every or not located:
        return _joined(outcomes, plan.every)
    # Any of them will do, as when each serves a need.
    located = [outcome for outcome in located if not outcome.sightings[0].gone] or located
    if plan.order == Order.NEAREST:
        distance = tools.places.distance_from(None)
        return min(located, key=lambda one: distance(one.sightings[0].evidence, one.sightings[0].position))
    return located[0]


def _seen(request: Request, route: Route, wanted: Wanted, named: bool) -> Steps[Outcome]:
    """With `named`, the reply names the thing, and has no yes or no."""
    plan, replies = route.plan, request.replies
    if not route.retrieved:
        now = yield from _in_view(request, route, wanted, named)
        # "Is there a ladder?" may be about what is out of view, whatever the gate made of it.
        if now.verdict == Verdict.YES or not route.open_to_history:
            return now
        route = replace(route, retrieved=True)
    as_it_is = plan.tense != Tense.PAST
    order = Order.LATEST if as_it_is and not plan.order else plan.order
    found = yield from find(request, route, wanted, order)
    if not found.sightings:
        return deny(
            request, route, wanted, found, replies("not seen thing" if named else "no", wanted.phrase)
        )
    sighting = found.sightings[0]
    if as_it_is and (plan.places or plan.near or wanted.setting or sighting.gone):
        look = yield from last_look(request, wanted, sighting)
        if look and look.logit <= -SURE:
            outcome = say_gone(request, wanted, sighting, look, Verdict.NO)
            lead = replies("thing", wanted.phrase) if named else replies("no longer")
            return replace(outcome, text=lead + outcome.text)
        if (look is None or look.logit < 0) and _has_been_back(request, route, sighting):
            return unclear_since(request, sighting, "unclear since")
    lead = replies("thing", wanted.phrase) if named else replies("yes")
    return affirm(request, lead + replies.sighting(sighting), wanted, [sighting], Verdict.YES)


def _in_view(request: Request, route: Route, wanted: Wanted, named: bool) -> Steps[Outcome]:
    replies = request.replies
    frames = present_frames(request, route)
    if not frames:
        return no_present(request, route)
    lookup = request.tools.lookup
    found = lookup.without_doubtful((yield from lookup.in_frames(wanted, frames)))
    now = replies("now" if replies.has_clock else "last frame")
    if found.sightings:
        text = replies("in view thing" if named else "yes now", now, wanted.phrase)
        return affirm(request, text, wanted, found.sightings, Verdict.YES)
    text = replies("not in view thing" if named else "not now", now, wanted.phrase)
    return silent_camera(request, route) or deny(request, route, wanted, found, text)


def _where(request: Request, route: Route, wanted: Wanted | None, named: bool) -> Steps[Outcome]:
    replies = request.replies
    name = wanted.phrase if wanted else ""
    # Things move, so the latest sighting is the one to drive to.
    found = yield from find(request, route, wanted, route.plan.order or Order.LATEST)
    if not found.sightings:
        return deny(request, route, wanted, found, replies("not seen thing" if named else "not seen", name))
    sighting = found.sightings[0]
    outcome = affirm(request, replies.sighting(sighting), wanted, [sighting])
    if wanted and (sighting.position or sighting.gone):
        target = yield from request.tools.second_look.target(wanted.name)
        if empty := (yield from request.tools.positions.gone_in(sighting, target)):
            outcome = say_gone(request, wanted, sighting, Look(-SURE, empty), Verdict.NONE)
    if (
        route.plan.asks_for_a_name
        and not sighting.place
        and (sign := sign_by(request, sighting, Relation.NEAR, _SIGN_REACH))
    ):
        outcome = replace(
            outcome, text=replies("nearest sign", replies("quotation", sign.text)) + outcome.text
        )
    for lesson in load_lessons(request.tools.store, [sighting.thing]).values():
        outcome = replace(outcome, text=outcome.text + (replies("note", lesson.note) if lesson.note else ""))
    return replace(outcome, text=replies("thing", name) + outcome.text) if named else outcome


def last_look(request: Request, wanted: Wanted, sighting: Sighting) -> Steps[Look | None]:
    target = yield from request.tools.second_look.target(wanted.name)
    return (yield from request.tools.revisits.last_look(sighting, target))


def _has_been_back(request: Request, route: Route, sighting: Sighting) -> bool:
    """Tell whether the robot has left the question's place since a sighting, and come back to it."""
    if not route.narrowed or not route.allowed:
        return False
    store = request.tools.store
    inside = set(route.allowed)
    since = store.ids("offset_ns > ?", last_offset(sighting) * SECOND + APART_NS)
    away = next((at for at, key in enumerate(since) if key not in inside), len(since))
    return not inside.isdisjoint(since[away:])


def say_gone(request: Request, wanted: Wanted, sighting: Sighting, look: Look, verdict: Verdict) -> Outcome:
    """Give both times: when it was last seen, and when its spot was seen without it."""
    replies, empty = request.replies, look.frame
    text = replies.sighting(sighting) + replies("gone", replies.when(empty, empty.last_seen_ns))
    outcome = affirm(request, text, wanted, [as_gone(sighting, empty)], verdict)
    absent = request.tools.lookup.chance_absent(Found([], empty, chance(look.logit), first_logit=look.logit))
    return replace(outcome, confidence=outcome.confidence * absent, evidence=[sighting.evidence, empty])


def unclear_since(request: Request, sighting: Sighting, reason: str) -> Outcome:
    last = request.replies.sighting(sighting, "last seen")
    return request.cannot_tell(reason, last, evidence=[sighting.evidence], seen=sighting.confidence)


def _joined(outcomes: list[Outcome], every: bool) -> Outcome:
    """Make one reply of those about several things. Without `every`, none of them is a yes."""
    if len(outcomes) == 1:
        return outcomes[0]
    denied = [outcome for outcome in outcomes if outcome.verdict == Verdict.NO]
    doubted = [outcome for outcome in outcomes if outcome.verdict == Verdict.UNKNOWN]
    if every and denied:  # one that is missing settles it
        verdict, confidence = Verdict.NO, max(outcome.confidence for outcome in denied)
    elif doubted:
        verdict, confidence = Verdict.UNKNOWN, 0.0
        outcomes = [*doubted, *(outcome for outcome in outcomes if outcome.verdict != Verdict.UNKNOWN)]
    else:
        verdict, confidence = outcomes[0].verdict, math.prod(outcome.confidence for outcome in outcomes)
    chances = [outcome.seen for outcome in outcomes]
    return Outcome(
        text=" ".join(outcome.text for outcome in outcomes),
        verdict=verdict,
        confidence=confidence,
        seen=min(chances) if every else max(chances),
        evidence=[frame for outcome in outcomes for frame in outcome.evidence],
        sightings=[sighting for outcome in outcomes for sighting in outcome.sightings],
        names_gaps=any(outcome.names_gaps for outcome in outcomes),
    )
