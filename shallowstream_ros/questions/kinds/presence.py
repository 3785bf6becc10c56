"""Whether a thing was seen, where it is, and where the robot was."""

from shallowstream_ros.questions.case import Case, Outcome, Toolkit, check_frames
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import Found
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import Evidence, Sighting


def seen(tools: Toolkit, case: Case) -> Steps[Outcome]:
    if not case.retrieved:
        now = yield from _in_view(tools, case, case.present(tools))
        if now.seen >= 0.5 or not case.unsure:
            case.say(case.replies("yes now" if now.seen >= 0.5 else "not now"))
            return Outcome([now.closest] if now.closest else [], now.seen)
        case.retrieved = True
    found = yield from _find(tools, case, Order.BEST if case.plan.order == Order.NEAREST else case.plan.order)
    if not found.sightings:
        return case.deny(found, "no")
    case.say(case.replies("yes") + case.replies.sighting(found.sightings[0]))
    return outcome_of(found.sightings)


def where(tools: Toolkit, case: Case) -> Steps[Outcome]:
    replies, plan = case.replies, case.plan
    if place := tools.places.named(plan.thing or plan.place):
        case.say(replies("place", place.name, replies.point(place.pose)))
        there = tools.store.keyframes(tools.places.keyframes_in(place.name)[-1:])
        return Outcome([keyframe.evidence() for keyframe in there], UNCHECKED)
    # Things move, so the latest sighting is the one to drive to.
    found = yield from _find(tools, case, plan.order or Order.LATEST)
    if not found.sightings:
        return case.deny(found)
    sighting = found.sightings[0]
    case.say(replies.sighting(sighting))
    outcome = outcome_of([sighting])
    thing = (yield from tools.second_look.target(plan.thing)) if sighting.position else None
    if thing and (empty := (yield from tools.positions.gone_in(sighting, thing))):
        case.say(replies("gone", replies.when(empty, empty.last_seen_ns)))
        return Outcome([sighting.evidence, empty], outcome.seen)
    return outcome


def whereabouts(tools: Toolkit, case: Case) -> Steps[Outcome]:
    yield None
    replies = case.replies
    if case.narrowed:
        frames = [keyframe.evidence() for keyframe in tools.scenes.nearest(case.allowed or [], case.moment)]
    else:
        frames = case.present(tools)
    for frame in frames:
        if frame.pose:
            place = replies.named(tools.places.name_at(frame.pose, frame.run))
            case.say(replies("was at", replies.point(frame.pose), place, replies.when(frame, frame.stamp_ns)))
            return Outcome([frame], UNCHECKED)
    return case.refuse("no pose")


def outcome_of(sightings: list[Sighting]) -> Outcome:
    return Outcome([sighting.evidence for sighting in sightings], sightings[0].confidence)


def _find(tools: Toolkit, case: Case, order: Order) -> Steps[Found]:
    """What came into view a moment ago is not in the index yet."""
    found = yield from case.find(tools, order)
    for name in case.plan.things[1:] * (not found.sightings):
        found = max(found, (yield from case.find(tools, order, name=name)), key=lambda found: found.seen)
    if not found.sightings and not case.narrowed:
        unindexed = [frame for frame in case.present(tools) if not frame.id]
        if (now := (yield from _in_view(tools, case, unindexed))).sightings:
            return now
    return found


def _in_view(tools: Toolkit, case: Case, frames: list[Evidence]) -> Steps[Found]:
    if not frames:
        return Found([], None, 0.0)
    checked = []
    for name in case.plan.things:
        checked.append((yield from check_frames(tools, frames, name)))
    (best, *_), seen = max(checked, key=lambda pair: pair[1])
    place = tools.places.name_at(best.pose, best.run)
    sighting = Sighting(best, best.stamp_ns, best.last_seen_ns, seen, best.source, place)
    return Found([sighting] * (seen >= 0.5), best, seen)
