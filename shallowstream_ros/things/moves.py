"""Makes one thing of one that has gone and one that has appeared, where they are the same by their looks."""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from shallowstream_ros.boxes import Box
from shallowstream_ros.encoders.names import Names
from shallowstream_ros.store.observations import merge_things
from shallowstream_ros.store.store import Store
from shallowstream_ros.store.things import crop_of, load_tracks, things_with_absences
from shallowstream_ros.store.tracks import Lesson, Track
from shallowstream_ros.things.changes import has_appeared, takes_the_place_of
from shallowstream_ros.things.naming import A_PERSON, likeliest, name_of
from shallowstream_ros.things.vectors import look_of

_SAME_LOOK = 0.915  # the cosine of two things' crops. Small, unlike things on one bench reach 0.9
_SAME_UNDER_ONE_NAME = 0.78
_MOST_RATIO = 2.0  # of their sizes, which differ with the side that they are seen from
_OTHER_HUE = 0.18
_MIDDLE = Box(0.3, 0.3, 0.7, 0.7)
_DIM = 20  # grey levels, so that what is dark has no hue
_MOST_CANDIDATES = 256


def with_moves(store: Store, names: Names, things: Collection[int]) -> list[Track]:
    """Merge each of these things that has come or gone with its other half. Returns them as they now are."""
    ids = set(things)
    for track in load_tracks(store, things, most=4):
        if track.id not in ids or not (track.gone or _is_newcomer(track)):
            continue
        # The two halves are of one interval: each spot was seen as it was before the other was found changed.
        since_ns = (track.last if track.gone else track.before(track.last.stay)[-1]).keyframe.offset_ns
        others = load_tracks(store, things_with_absences(store, since_ns)[-_MOST_CANDIDATES:], most=4)
        pairs = [(track, other) if track.gone else (other, track) for other in others]
        likeness, old, new = max(
            ((_likeness(store, old, new, names), old, new) for old, new in pairs),
            key=lambda entry: entry[0],
            default=(-math.inf, track, track),
        )
        if likeness >= 0:
            merge_things(store, old.id, new.id)
            ids = ids - {new.id} | {old.id}
    return load_tracks(store, ids, most=4)


def _is_newcomer(track: Track) -> bool:
    return has_appeared(track) and track.observations[0].stay == track.last.stay


def _likeness(store: Store, old: Track, new: Track, names: Names) -> float:
    """Return by how much two things are more alike than they need be. Under 0, they are two."""
    if not (old.gone and _is_newcomer(new)) or Lesson() not in (old.lesson, new.lesson):
        return -math.inf
    is_after = old.last.keyframe.offset_ns < new.observations[0].keyframe.offset_ns
    was_due = (
        new.before(new.last.stay)[-1].keyframe.offset_ns < old.after(old.last.stay)[-1].keyframe.offset_ns
    )
    if not (is_after and was_due) or {name_of(old, names), name_of(new, names)} & {"", A_PERSON}:
        return -math.inf
    has_its_name = likeliest(old, names)[0] == likeliest(new, names)[0]
    if has_its_name and takes_the_place_of(new.observations, old.after(old.last.stay)):
        return 1.0  # it has been altered
    smaller, larger = sorted([max(old.size), max(new.size)])
    if smaller and larger > _MOST_RATIO * smaller:
        return -math.inf
    if np.linalg.norm(_hue(store, old) - _hue(store, new)) > _OTHER_HUE:
        return -math.inf
    return float(look_of(old) @ look_of(new)) - (_SAME_UNDER_ONE_NAME if has_its_name else _SAME_LOOK)


def _hue(store: Store, track: Track) -> NDArray[np.float64]:
    """Return the shares of red, green and blue in the middle of its crop. A glance cares little for them."""
    crop = crop_of(store, track.id, track.crops[-1].keyframe.id)
    colour = np.ones(3) if crop is None else _MIDDLE.cut(crop).mean((0, 1)) + _DIM
    return np.asarray(colour / colour.sum())
