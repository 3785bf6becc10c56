"""Decides which known thing a new observation is of. Each thing takes at most one box of a keyframe."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

from torch import Tensor

from shallowstream_ros.boxes import Box
from shallowstream_ros.store.tracks import PERSON, Observation, Track, in_one_visit
from shallowstream_ros.things.vectors import vector_of
from shallowstream_ros.types import SECOND

_MOST_RATIO = 2.5  # between two sizes of one thing
_PIECE = 0.6  # of a thing's height
POSE_ERROR = 0.1  # metres by which two visits may place one spot apart
_SAME_BOX = 0.4  # the overlap from which two boxes in like views hold one thing
_NEAR_BOX = 0.15
SAME_AT_A_SPOT = 0.8  # the cosine of two crops of one thing, where its position agrees too
_SAME_BY_LOOK_ALONE = 0.9
_JUST_NS = 5 * SECOND  # within which a look alone may join two boxes


def followed(
    new: Mapping[int, Observation],
    known: Sequence[Track],
    expected: Mapping[int, Box],
    there: Collection[int],
) -> dict[int, Track]:
    """Pair observations with things that are still in view, by where they are. It needs no glance.

    `expected` has where things should be in this picture, and `there` those that a check has found.
    """

    def misfit(at: int, track: Track) -> float:
        one = new[at]
        is_in_view = track.id in there or in_one_visit(one.keyframe, track.last.keyframe)
        if not (is_in_view and _may_be(one, track)):
            return math.inf
        if one.position and track.position:
            return spread(one, track, POSE_ERROR if track.id in there else 0.0)
        if track.id not in expected:
            return math.inf
        return (1 - one.box.overlap(expected[track.id])) / (1 - _SAME_BOX)

    return _paired(new, known, misfit)


def recognised(
    new: Mapping[int, Observation],
    vectors: Mapping[int, Tensor],
    known: Sequence[Track],
    expected: Mapping[int, Box],
    unlike: Collection[int],
) -> dict[int, Track]:
    """Pair the others by their looks: with a thing at the same spot, or without depth, one just seen.

    `unlike` are the things whose spots a check has found to look different.
    """

    def misfit(at: int, track: Track) -> float:
        one = new[at]
        if not _may_be(one, track):
            return math.inf
        if one.position and track.position:
            is_near, least = spread(one, track, POSE_ERROR) < 1, SAME_AT_A_SPOT
        elif track.id in expected and one.box.overlap(expected[track.id]) > _NEAR_BOX:
            is_near, least = True, SAME_AT_A_SPOT
        else:
            was_just_seen = 0 < one.keyframe.offset_ns - track.last.keyframe.end_ns < _JUST_NS
            is_near = was_just_seen and one.label == track.last.label and not track.gone
            least = _SAME_BY_LOOK_ALONE
        if track.id in unlike:
            least = _SAME_BY_LOOK_ALONE
        if not is_near:
            return math.inf
        return (1 - max(float(vectors[at] @ vector_of(crop)) for crop in track.crops)) / (1 - least)

    return _paired(new, known, misfit)


def spread(one: Observation, track: Track, margin: float = 0.0) -> float:
    """Return their distance as a share of what depth's errors explain, which grow with range and size."""
    pose = one.keyframe.pose
    if not (one.position and track.position and pose):
        return math.inf
    (smaller, is_cut), (larger, _) = sorted(
        [(max(one.size), one.box.at_edge), (max(track.size), track.last.box.at_edge)]
    )
    if larger > _MOST_RATIO * smaller and (not is_cut or larger > 2 * _MOST_RATIO * smaller):
        return math.inf
    away = math.dist(one.position[:2], pose.position[:2])
    return math.dist(one.position, track.position) / (0.05 + 0.03 * away + 0.3 * larger + margin)


def are_one(one: Track, other: Track) -> bool:
    """Tell whether two things are at one spot and were never seen together. The caller compares names.

    A view of only a piece does not count: the depth can show the two sides of a bowl as two things.
    """
    if one.is_person or other.is_person or spread(one.last, other, POSE_ERROR) >= 1:
        return False
    return not _whole_views(one) & _whole_views(other)


def _whole_views(track: Track) -> set[int]:
    least = _PIECE * track.size[1]
    return {seen.keyframe.id for seen in track.observations if seen.size[1] >= least}


def _may_be(one: Observation, track: Track) -> bool:
    """People are never joined across visits, so the memory cannot recognise anyone."""
    if one.keyframe.id == track.last.keyframe.id:
        return False
    if one.label == PERSON or track.is_person:
        return one.label == PERSON and track.is_person and in_one_visit(one.keyframe, track.last.keyframe)
    return True


def _paired(
    new: Mapping[int, Observation], known: Sequence[Track], misfit: Callable[[int, Track], float]
) -> dict[int, Track]:
    """Take the best pairs first, of those whose misfit is under 1."""
    pairs: dict[int, Track] = {}
    taken = set()
    misfits = ((misfit(at, track), at, index) for at in new for index, track in enumerate(known))
    for _, at, index in sorted(entry for entry in misfits if entry[0] < 1):
        if at not in pairs and index not in taken:
            pairs[at] = known[index]
            taken.add(index)
    return pairs
