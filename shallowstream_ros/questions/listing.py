"""Serves a `Things`: the list of what is where."""

from dataclasses import replace

from shallowstream_ros.errors import InvalidError, ModelError
from shallowstream_ros.language.naming import plain_name, without_article
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Order, Things
from shallowstream_ros.steps import Steps
from shallowstream_ros.things.inventory import Listed, inventory, name_of
from shallowstream_ros.things.recognising import Match
from shallowstream_ros.things.sighted import sightings_of
from shallowstream_ros.types import Thing, ThingsResult, ThingState

_DEFAULT_RESULTS = 100


def list_things(tools: Toolkit, request: Things, allowed: list[int] | None) -> Steps[ThingsResult]:
    if tools.recogniser is None:
        raise ModelError("this memory keeps no things: that needs a glance model that has been calibrated")
    place = tools.places.named(request.place) if request.place.strip() else None
    if request.place.strip() and place is None:
        raise InvalidError(f"place: there is no place '{request.place}'")
    count = request.max_results or _DEFAULT_RESULTS

    def is_wanted(match: Match) -> bool:
        track = match.track
        if track.gone and not request.include_gone:
            return False
        return place is None or tools.places.holds(place.name, track.last.keyframe.evidence(), track.position)

    partial = False
    if request.text.strip():
        matches = yield from tools.recogniser.matches(plain_name(request.text), allowed, Order.LATEST)
        latest_first = sorted(matches.passed, key=lambda match: -match.track.last.keyframe.offset_ns)
        listed = [Listed(match, name_of(match.track)) for match in latest_first if is_wanted(match)]
        partial = matches.partial
    else:
        listed = yield from inventory(tools.store, tools.judge, allowed, is_wanted, count + 1)
    things = []
    for one in listed[:count]:
        things.append(_thing(tools, one, request))
        yield None
    return ThingsResult(
        indexed_until_ns=tools.store.end()[1],
        things=tuple(things),
        pending=tools.store.count_unannotated(),
        more=partial or len(listed) > count,
        left_out=tools.store.left_out(),
    )


def _thing(tools: Toolkit, listed: Listed, request: Things) -> Thing:
    track = listed.match.track
    visits = sightings_of(listed.match)
    last = tools.positions.complete(replace(visits[-1], start_ns=visits[0].start_ns))
    tools.in_use.add([last.evidence])
    width, height = track.size
    return Thing(
        id=track.id,
        name=without_article(listed.name or plain_name(request.text)),
        state=ThingState.GONE if track.gone else ThingState.PRESENT,
        checked_ns=last.checked_ns,
        size=(width, width, height) if track.position else None,
        sighting=tools.frames.sightings_for_reply([last], request.include_images)[0],
    )
