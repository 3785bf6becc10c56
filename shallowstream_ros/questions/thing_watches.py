"""Judges a watch's condition by the things, which show what is small, and what has come or gone."""

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.encoders.names import common_names
from shallowstream_ros.language.conditions import Condition
from shallowstream_ros.language.naming import without_article
from shallowstream_ros.questions.changes import change_of, compare
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Order, Watch
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.keyframe import Keyframe
from shallowstream_ros.store.lessons import taught_names
from shallowstream_ros.store.scopes import wanted
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.store.tracks import Track
from shallowstream_ros.things.qualifiers import Wanted
from shallowstream_ros.things.recognising import Match
from shallowstream_ros.things.sighted import evidence_of, left_in
from shallowstream_ros.types import Evidence

Judged = tuple[float, Evidence | None]
"""The chance that a condition holds, and the frame that shows it."""

_SURE = 1.0  # the logit from which a thing counts as the one that is meant


def in_view_as_a_thing(tools: Toolkit, condition: Condition, keyframe: Keyframe) -> Steps[Judged]:
    """A crop tells what a thing is, and not how it is: "an open door" is left to the frames."""
    name = condition.name
    if condition.quoted:
        found = yield from tools.lookup.in_memory(
            Wanted(name, quoted=condition.quoted), [keyframe.id], Order.BEST, 1, 0
        )
        return (found.seen, found.sightings[0].evidence) if found.sightings else (0.0, keyframe.evidence())
    is_plain = " " not in without_article(name) or name in [*common_names(), *taught_names(tools.store)]
    if tools.recogniser and is_plain:
        for match in (yield from tools.recogniser.matches(name, [keyframe.id])).passed[:1]:
            return chance(match.logit), evidence_of(match.track.last)
    return 0.0, keyframe.evidence()


def state_of(tools: Toolkit, watch: Watch, condition: Condition) -> Steps[Judged | str]:
    """Return how a condition on a state stands, or in words why that is not known."""
    if condition.name:
        return (yield from _is_missing(tools, watch, condition))
    comparison = yield from compare(tools, None, FOREVER, None, condition.places)
    for change in reversed(comparison.changes):
        if change.kind in condition.changes and wanted(watch.cameras, change.after[0].keyframe.camera):
            told = change_of(tools, change)
            return told.confidence, told.after
    return 0.0, None


def _is_missing(tools: Toolkit, watch: Watch, condition: Condition) -> Steps[Judged | str]:
    """It is missing once it has left its spot, until it or another of its name turns up where it belongs."""
    assert tools.recogniser
    matches = (yield from tools.recogniser.matches(condition.name, None, Order.LATEST)).passed
    matches = [match for match in matches if match.logit >= _SURE]

    def belongs(track: Track, stay: int) -> bool:
        last = track.during(stay)[-1]
        frame = last.keyframe.evidence()
        is_in_place = all(tools.places.holds(place, frame, last.position) for place in condition.places)
        return is_in_place and wanted(watch.cameras, frame.camera)

    def is_by_landmark(match: Match, stay: int) -> Steps[bool]:
        if not condition.landmark or tools.recogniser is None:
            return True
        views = [one.keyframe.id for one in match.track.during(stay)]
        return bool((yield from tools.recogniser.matches(condition.landmark, views)).passed)

    departures, arrivals = [], []
    for match in matches:
        for stay in dict.fromkeys(one.stay for one in match.track.observations):
            if belongs(match.track, stay) and (yield from is_by_landmark(match, stay)):
                during = match.track.during(stay)
                if absence := left_in(match.track, stay):
                    departures.append((during[-1].keyframe.offset_ns, absence, match.logit))
                else:
                    arrivals.append(during[0].keyframe.offset_ns)
    if not (departures or arrivals):
        return f"{condition.name} has not been found there yet"
    if departures:
        last_seen_ns, absence, logit = max(departures, key=lambda entry: entry[0])
        if all(offset_ns <= last_seen_ns for offset_ns in arrivals):
            return chance(logit), evidence_of(absence)
    return 0.0, None
