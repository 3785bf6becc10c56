"""Chooses the frames that the answerer is shown."""

from dataclasses import dataclass, replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.errors import EmptyError
from shallowstream_ros.language.naming import name_key
from shallowstream_ros.language.plan import Tense
from shallowstream_ros.questions.present import present_frames
from shallowstream_ros.questions.request import Request
from shallowstream_ros.questions.route import Route, best_matches
from shallowstream_ros.requests import Order
from shallowstream_ros.retrieval.selection import spread
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.lessons import taught_names
from shallowstream_ros.things.finder import Found
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Evidence


@dataclass(frozen=True)
class Shown:
    frames: list[Evidence]
    """The best first."""
    found: Found
    """What the search for the question's thing came to."""
    outdated: bool = False
    """Whether the question is about how the thing is, and the newest view of its spot does not show it."""


def frames_to_show(request: Request, route: Route, wanted: Wanted | None) -> Steps[Shown]:
    if not route.retrieved:
        now = yield from _checked(request, route, present_frames(request, route), wanted)
        if wanted is None or now.found.seen >= 0.5 or not route.open_to_history:
            return now
    if wanted and not route.scope.ids:
        return (yield from _from_history(request, route, wanted))
    tools = request.tools
    ids = tools.store.ids() if route.allowed is None else route.allowed
    if route.moment is not None or route.plan.tense != Tense.PAST:
        keyframes = tools.scenes.nearest(ids, route.moment)
    else:
        keyframes = tools.store.keyframes(spread(ids, route.most_frames)[::-1])
    return (yield from _checked(request, route, [keyframe.evidence() for keyframe in keyframes], wanted))


def with_others(request: Request, route: Route, best: Evidence) -> Steps[list[Evidence]]:
    """Add the other frames that may help."""
    text, hits = route.matches or (None, [])
    return request.tools.gatherer.gather(
        best,
        text,
        hits,
        side=route.plan.side,
        allowed=route.allowed,
        count=route.most_frames,
        patient=bool(route.query.max_evidence),
    )


def loaded(request: Request, route: Route, frames: list[Evidence]) -> Steps[list[Evidence]]:
    """Get frames ready for the answerer, and return those that can still be looked at."""
    request.tools.in_use.add(frames)
    request.start_looking()
    frames = yield from request.tools.answerer.load(frames)
    if not frames:
        reason = "no frame has arrived yet" if route.query.scope.unlimited else "the scope holds no frame"
        raise EmptyError(f"there is nothing to answer from: {reason}")
    return frames


def in_time_order(frames: list[Evidence]) -> list[Evidence]:
    return sorted(frames, key=lambda frame: frame.offset)


def _checked(request: Request, route: Route, frames: list[Evidence], wanted: Wanted | None) -> Steps[Shown]:
    if wanted is None or not frames:
        return Shown(frames[: route.most_frames], Found([], None, UNCHECKED if frames else 0.0))
    looks = yield from request.tools.lookup.looks_at(wanted.phrase, frames)
    found = Found([], looks[0].frame, chance(looks[0].logit), first_logit=looks[0].logit)
    if found.seen < 0.5:
        found = yield from request.tools.lookup.among_things(wanted, frames, found)
    return Shown([look.frame for look in looks[: route.most_frames]], found)


def _from_history(request: Request, route: Route, wanted: Wanted) -> Steps[Shown]:
    tools, plan = request.tools, route.plan
    as_it_is = plan.tense != Tense.PAST and not plan.order
    if not plan.chinese:  # the shallow keys know only English
        route = replace(route, matches=(yield from best_matches(request, route)))
    order, budget = Order.LATEST if as_it_is else plan.order, request.settings.search_budget
    # No frame matches a name that a user gave, or the words on a sign.
    is_taught = name_key(wanted.name) in map(name_key, taught_names(tools.store))
    if is_taught or (wanted.quoted and not route.query.choices):
        found = yield from tools.lookup.in_memory(wanted, route.allowed, order, 1, budget)
        return Shown([sighting.evidence for sighting in found.sightings], found)
    found = Found([], None, 0.0)
    # A phrase can fail where its thing is plain to see: the answerer is given the rest of it anyway.
    for name in dict.fromkeys([wanted.phrase, wanted.name]):
        target = yield from tools.second_look.target(name)
        tried = yield from tools.finder.sightings(target, route.allowed, order, 1, budget, route.matches)
        found = max(tried, found, key=lambda found: found.seen)
        if found.sightings:
            break
    if not found.sightings and tools.recogniser:  # it may be too small for a whole frame to match
        matches = yield from tools.recogniser.matches(wanted.name, route.allowed, order)
        if matches.passed:
            found = yield from tools.lookup.in_memory(Wanted(wanted.name), route.allowed, order, 1, budget)

    if not route.narrowed and (as_it_is or not found.sightings):  # the newest frames may not be indexed yet
        unstored = [frame for frame in present_frames(request, route) if not frame.id]
        now = yield from _checked(request, route, unstored, wanted)
        if now.frames and (now.found.seen >= 0.5 or found.closest is None):
            return replace(now, frames=now.frames[:1])
    if not found.sightings:
        return Shown((yield from with_others(request, route, found.closest)) if found.closest else [], found)
    sighting = found.sightings[0]
    found = replace(found, seen=sighting.confidence)
    if sighting.thing and not sighting.gone:
        return Shown([sighting.evidence], found)
    if not as_it_is:
        return Shown((yield from with_others(request, route, sighting.evidence)), found)

    # How a thing is, only the newest view of it tells. An older frame beside it would mislead.
    last = yield from tools.revisits.last_look(sighting, target)
    if last is None:
        return Shown([tools.revisits.last_frame(sighting, target)], found)
    if last.logit >= 0:
        return Shown([last.frame], found)
    return Shown([last.frame, sighting.evidence], found, outdated=True)
