"""What has become of things between two times, worked out from their observations and absences."""

from collections.abc import Sequence
from dataclasses import dataclass

from shallowstream_ros.encoders.names import Names, kinds
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import FOREVER, load_tracks, things_with_absences
from shallowstream_ros.store.tracks import (
    Absence,
    Observation,
    Track,
    are_enough,
    best_view,
    in_one_visit,
    is_settled,
)
from shallowstream_ros.things.joining import are_one
from shallowstream_ros.things.naming import A_PERSON, likeliest, name_of
from shallowstream_ros.types import SECOND, ChangeKind

_CHUNK = 64
_SOON_NS = 60 * SECOND
_SAME_SPOT = 0.3  # the overlap of two boxes
_SHARE = 0.7  # of one box that lies in another, from which their changes are one
_NAMESAKES_SHARE = 0.5


@dataclass(frozen=True)
class Transition:
    """A change, as the store knows it. Each side is a visit to the thing, or the views of its empty spot."""

    kind: ChangeKind
    track: Track
    before: Sequence[Observation] | Sequence[Absence]
    after: Sequence[Observation] | Sequence[Absence]

    @property
    def offset_ns(self) -> int:
        """When it was first seen as it is now."""
        return self.after[0].keyframe.offset_ns


def changes_between(
    store: Store, names: Names, since_ns: int, until_ns: int = FOREVER
) -> Steps[list[Transition]]:
    """Compare the things as they were known at two offsets. The changes come in order of time."""
    ids = things_with_absences(store, since_ns)
    changes = []
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        then = {track.id: track for track in load_tracks(store, chunk, until_ns=since_ns)}
        for track in load_tracks(store, chunk, until_ns=until_ns):
            if change := _compared(then.get(track.id), track, names):
                changes.append(change)
        yield None
    distinct: list[Transition] = []
    for change in sorted(changes, key=lambda change: change.offset_ns):
        if not any(is_told_by(change, other, names) for other in distinct):
            distinct.append(change)
    return distinct


def latest_change(track: Track, names: Names) -> Transition | None:
    """Return the last thing that has happened to it, if anything has."""
    stay = track.last.stay
    earlier = [visit for visit in track.visits if visit[0].stay != stay]
    if track.gone:
        return _change(track, names, track.visits[-1], track.after(stay))
    if earlier:
        return _change(track, names, earlier[-1], track.during(stay))
    return _arrival(track, names)


def has_appeared(track: Track) -> bool:
    """Tell whether it has come to a spot that was seen empty, and has stayed there."""
    stay = track.last.stay
    stood = are_enough([one.keyframe for one in track.during(stay)])
    return stood and bool(track.before(stay)) and not track.gone


def takes_the_place_of(observations: Sequence[Observation], absences: Sequence[Absence]) -> bool:
    return any(
        one.keyframe.id == absence.keyframe.id and one.box.overlap(absence.box) > _SAME_SPOT
        for one in observations
        for absence in absences
    )


def is_told_by(change: Transition, other: Transition, names: Names) -> bool:
    """Tell whether two changes are one: a thing can be boxed twice, or be lost from view and found anew."""
    if change.kind != other.kind and other.kind != ChangeKind.MOVED:
        return False
    is_namesake = name_of(change.track, names) == name_of(other.track, names)
    if is_namesake and are_one(change.track, other.track):
        return True
    sides = [(change.before, other.before), (change.after, other.after)]
    shared = [
        (one.box, another.box)
        for ours, theirs in sides
        for one in ours
        for another in theirs
        if one.keyframe.id == another.keyframe.id
    ]
    if shared:
        least = _NAMESAKES_SHARE if is_namesake else _SHARE
        return any(max(one.share_in(another), another.share_in(one)) > least for one, another in shared)
    if change.track.position and other.track.position:
        return False
    return is_namesake and in_one_visit(change.after[0].keyframe, other.after[-1].keyframe)


def picture_of(side: Sequence[Observation] | Sequence[Absence]) -> Observation | Absence:
    """Return the view that shows one side of a change best."""
    if observations := [one for one in side if isinstance(one, Observation)]:
        return best_view(observations)
    return max((one for one in side if isinstance(one, Absence)), key=lambda one: one.box.area)


def _compared(then: Track | None, now: Track, names: Names) -> Transition | None:
    """`then` is None for a thing that was not known yet. It is then taken as it was first found."""
    was_absent = then.gone if then else bool(now.before(now.observations[0].stay))
    if was_absent and now.gone:
        return None
    visit = then.visits[-1] if then else now.visits[0]
    if now.gone:
        return _change(now, names, visit, now.after(now.last.stay))
    if was_absent:
        return _arrival(now, names)
    return _change(now, names, visit, now.during(now.last.stay)) if visit[0].stay != now.last.stay else None


def _arrival(track: Track, names: Names) -> Transition | None:
    if not has_appeared(track):
        return None
    absences = track.before(track.last.stay)
    since = [one for one in track.observations if one.keyframe.offset_ns > absences[-1].keyframe.offset_ns]
    last_visit = [one for one in absences if in_one_visit(one.keyframe, absences[-1].keyframe)]
    return _change(track, names, last_visit, since)


def _change(
    track: Track,
    names: Names,
    before: Sequence[Observation] | Sequence[Absence],
    after: Sequence[Observation] | Sequence[Absence],
) -> Transition | None:
    """People passing are no change, and a door that is not where it was has been opened or shut."""
    if name_of(track, names) in ("", A_PERSON) or not after or _was_passing(track, before, after):
        return None
    now = [one for one in after if isinstance(one, Observation)]
    if likeliest(track, names)[0] in kinds()["an opening"]:
        kind = ChangeKind.ALTERED
    elif isinstance(before[0], Absence):
        kind = ChangeKind.APPEARED
    elif not now:
        kind = ChangeKind.GONE
    elif takes_the_place_of(now, track.after(before[0].stay)):
        kind = ChangeKind.ALTERED
    else:
        kind = ChangeKind.MOVED
    return Transition(kind, track, before, after)


def _was_passing(
    track: Track,
    before: Sequence[Observation] | Sequence[Absence],
    after: Sequence[Observation] | Sequence[Absence],
) -> bool:
    """A car that drives past a fixed camera has not gone from anywhere."""
    last, first = before[-1].keyframe, after[0].keyframe
    is_soon = last.run == first.run and first.offset_ns - last.end_ns < _SOON_NS
    has_stood = track.position or any(is_settled(one.keyframe) for one in before)
    return isinstance(before[0], Observation) and is_soon and not has_stood
