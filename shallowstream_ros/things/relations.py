"""Checks how things stand to each other, on their positions, or on their boxes in a view of them all."""

import math
from collections.abc import Sequence

import numpy as np

from shallowstream_ros.boxes import Box
from shallowstream_ros.language.plan import Relation
from shallowstream_ros.store.tracks import Observation, Track

_NEAR = 0.45  # metres between two things' outsides
_TOUCHING = 0.3  # metres by which the depths of a thing and of what it is on may differ, beyond their sizes


def holds(relation: Relation, thing: Track, others: Sequence[Track]) -> bool | None:
    """Return None where nothing tells. Only BETWEEN has two others. The caller knows that spaces compare."""
    if relation == Relation.NEAR and thing.position and others[0].position:
        return gap(thing, others[0]) <= _NEAR
    views = [{one.keyframe.id: one for one in track.observations} for track in (thing, *others)]
    shared = [key for key in views[0] if all(key in view for view in views)]
    if not shared:
        return None
    one, *rest = (view[shared[-1]] for view in views)
    if relation == Relation.BETWEEN:
        return _is_between(one, *rest)
    if relation in (Relation.BEHIND, Relation.IN_FRONT):
        behind = _is_behind(one, rest[0]) if relation == Relation.BEHIND else _is_behind(rest[0], one)
        return behind and _in_line(one.box, rest[0].box)
    return _close(one, rest[0]) and _in_the_picture(relation, one.box, rest[0].box)


def gap(one: Track, other: Track) -> float:
    """Return about how many metres lie between two things, or 0 where that is not known."""
    if not (one.position and other.position):
        return 0.0
    return math.dist(one.position, other.position) - (one.size[0] + other.size[0]) / 2


def _in_the_picture(relation: Relation, box: Box, other: Box) -> bool:
    x, y = box.centre
    within = other.left < x < other.right
    match relation:
        case Relation.ON:  # from above, its foot is in the upper part of the other's box
            return within and other.top - box.height / 4 < box.bottom < other.top + 0.75 * other.height
        case Relation.IN:
            return box.share_in(other) > 0.6 and box.area < other.area
        case Relation.UNDER:
            return (
                _in_line(box, other) and y > other.centre[1] and box.bottom > other.bottom - other.height / 5
            )
        case Relation.ABOVE:
            return _in_line(box, other) and y < other.top
        case Relation.LEFT:
            return x < other.left
        case Relation.RIGHT:
            return x > other.right
    across = max(box.left - other.right, other.left - box.right)
    down = max(box.top - other.bottom, other.top - box.bottom)
    return across < max(box.width, other.width) and down < max(box.height, other.height) / 2


def _in_line(box: Box, other: Box) -> bool:
    return box.left < other.right and other.left < box.right


def _close(one: Observation, other: Observation) -> bool:
    """Boxes can touch while their things are rooms apart."""
    if not (one.position and other.position):
        return True
    return math.dist(one.position, other.position) <= max(one.size) + max(other.size) + _TOUCHING + _NEAR


def _is_behind(one: Observation, other: Observation) -> bool | None:
    if not (one.position and other.position and one.keyframe.pose):
        return None
    robot = one.keyframe.pose.position[:2]
    return math.dist(one.position[:2], robot) > math.dist(other.position[:2], robot) + min(other.size) / 2


def _is_between(one: Observation, first: Observation, second: Observation) -> bool:
    if one.position and first.position and second.position:
        point, start, end = np.array([one.position, first.position, second.position])
    else:
        point, start, end = np.array([one.box.centre, first.box.centre, second.box.centre])
    detour = math.dist(start, point) + math.dist(point, end)
    return detour < 1.2 * math.dist(start, end) and np.dot(point - start, point - end) < 0
