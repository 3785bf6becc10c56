"""When, how long and how often. All are read off the sightings' stamps."""

from dataclasses import replace

from shallowstream_ros.questions.looking import affirm, deny, find, first_wanted, with_gaps
from shallowstream_ros.questions.request import Outcome, Request
from shallowstream_ros.questions.route import Route
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import MOST_CHECKED, Found
from shallowstream_ros.things.sighted import joined_in_time, span_of
from shallowstream_ros.types import SECOND


def when(request: Request, route: Route) -> Steps[Outcome]:
    order = route.plan.order or Order.LATEST
    found = yield from _find(request, route, order, 1)
    if isinstance(found, Outcome):
        return found
    text = request.replies.sighting(found.sightings[0], "first seen" if order == Order.EARLIEST else "seen")
    return affirm(request, text, first_wanted(route), found.sightings)


def duration(request: Request, route: Route) -> Steps[Outcome]:
    """Of one sighting, where the question says which, and otherwise of all."""
    order, replies = route.plan.order, request.replies
    found = yield from _find(request, route, order or Order.LATEST, 1 if order else MOST_CHECKED)
    if isinstance(found, Outcome):
        return found
    sightings = found.sightings
    length = replies.length(sum(sighting.end_ns - sighting.start_ns for sighting in sightings) / SECOND)
    if _may_be_more(route, found) and not order:
        length = replies("at least", length)
    text = replies("durations" if len(sightings) > 1 else "duration", length, len(sightings))
    return _with_the_last(request, route, found, text)


def times(request: Request, route: Route) -> Steps[Outcome]:
    replies = request.replies
    found = yield from _find(request, route, Order.LATEST, MOST_CHECKED)
    if isinstance(found, Outcome):
        return found
    count = len(found.sightings)
    if _may_be_more(route, found):
        text = replies("at least times" if count > 1 else "at least once", count)
    else:
        text = replies("times" if count > 1 else "once", count)
    return _with_the_last(request, route, found, text)


def _find(request: Request, route: Route, order: Order, count: int) -> Steps[Found | Outcome]:
    """Return the sightings, or the reply if there are none."""
    wanted = first_wanted(route)
    if wanted is None and not route.narrowed:
        return request.cannot_tell("which")
    found = yield from find(request, route, wanted, order, count)
    if not found.sightings:
        return deny(request, route, wanted, found)
    # Several things in view together are one time at which such a thing was seen.
    sightings = sorted(joined_in_time(found.sightings), key=span_of, reverse=order != Order.EARLIEST)
    return replace(found, sightings=sightings)


def _may_be_more(route: Route, found: Found) -> bool:
    return found.partial or route.coverage.missing > 0


def _with_the_last(request: Request, route: Route, found: Found, text: str) -> Outcome:
    sightings = found.sightings
    text += request.replies.sighting(sightings[0], "last seen" if len(sightings) > 1 else "seen")
    outcome = affirm(request, text, first_wanted(route), sightings)
    return with_gaps(replace(outcome, evidence=outcome.evidence[: route.most_frames]))
