"""Questions about the robot itself, which are worked out from its poses."""

import math
from dataclasses import replace

from shallowstream_ros.language.replies import offset_at
from shallowstream_ros.questions.coverage import MUCH
from shallowstream_ros.questions.looking import MEASURED, affirm, deny, find, first_wanted, with_gaps
from shallowstream_ros.questions.present import is_current
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import end_of
from shallowstream_ros.things import motion
from shallowstream_ros.things.finder import stamp_at
from shallowstream_ros.things.second_look import UNCHECKED
from shallowstream_ros.types import SECOND, Evidence, Verdict

_ROUNDING_NS = SECOND // 100
_ABOUT_TURN = math.radians(160)  # between two poses, so wide a turn may have gone either way


def whereabouts(request: Request, route: Route) -> Steps[Outcome]:
    yield None
    tools, replies = request.tools, request.replies
    if route.narrowed:
        frames = [keyframe.evidence() for keyframe in tools.scenes.nearest(route.allowed or [], route.moment)]
    else:
        frames = tools.frames.present(route.scope.cameras, route.scope.sources)
    for frame in frames:
        if frame.pose:
            place = replies.named(tools.places.name_at(frame.pose, frame.run))
            text = replies("was at", replies.point(frame.pose), place, replies.when(frame, frame.stamp_ns))
            return _measured(text, frame)
    return request.cannot_tell("no pose")


def distance(request: Request, route: Route) -> Steps[Outcome]:
    tools, replies, wanted = request.tools, request.replies, first_wanted(route)
    newest = tools.frames.newest(route.scope.cameras, route.scope.sources)
    robot = next((frame for frame in newest if frame.pose), None)
    if robot is None or robot.pose is None:
        return request.cannot_tell("no pose")
    here = robot.pose.position[:2]
    since = ""
    if not is_current(request, end_of(robot)):
        since = replies("old pose", replies.when(robot, robot.last_seen_ns))
    if wanted is None:
        place = tools.places.named(route.plan.places[0]) if len(route.plan.places) == 1 else None
        if place is None:
            return request.cannot_tell("which")
        if not tools.places.holds_for(place.name, robot):
            return request.cannot_tell("other frame")
        return _measured(replies("away", math.dist(here, place.pose.position[:2])) + since, robot)

    found = yield from find(request, route, wanted, route.plan.order or Order.LATEST)
    if not found.sightings:
        return deny(request, route, wanted, found)
    sighting = found.sightings[0]
    frame = sighting.evidence
    if frame.pose is None or not tools.places.comparable(frame, robot):
        return request.cannot_tell("other frame", evidence=[frame], seen=sighting.confidence)
    metres = math.dist(here, (sighting.position or frame.pose.position)[:2])
    text = replies("away" if sighting.position else "seen from away", metres)
    return affirm(request, f"{text}{since} {replies.sighting(sighting)}", wanted, [sighting])


def travelled(request: Request, route: Route) -> Steps[Outcome]:
    tracks = yield from _tracks(request, route)
    if not tracks:
        return request.cannot_tell("no pose")
    metres = 0.0
    for track in tracks:
        yield None
        metres += motion.length_of(track)
    text = request.replies("travelled at least" if route.coverage.gaps else "travelled", metres)
    return with_gaps(Outcome(text, confidence=MEASURED, seen=UNCHECKED))


def stopped(request: Request, route: Route) -> Steps[Outcome]:
    replies = request.replies
    tracks = yield from _tracks(request, route)
    if not tracks:
        return request.cannot_tell("no pose")
    stops = []
    for track in tracks:
        yield None
        stops += motion.stops_in(track)
    stop = _chosen(stops, first=route.plan.order == Order.EARLIEST)
    frame = _frame_of(request, stop)
    if stop is None or frame is None or frame.pose is None:
        return _none(request, route, replies("no stop", replies.length(motion.SHORTEST_STOP)))
    when = replies.when(frame, stamp_at(frame, stop.start_offset_ns))
    length = replies.length((stop.end_offset_ns - stop.start_offset_ns) / SECOND)
    place = replies.named(request.tools.places.name_at(frame.pose, frame.run))
    text = replies("stopped", when, replies.point(frame.pose), place, length)
    return with_gaps(_measured(text, frame))


def turned(request: Request, route: Route) -> Steps[Outcome]:
    """With a thing, it is the first turn after its sighting began, or the last one before."""
    replies, plan, wanted = request.replies, route.plan, first_wanted(route)
    tracks = yield from _tracks(request, route)
    if not tracks:
        return request.cannot_tell("no pose")
    turns = []
    for track in tracks:
        yield None
        turns += motion.turns_in(track)
    first = plan.order == Order.EARLIEST
    sightings = []
    if wanted:
        found = yield from find(request, route, wanted, plan.order or Order.LATEST)
        if not found.sightings:
            return deny(request, route, wanted, found)
        sightings = found.sightings
        seen_offset_ns = offset_at(sightings[0].evidence, sightings[0].start_ns) * SECOND - _ROUNDING_NS
        first = plan.side != "before"
        # The turn that brought the thing into view began before it was seen.
        turns = [turn for turn in turns if (turn.start_offset_ns >= seen_offset_ns) == first]
    elif plan.side:
        return request.cannot_tell("which")
    turn = _chosen(turns, first)
    frame = _frame_of(request, turn)
    if turn is None or frame is None:
        return _none(request, route, replies("no turn", round(math.degrees(motion.LEAST_TURN))))
    side = "turned left" if turn.angle > 0 else "turned right"
    if abs(turn.angle) > _ABOUT_TURN:
        side = "turned round"
    when = replies.when(frame, stamp_at(frame, turn.start_offset_ns))
    text = replies(side, round(math.degrees(abs(turn.angle)) / 5) * 5, when)
    outcome = affirm(request, text, wanted, sightings) if wanted else _measured(text, frame)
    return with_gaps(replace(outcome, evidence=[frame]))


def _tracks(request: Request, route: Route) -> Steps[list[motion.Track]]:
    store = request.tools.store
    return motion.load_tracks(store, store.ids() if route.allowed is None else route.allowed)


def _chosen(manoeuvres: list[motion.Manoeuvre], first: bool) -> motion.Manoeuvre | None:
    choose = min if first else max
    return choose(manoeuvres, key=lambda manoeuvre: manoeuvre.start_offset_ns, default=None)


def _frame_of(request: Request, manoeuvre: motion.Manoeuvre | None) -> Evidence | None:
    keyframes = request.tools.store.keyframes([manoeuvre.id] if manoeuvre else [])
    return keyframes[0].evidence() if keyframes else None


def _measured(text: str, frame: Evidence) -> Outcome:
    return Outcome(text, confidence=MEASURED, seen=UNCHECKED, evidence=[frame])


def _none(request: Request, route: Route, text: str) -> Outcome:
    if route.coverage.missing >= MUCH:
        return with_gaps(request.cannot_tell("much missing"))
    return with_gaps(Outcome(text, Verdict.NO, MEASURED * (1 - route.coverage.missing)))
