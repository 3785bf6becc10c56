"""Serves a `Things`: the list of what is where."""

from dataclasses import replace

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.naming import plain_name, without_article
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Order, Things
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER, current_id, load_tracks
from shallowstream_ros.store.tracks import Track
from shallowstream_ros.things.inventory import Listed
from shallowstream_ros.things.sighted import sightings_of
from shallowstream_ros.types import Sighting, Thing, ThingsResult, ThingState

_DEFAULT_RESULTS = 100
_MOST_OBSERVATIONS = 1024  # of one thing, from which its history is made


def list_things(tools: Toolkit, request: Things, allowed: list[int] | None) -> Steps[ThingsResult]:
    inventory, place = tools.inventory, tools.places.required(request.place)
    count = request.max_results or _DEFAULT_RESULTS
    until_ns = end_of_scope(tools, allowed) if request.scope.end_ns else FOREVER

    def is_wanted(track: Track) -> bool:
        if track.gone and not request.include_gone:
            return False
        return not place or tools.places.holds(place, track.last.keyframe.evidence(), track.position)

    partial = False
    if request.id:
        listed = [inventory.named(required_track(tools.store, request.id))]
    elif request.text.strip() and tools.recogniser:
        name = plain_name(request.text)
        matches = yield from tools.recogniser.matches(name, allowed, Order.LATEST, until_ns)
        passed = [match for match in matches.passed if is_wanted(match.track)]
        passed.sort(key=lambda match: -match.track.last.keyframe.offset_ns)
        listed = [Listed(match, inventory.named(match.track).name or name) for match in passed]
        partial = matches.partial
    else:
        listed = yield from inventory.latest(allowed, is_wanted, count + 1, until_ns)
    things = []
    for one in listed[:count]:
        things.append(thing_of(tools, one, request.include_images))
        yield None
    return ThingsResult(
        indexed_until_ns=tools.store.end()[1],
        things=tuple(things),
        pending=tools.store.count_unannotated(),
        more=partial or len(listed) > count,
        left_out=tools.store.left_out(),
        history=_history(tools, listed[0], request.include_images) if request.id else (),
    )


def required_track(store: Store, thing: int) -> Track:
    for track in load_tracks(store, [current_id(store, thing)], most=_MOST_OBSERVATIONS):
        return track
    raise InvalidError(f"id: there is no thing {thing}; list the things for their ids")


def _history(tools: Toolkit, listed: Listed, include_images: bool) -> tuple[Sighting, ...]:
    visits = [tools.positions.complete(visit) for visit in reversed(sightings_of(listed.match))]
    tools.in_use.add(visit.evidence for visit in visits)
    return tools.frames.sightings_for_reply(visits, include_images)


def end_of_scope(tools: Toolkit, allowed: list[int] | None) -> int:
    """Return the offset just after a scope's last keyframe. A thing that went later was still there then."""
    last = tools.store.keyframes((allowed or [])[-1:])
    return last[0].offset_ns + 1 if last else FOREVER


def thing_of(tools: Toolkit, listed: Listed, include_images: bool = False) -> Thing:
    track = listed.match.track
    visits = sightings_of(listed.match)
    last = tools.positions.complete(replace(visits[-1], start_ns=visits[0].start_ns))
    tools.in_use.add([last.evidence])
    width, height = track.size
    return Thing(
        id=track.id,
        name=track.lesson.name or without_article(listed.name) or "thing",
        state=ThingState.GONE if track.gone else ThingState.PRESENT,
        checked_ns=last.checked_ns,
        size=(width, width, height) if track.position else None,
        sighting=tools.frames.sightings_for_reply([last], include_images)[0],
        taught=bool(track.lesson.name),
        note=track.lesson.note,
        text=sign.text if (sign := tools.signs.on(track.last.stay)) else "",
    )
