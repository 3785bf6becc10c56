"""Whether a thing is still where it was. With a negated plan, the question is whether it has left."""

from dataclasses import replace

from shallowstream_ros.questions.kinds.presence import last_look, say_gone, unclear_since
from shallowstream_ros.questions.looking import affirm, find, first_wanted, last_offset
from shallowstream_ros.questions.present import is_current
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.things import load_tracks
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.recognising import Match
from shallowstream_ros.things.second_look import SURE, Look
from shallowstream_ros.things.sighted import evidence_of, left_in, sightings_of
from shallowstream_ros.types import SECOND, Verdict

_AS_LIKELY = 1.0  # how far a thing's logit may be behind the best, for the question to be about it too
_SAME_VISIT = 15.0  # seconds


def still(request: Request, route: Route) -> Steps[Outcome]:
    wanted = first_wanted(route)
    if wanted is None:
        return request.cannot_tell("which")
    start_ns = max((one.start_ns for one in (yield from request.tools.rounds.all())), default=0)
    if outcome := (yield from _by_its_state(request, route, wanted, start_ns)):
        return outcome
    found = yield from find(request, route, wanted, Order.LATEST)
    if not found.sightings:
        reason = "near miss" if found.seen >= 0.5 else "never there"
        return request.cannot_tell(reason, wanted.phrase, seen=found.seen)
    sighting = found.sightings[0]
    look = yield from last_look(request, wanted, sighting)
    if look and look.logit <= -SURE:
        return _reply(request, route, say_gone(request, wanted, sighting, look, Verdict.NONE), is_there=False)
    if look and look.logit >= 0:
        sighting = replace(sighting, evidence=look.frame, end_ns=look.frame.last_seen_ns)
    elif look and (
        look.frame.offset - last_offset(sighting) > _SAME_VISIT or is_current(request, look.frame.offset)
    ):
        return unclear_since(request, sighting, "unclear since")
    text = request.replies.sighting(sighting)
    if not is_current(request, last_offset(sighting)):
        if not (yield from _was_found_again(request, route, wanted, last_offset(sighting), start_ns)):
            return unclear_since(request, sighting, "not seen since")
        text = request.replies("last checked") + text
    return _reply(request, route, affirm(request, text, wanted, [sighting]), is_there=True)


def _by_its_state(request: Request, route: Route, wanted: Wanted, start_ns: int) -> Steps[Outcome | None]:
    """Reply for the things that were known before the latest round, if that round has checked them."""
    tools, replies = request.tools, request.replies
    if tools.recogniser is None or wanted.qualifiers:
        return None
    known = (yield from tools.recogniser.matches(wanted.name, route.allowed, until_ns=start_ns)).passed
    known = tools.lookup.sure([match for match in known if not match.track.gone])
    left, stayed = [], []
    for match in (match for match in known if match.logit >= known[0].logit - _AS_LIKELY):
        for track in load_tracks(tools.store, [match.track.id]):
            frame = track.last.keyframe.evidence()
            places = route.plan.places
            is_in_place = bool(places) and all(
                tools.places.holds(one, frame, track.position) for one in places
            )
            absence = left_in(track, match.track.last.stay)
            if absence and (track.gone or not is_in_place):
                left.append((Match(track, match.logit), absence))
            elif track.last.keyframe.end_ns >= start_ns:
                stayed.append(Match(track, match.logit))
    if left and stayed:
        return request.cannot_tell("one of several", evidence=[evidence_of(left[0][1])])
    if not (left or stayed):
        return None
    match = left[0][0] if left else stayed[0]
    sighting = tools.positions.complete(sightings_of(match)[-1])
    if match.track.gone:
        outcome = say_gone(request, wanted, sighting, Look(-SURE, evidence_of(left[0][1])), Verdict.NONE)
    else:
        text = replies("moved away" if left else "last checked") + replies.sighting(sighting)
        outcome = affirm(request, text, wanted, [sighting])
    return _reply(request, route, outcome, is_there=not left)


def _was_found_again(
    request: Request, route: Route, wanted: Wanted, offset: float, start_ns: int
) -> Steps[bool]:
    """Tell whether a sighting is of the latest round, and an earlier round had one too."""
    earlier = request.tools.store.ids("offset_ns < ?", start_ns)
    if route.allowed is not None:
        inside = set(route.allowed)
        earlier = [key for key in earlier if key in inside]
    if offset * SECOND < start_ns or not earlier:
        return False
    then = replace(route, allowed=earlier, narrowed=True)
    return bool((yield from find(request, then, wanted, Order.BEST)).sightings)


def _reply(request: Request, route: Route, outcome: Outcome, is_there: bool) -> Outcome:
    agrees = is_there != route.plan.negated
    text = request.replies("agree" if agrees else "disagree") + outcome.text
    return replace(outcome, text=text, verdict=Verdict.YES if agrees else Verdict.NO)
