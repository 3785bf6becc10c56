"""Serves a `Changes`: what has become of the things, and how much was looked at again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shallowstream_ros.encoders.confidences import chance
from shallowstream_ros.geometry import Point
from shallowstream_ros.language.replies import Replies
from shallowstream_ros.questions.listing import end_of_scope, thing_of
from shallowstream_ros.questions.toolkit import Toolkit
from shallowstream_ros.requests import Changes, Scope
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.passes import stamp_at
from shallowstream_ros.store.schema import END
from shallowstream_ros.store.scopes import select
from shallowstream_ros.store.things import FOREVER
from shallowstream_ros.store.tracks import Absence, Observation, position_of
from shallowstream_ros.things.changes import Transition, changes_between, picture_of
from shallowstream_ros.things.revisited import Revisited, revisited
from shallowstream_ros.things.sighted import evidence_of
from shallowstream_ros.types import SECOND, Change, ChangesResult

_MOST_VIEWS = 4  # of a change, that add to its confidence


@dataclass(frozen=True)
class Comparison:
    since_ns: int
    """An offset."""
    changes: list[Transition]
    revisited: Revisited
    has_earlier: bool
    """Whether anything was seen before that offset."""


def list_changes(tools: Toolkit, request: Changes, map_frame: str) -> Steps[ChangesResult]:
    store, scope, place = tools.store, request.scope, tools.places.required(request.place)
    since_ns = None
    if stamp_ns := request.since_ns or scope.start_ns:
        since_ns = max(
            (last.offset_ns + 1 for last in store.keyframes(store.ids("stamp_ns < ?", stamp_ns)[-1:])),
            default=0,
        )
    elif scope.last_seconds:
        since_ns = store.end()[0] - round(scope.last_seconds * SECOND)
    until_ns = (
        end_of_scope(tools, select(store, Scope(end_ns=scope.end_ns), map_frame)) if scope.end_ns else FOREVER
    )
    if request.round:
        since_ns, until_ns = yield from tools.rounds.span(request.round)
    timeless = replace(scope, start_ns=0, end_ns=0, last_seconds=0.0)
    allowed = None if timeless.unlimited else select(store, timeless, map_frame)
    comparison = yield from compare(tools, since_ns, until_ns, allowed, [place] if place else [])
    changes = []
    for change in comparison.changes:
        changes.append(change_of(tools, change, request.include_images))
        yield None
    words = Replies(chinese=False, now=store.end()[0] / SECOND, has_clock=False)
    return ChangesResult(
        indexed_until_ns=store.end()[1],
        since_ns=stamp_ns or stamp_at(store, comparison.since_ns),
        changes=tuple(changes),
        coverage=comparison.revisited.share,
        not_revisited=tuple(not_revisited(comparison.revisited, words)),
        pending=store.count_unannotated(),
        left_out=store.left_out(),
    )


def compare(
    tools: Toolkit, since_ns: int | None, until_ns: int, allowed: list[int] | None, places: Sequence[str]
) -> Steps[Comparison]:
    """Both times are offsets. None for the first means the start of the last round before the second."""
    store, names = tools.store, tools.inventory.names
    starts = [one.start_ns for one in (yield from tools.rounds.all()) if one.start_ns < until_ns] or [0]
    since_ns = starts[-1] if since_ns is None else since_ns
    inside = None if allowed is None else set(allowed)
    changes = [
        change
        for change in (yield from changes_between(store, names, since_ns, until_ns))
        if (inside is None or any(one.keyframe.id in inside for one in [*change.before, *change.after]))
        and all(is_in(tools, change, place) for place in places)
    ]
    # A view that lasted into the time in question belongs to the round before it too.
    start_ns = max((start for start in starts if start < since_ns), default=since_ns)
    earlier = store.ids("offset_ns >= ? AND offset_ns < ?", start_ns, since_ns)
    limits = [set(tools.places.keyframes_in(place)) for place in places] + (
        [] if inside is None else [inside]
    )
    earlier = [key for key in earlier if all(key in limit for limit in limits)]
    later = store.ids(f"{END} >= ? AND offset_ns < ?", since_ns, until_ns)
    seen_again = yield from revisited(store, tools.places, earlier, later)
    return Comparison(since_ns, changes, seen_again, bool(earlier))


def is_in(tools: Toolkit, change: Transition, place: str) -> bool:
    """A thing that has moved is a change in the place that it left, as in the one that it came to."""
    sides = [side for side in (change.before, change.after) if isinstance(side[0], Observation)]
    return any(tools.places.holds(place, side[-1].keyframe.evidence(), _position(side)) for side in sides)


def change_of(tools: Toolkit, change: Transition, include_images: bool = False) -> Change:
    thing = thing_of(tools, tools.inventory.named(change.track))
    frames = [evidence_of(picture_of(side)) for side in (change.before, change.after)]
    tools.in_use.add(frames)
    before, after = tools.frames.for_reply(frames, include_images)
    views = min(len(change.before), len(change.after), _MOST_VIEWS)
    signals = {"views": float(views), "by_range": float(bool(change.track.position))}
    return Change(
        kind=change.kind,
        thing=thing,
        place=thing.sighting.place,
        before=before,
        after=after,
        old_position=_position(change.before),
        new_position=_position(change.after),
        confidence=chance(tools.judge.confidences.change.logit(signals)),
    )


def not_revisited(seen_again: Revisited, replies: Replies) -> list[str]:
    parts = list(seen_again.places)
    for first, last in seen_again.stretches:
        if first.pose and last.pose:
            parts.append(replies("route", replies.point(first.pose), replies.point(last.pose)))
        else:
            lasted = replies.length((last.end_ns - first.offset_ns) / SECOND)
            parts.append(
                replies("footage", first.camera, lasted, replies.when(first.evidence(), first.stamp_ns))
            )
    return parts


def _position(side: Sequence[Observation] | Sequence[Absence]) -> Point | None:
    return position_of([one for one in side if isinstance(one, Observation)])
