"""When, how long and how often. All are read off the sightings' stamps."""

from shallowstream_ros.questions.case import Case, Outcome, Toolkit
from shallowstream_ros.questions.kinds.presence import outcome_of
from shallowstream_ros.requests import Order
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.finder import MOST_CHECKED, Found
from shallowstream_ros.types import SECOND


def when(tools: Toolkit, case: Case) -> Steps[Outcome]:
    first = case.plan.order == Order.EARLIEST
    found = yield from case.find(tools, Order.EARLIEST if first else Order.LATEST)
    if not found.sightings:
        return case.deny(found)
    case.say(case.replies.sighting(found.sightings[0], "first seen" if first else "seen"))
    return outcome_of(found.sightings)


def duration(tools: Toolkit, case: Case) -> Steps[Outcome]:
    order, replies = case.plan.order, case.replies
    found = yield from case.find(tools, order or Order.LATEST, 1 if order else MOST_CHECKED)
    if not (sightings := found.sightings):
        return case.deny(found)
    length = replies.length(sum(sighting.end_ns - sighting.start_ns for sighting in sightings) / SECOND)
    case.say(replies("durations" if len(sightings) > 1 else "duration", length, len(sightings)))
    return _with_the_last(case, found)


def times(tools: Toolkit, case: Case) -> Steps[Outcome]:
    found = yield from case.find(tools, Order.LATEST, MOST_CHECKED)
    if not found.sightings:
        return case.deny(found)
    case.say(case.replies("times" if len(found.sightings) > 1 else "once", len(found.sightings)))
    return _with_the_last(case, found)


def _with_the_last(case: Case, found: Found) -> Outcome:
    if found.partial:
        case.say(case.replies("at least"))
    case.say(case.replies.sighting(found.sightings[0], "last seen" if len(found.sightings) > 1 else "seen"))
    return outcome_of(found.sightings[: case.most_frames])
